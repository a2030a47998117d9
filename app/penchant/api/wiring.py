"""What the routers share: the service, and strictness about URLs."""

from collections import Counter
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Depends, Request

from penchant.errors import Invalid, shown
from penchant.serving.service import Service
from penchant.store.database import Database


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _database(request: Request) -> Database:
    return (await _service(request)).deployment.db


async def _check_url(request: Request) -> None:
    scope = request.scope
    try:
        # Read leniently, an id in another encoding would name another record, and erasing it would succeed.
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
    except UnicodeDecodeError as error:
        raise Invalid("The URL is not UTF-8. Percent-encode each value as UTF-8.") from error
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if not scope["route"].dependant.query_params:
            raise Invalid(f"{shown(name)}: this route takes no query parameters.")
        if count > 1:
            raise Invalid(f"{shown(name)}: give it only once.")


Running = Annotated[Service, Depends(_service)]
Db = Annotated[Database, Depends(_database)]


def strict_router(tag: str, prefix: str = "/v1") -> APIRouter:
    """Its routes refuse a query string unless they declare one."""
    return APIRouter(prefix=prefix, tags=[tag], dependencies=[Depends(_check_url)])
