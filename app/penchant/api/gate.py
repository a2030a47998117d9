"""Checks the credential, the rate and the size of every request before a route sees it."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.api.limits import Limit, visitor_address
from penchant.api.problems import respond
from penchant.dashboard import PATH as DASHBOARD
from penchant.errors import Forbidden, Problem, TooLarge, Unauthorized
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
MOST_BODY_BYTES, MOST_BROWSER_BYTES = 16 * 2**20, 256 * 2**10
_TOO_LARGE = {MOST_BODY_BYTES: "16 MiB", MOST_BROWSER_BYTES: "256 KiB, the most for a browser"}


class Gate:
    """A path needs a back end's key unless it is listed here, so a new route cannot be left open by mistake.

    It leaves in the request's state the `token`, if there is one, and whether the key `is_public`.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._proxies = app, settings.trusted_proxies
        self._calls = Limit(settings.browser_calls, "This user has made too many calls.")
        self._visitors = Limit(settings.new_visitors, "Too many new visitors have come from this address.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                most = MOST_BROWSER_BYTES if scope["path"] in OPEN_PATHS else self._check(scope)
            except Problem as problem:
                return await respond(problem)(scope, receive, send)
            if scope["method"] != "GET":
                receive = _limited(receive, most)
                # Every body is JSON, also from `curl -d`. A form cannot forge a call: keys are no cookies.
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        return await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> int:
        """Gives the most bytes that this caller may send."""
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
        most = MOST_BODY_BYTES if kind in ("admin", "api") else MOST_BROWSER_BYTES
        if int(headers.get(b"content-length", 0)) > most:
            raise _too_large(most)
        return most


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


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"The body is over {_TOO_LARGE[most]}. Send fewer records in each call.")


def _limited(receive: Receive, most: int) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > most:
            raise _too_large(most)
        return message

    return limited
