"""Checks the credential and the rate of every request before a route sees it."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.api.limits import Limit, visitor_address
from penchant.api.problems import respond
from penchant.dashboard import PATH as DASHBOARD
from penchant.errors import Forbidden, Invalid, Problem, Unauthorized
from penchant.settings import Settings

OPEN_PATHS = frozenset(
    {"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/penchant.js", "/penchant.d.ts"}
)
ADMIN_PREFIX = "/v1/admin"
PUBLIC_ROUTES = frozenset({("POST", "/v1/tokens")})
TOKEN_ROUTES = PUBLIC_ROUTES | {
    *((method, f"/v1/{name}") for method in ("GET", "POST") for name in ("recommendations", "similar")),
    ("POST", "/v1/scores"),
    ("POST", "/v1/events"),
}


class Gate:
    """A path needs a back end's key unless it is listed here, so a new route cannot be left open by mistake.

    It leaves in the request's state the `token`, if any, and whether the key `is_public` or `is_back_end`.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._proxies = app, settings.trusted_proxies
        self._calls = Limit(settings.browser_calls, "This user has made too many calls.")
        self._visitors = Limit(settings.new_visitors, "Too many new visitors have come from this address.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope["state"]["is_back_end"] = scope["path"] not in OPEN_PATHS and self._check(scope)
            except Problem as problem:
                return await respond(problem)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> bool:
        """Gives whether the caller is a back end."""
        headers, state, route = dict(scope["headers"]), scope["state"], (scope["method"], scope["path"])
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given, keyring = (
            given.strip() if scheme.lower() == b"bearer" else b"",
            state["service"].engine.keyring,
        )
        kind = keyring.kind_of(given)
        token = state["token"] = None if kind else keyring.verify(given)
        state["is_public"], state["calls"] = kind == "public", self._calls
        if token:
            if route not in TOKEN_ROUTES:
                raise Forbidden("A token only reads its user's lists and scores, and posts their events.")
            self._calls.spend(token.user)
        elif kind is None:
            raise Unauthorized(
                'Send the header "Authorization: Bearer KEY". `penchant keys` prints the keys.'
            )
        elif kind == "public":
            if route not in PUBLIC_ROUTES:
                raise Forbidden("The public key only gets a token, from POST /v1/tokens. Call with that.")
            self._visitors.spend(visitor_address(scope, self._proxies))
        elif kind != "admin" and scope["path"].startswith(ADMIN_PREFIX):
            raise Forbidden("This route needs the admin key.")
        if scope["method"] == "GET" and headers.get(b"content-length", b"0") != b"0":
            raise Invalid("A GET has no body. Send it with POST, or put its fields in the query string.")
        return kind in ("admin", "api")


class Origins:
    """Lets pages of the allowed sites call, but never the routes of administration or the dashboard."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._open = CORSMiddleware(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
            max_age=7_200,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_from_page = b"origin" in dict(scope.get("headers", ()))
        # A cache must learn that the module's answer depends on the origin, whoever asks first.
        is_open = (is_from_page or scope.get("path") in OPEN_PATHS) and not scope["path"].startswith(
            (ADMIN_PREFIX, DASHBOARD)
        )
        await (self._open if is_open else self._app)(scope, receive, send)
