"""Puts the application together."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp

from penchant import logs
from penchant.api import admin, data, health, lists, metrics, problems, scenarios, visitors
from penchant.api.admission import Admission
from penchant.api.express import Express
from penchant.api.gate import OPEN_PATHS, Gate, Origins
from penchant.api.observer import Observer
from penchant.dashboard.app import Dashboard
from penchant.deployment import open_deployment
from penchant.processes import collect_seldom
from penchant.serving.service import Service
from penchant.settings import Settings

_ROUTERS = [
    lists.by_query,
    *(routes.router for routes in (lists, data, visitors, admin, scenarios, health, metrics)),
    visitors.client,
]


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what the gate and the problem handlers do, which FastAPI cannot see."""
        if self.openapi_schema:
            return self.openapi_schema
        schema = super().openapi()
        components = schema["components"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = problems.ProblemDocument.model_json_schema()
        for unused in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(unused, None)
        for shape in components["schemas"].values():
            for field in shape.get("properties", {}).values():
                # Generators of clients take a field that has a default for a required one.
                if "default" in field:
                    said = f"The default is {json.dumps(field.pop('default'))}."
                    field["description"] = f"{field.get('description', '')} {said}".strip()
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


def create_app(settings: Settings | None = None) -> ASGIApp:
    settings = settings or Settings.load()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        with (
            open_deployment(settings) as deployment,
            closing(Service(deployment)) as service,
            closing(logs.RequestLog(settings)) as log,
        ):
            collect_seldom()
            yield {"service": service, "log": log}

    logs.set_up(settings)
    app = Application(
        title="Penchant",
        summary="Recommendations that reflect the click you just sent.",
        version=version("penchant"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for router in _ROUTERS:
        app.include_router(router)
    problems.handle_problems(app)
    paths = {
        route.path_format for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)
    }
    # These stand outside FastAPI, so that the busiest routes pass none of its layers.
    guarded = Dashboard(Gate(Admission(Express(app)), settings))
    caught = ServerErrorMiddleware(guarded, problems.handle)
    return Observer(Origins(caught, settings), paths | OPEN_PATHS)
