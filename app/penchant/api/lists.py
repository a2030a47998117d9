"""Routes for recommendations, similar items and scores."""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from fastapi import Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.api.problems import respond
from penchant.api.wiring import Running, strict_router
from penchant.errors import Invalid, Problem, shown
from penchant.records.answers import (
    ListAnswer,
    RecommendationRequest,
    ScoreAnswer,
    ScoreRequest,
    SimilarRequest,
)

_REPEATABLE = frozenset({"item", "history", "candidates", "exclude", "category", "repeats"})
_JSON_VALUED = frozenset({"attributes"})

R = TypeVar("R", RecommendationRequest, SimilarRequest)
router = strict_router("Answers")


@router.post("/recommendations", response_model=ListAnswer)
async def recommend(service: Running, request: RecommendationRequest | None = None) -> Response:
    """The best items for a user, which reflect every event that has been acknowledged."""
    return _json(await service.answer(request or RecommendationRequest()))


@router.post("/similar", response_model=ListAnswer)
async def find_similar(service: Running, request: SimilarRequest) -> Response:
    """Items like the given ones."""
    return _json(await service.answer(request))


@router.post("/scores", response_model=ScoreAnswer)
async def score_pairs(service: Running, request: ScoreRequest) -> Response:
    """A score for each pair, in the order asked, whether or not the item is eligible."""
    return _json(await service.answer(request))


def _json(answer: Mapping[str, Any]) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json")


def _from_query(kind: type[R], query: bytes) -> R:
    """In one pydantic call, as FastAPI's way of one call a parameter would take a third of the time."""
    fields: dict[str, Any] = {}
    try:
        for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
            if name in _REPEATABLE:
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise Invalid(f"{shown(name)}: give it only once.")
            else:
                fields[name] = _decoded(name, value) if name in _JSON_VALUED else value
        return kind.model_validate(fields)
    except UnicodeDecodeError as error:
        raise Invalid("The query string is not UTF-8. Percent-encode each value.") from error
    except ValidationError as error:
        raise Invalid.of(error.errors()) from error


def _decoded(name: str, value: str) -> Any:
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{name}: in a query string this is JSON, and it cannot be read ({error}).") from error


def _parameters(kind: type[R]) -> dict[str, Any]:
    schema, parameters = kind.model_json_schema(), []
    for name, field in schema["properties"].items():
        form = (
            {"content": {"application/json": {"schema": field}}}
            if name in _JSON_VALUED
            else {"schema": field}
        )
        required = name in schema.get("required", ())
        parameters.append({"name": name, "in": "query", "required": required, **form})
    return {"parameters": parameters}


@router.get("/recommendations", response_model=ListAnswer, openapi_extra=_parameters(RecommendationRequest))
async def get_recommendations(request: Request) -> Response:
    """The best items for a user, which reflect every event that has been acknowledged."""
    asked = _from_query(RecommendationRequest, request.scope["query_string"])
    return _json(await request.scope["state"]["service"].answer(asked))


@router.get("/similar", response_model=ListAnswer, openapi_extra=_parameters(SimilarRequest))
async def get_similar(request: Request) -> Response:
    """Items like the given ones."""
    asked = _from_query(SimilarRequest, request.scope["query_string"])
    return _json(await request.scope["state"]["service"].answer(asked))


class Express:
    """Calls the two busiest routes directly, as FastAPI's dispatch costs as much as the ranking itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._routes = {"/v1/recommendations": get_recommendations, "/v1/similar": get_similar}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or (route := self._routes.get(scope["path"])) is None:
            return await self._app(scope, receive, send)
        try:
            response = await route(Request(scope))
        except Problem as problem:
            response = respond(problem)
        return await response(scope, receive, send)
