"""The back end of the demo's storefront. Its login asks for no password, so it serves sample data alone."""

from contextlib import suppress

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.api import problems
from penchant.api.app import create_app
from penchant.deployment import Deployment
from penchant.errors import Conflict, Invalid
from penchant.records.base import Record
from penchant.records.visitors import Merge, TokenAnswer
from penchant.scalars import Id
from penchant.serving import logins

PATH = "/shop"


class Login(Record):
    name: Id
    visitor_token: str | None = None


def create(deployment: Deployment, api: str = "") -> FastAPI:
    """`api` is the service's address, if it is not the page's own."""
    app = FastAPI(openapi_url=None)
    problems.handle_problems(app)

    @app.get(f"{PATH}/config")
    def get_config() -> dict[str, str]:
        with deployment.db.read() as connection:
            return {"api": api, "publicKey": deployment.keyring(connection).current("public")}

    @app.post(f"{PATH}/login")
    def log_in(login: Login) -> TokenAnswer:
        """A real shop checks the password, and then calls /v1/merges and /v1/tokens with its API key."""
        with deployment.db.read() as connection:
            keyring = deployment.keyring(connection)
        if login.visitor_token:
            with suppress(Conflict, Invalid):  # a stale token should not stop a login
                logins.merge(deployment.db, keyring, Merge(from_token=login.visitor_token, into=login.name))
        return logins.token_for(deployment.db, keyring, login.name)

    app.mount(PATH, StaticFiles(packages=[(__package__, "pages")], html=True))
    return app


def beside_api(deployment: Deployment) -> ASGIApp:
    shop, api = create(deployment), create_app(deployment.settings)

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        await (shop if scope.get("path", "").startswith(PATH) else api)(scope, receive, send)

    return either
