"""Calls the busiest routes directly, as FastAPI's dispatch costs as much as their work."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.api import data, lists
from penchant.records.base import Record
from penchant.records.data import EventBatch
from penchant.records.requests import RecommendationRequest

Route = Callable[[Request, Any], Awaitable[Response]]


async def _record(http: Request, batch: EventBatch) -> Response:
    receipt = await data.record_events(http, batch, http.scope["state"]["service"])
    return Response(receipt.model_dump_json(), media_type="application/json")


_BY_QUERY: dict[Any, Callable[[Request], Awaitable[Response]]] = {
    ("GET", "/v1/recommendations"): lists.get_recommendations,
    ("GET", "/v1/similar"): lists.get_similar,
}
_BY_BODY: dict[Any, tuple[type[Record], Route]] = {
    ("POST", "/v1/events"): (EventBatch, _record),
    ("POST", "/v1/recommendations"): (RecommendationRequest, lists.recommend),
}


class Express:
    """It stands behind the admission, which answers the problems that it raises."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope.get("method"), scope.get("path")
        response: ASGIApp = self._app
        if route in _BY_QUERY:
            response = await _BY_QUERY[route](Request(scope))
        elif route in _BY_BODY and not scope["query_string"]:
            response = await self._by_body(Request(scope, receive), *_BY_BODY[route])
        await response(scope, receive, send)

    async def _by_body(self, http: Request, kind: type[Record], route: Route) -> ASGIApp:
        body = await http.body()
        try:
            record = kind.model_validate(json.loads(body))
        except ValueError, RecursionError:
            return self._app  # which reads the body again, and refuses it as on any other route
        return await route(http, record)
