"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from penchant import logs
from penchant.api import admin, data, health, lists, problems
from penchant.api.gate import OPEN_PATHS, Gate
from penchant.deployment import open_deployment
from penchant.processes import collect_seldom
from penchant.serving.service import Service
from penchant.settings import Settings


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what the gate and the problem handlers do, which FastAPI cannot see."""
        schema = super().openapi()
        components = schema["components"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = problems.ProblemDocument.model_json_schema()
        for unused in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(unused, None)
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path in schema["paths"].keys() - OPEN_PATHS:
            for operation in schema["paths"][path].values():
                operation["security"] = [{"key": []}]
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = {
                    "description": "The request was refused.",
                    "content": content,
                }
                operation["responses"]["503"] = {"description": "Try again shortly.", "content": content}
        return schema


def create_app(settings: Settings | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with (
            open_deployment(settings or Settings.load()) as deployment,
            closing(Service(deployment)) as service,
        ):
            collect_seldom()
            yield {"service": service}

    logs.set_up()
    app = Application(
        title="Penchant",
        summary="Recommendations that reflect the click you just sent.",
        version=version("penchant"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (lists, data, admin, health):
        app.include_router(routes.router)
    app.add_middleware(lists.Express)
    app.add_middleware(Gate)
    problems.handle_problems(app)
    return app
