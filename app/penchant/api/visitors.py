"""Routes for browsers' tokens and logins, and the client that uses them."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response

from penchant.api.callers import own_user
from penchant.api.wiring import Running, strict_router
from penchant.errors import Forbidden
from penchant.records.visitors import Merge, MergeReceipt, TokenAnswer, TokenRequest
from penchant.serving import logins

router = strict_router("Visitors")
client = APIRouter(include_in_schema=False)


@router.post("/tokens")
def issue_token(http: Request, service: Running, request: TokenRequest | None = None) -> TokenAnswer:
    """A token for a browser: a new anonymous visitor's, a named user's, or the caller's own renewed."""
    db, keyring, user = service.deployment.db, service.engine.keyring, request.user if request else None
    if token := http.state.token:
        own_user(user, token)
        return logins.renewed(db, keyring, token)
    if user is None:
        return logins.new_visitor(keyring)
    if http.state.is_public:
        raise Forbidden("user: the public key cannot name one. Ask from your back end, with the API key.")
    return logins.token_for(db, keyring, user)


@router.post("/merges")
def merge_users(request: Merge, service: Running) -> MergeReceipt:
    """A visitor has logged in. Their events move, and their id becomes an alias."""
    return logins.merge(service.deployment.db, service.engine.keyring, request)


@client.get("/penchant.js")
def get_client() -> Response:
    return _file("penchant.js", "text/javascript")


@client.get("/penchant.d.ts")
def get_client_types() -> Response:
    return _file("penchant.d.ts", "text/plain")


def _file(name: str, media_type: str) -> Response:
    content = files(__package__).joinpath("client", name).read_bytes()
    return Response(content, headers={"Cache-Control": "max-age=3600"}, media_type=media_type)
