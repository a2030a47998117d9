"""What the routers share: the service, and strictness about query strings."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from penchant.errors import Invalid, shown
from penchant.serving.service import Service
from penchant.store.database import Database


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _database(request: Request) -> Database:
    return (await _service(request)).deployment.db


async def _no_stray_query(request: Request) -> None:
    if request.scope["query_string"] and not request.scope["route"].dependant.query_params:
        for name in request.query_params:
            raise Invalid(f"{shown(name)}: this route takes no query parameters.")


Running = Annotated[Service, Depends(_service)]
Db = Annotated[Database, Depends(_database)]


def strict_router(tag: str, prefix: str = "/v1") -> APIRouter:
    """Its routes refuse a query string unless they declare one."""
    return APIRouter(prefix=prefix, tags=[tag], dependencies=[Depends(_no_stray_query)])
