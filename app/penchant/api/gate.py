"""Checks the key and the size of every request before a route sees it."""

from hmac import compare_digest

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.api.problems import respond
from penchant.errors import Forbidden, Problem, TooLarge, Unauthorized

OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
ADMIN_PREFIX = "/v1/admin"
MOST_BODY_BYTES = 16 * 2**20
_TOO_LARGE = "The body is over 16 MiB. Send fewer records in each call."


class Gate:
    """A path needs a key unless it is listed as open, so a new route cannot be left open by mistake."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                _check(scope)
            except Problem as problem:
                return await respond(problem)(scope, receive, send)
            if scope["method"] != "GET":
                receive = _limited(receive)
                # Every body is JSON, also from `curl -d`. A form cannot forge a call: keys are no cookies.
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        return await self._app(scope, receive, send)


def _check(scope: Scope) -> None:
    if scope["path"] in OPEN_PATHS:
        return
    headers, keys = dict(scope["headers"]), scope["state"]["service"].deployment.keys
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    given = given.strip() if scheme.lower() == b"bearer" else b""
    if not compare_digest(given, keys["admin"].encode()):
        if not compare_digest(given, keys["api"].encode()):
            raise Unauthorized(
                'Send the header "Authorization: Bearer KEY". `penchant keys` prints the keys.'
            )
        if scope["path"].startswith(ADMIN_PREFIX):
            raise Forbidden("This route needs the admin key.")
    if int(headers.get(b"content-length", 0)) > MOST_BODY_BYTES:
        raise TooLarge(_TOO_LARGE)


def _limited(receive: Receive) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MOST_BODY_BYTES:
            raise TooLarge(_TOO_LARGE)
        return message

    return limited
