"""Routes for recommendations, similar items and scores."""

import msgspec
from fastapi import APIRouter, Request, Response

from penchant.api.callers import check_request
from penchant.api.queries import from_query, parameters_of
from penchant.api.wiring import strict_router
from penchant.records import requests
from penchant.records.answers import ListAnswer, ScoreAnswer, WhyAnswer
from penchant.records.requests import RecommendationRequest, ScoreRequest, SimilarRequest, WhyRequest

router = strict_router("Answers")
# These read the query string themselves.
by_query = APIRouter(prefix="/v1", tags=["Answers"])


@router.post("/recommendations", response_model=ListAnswer)
async def recommend(http: Request, request: RecommendationRequest | None = None) -> Response:
    """The best items for a user, which reflect every event that has been acknowledged."""
    return await _answer(http, request or RecommendationRequest())


@router.post("/similar", response_model=ListAnswer)
async def find_similar(http: Request, request: SimilarRequest) -> Response:
    """Items like the given ones."""
    return await _answer(http, request)


@router.post("/scores", response_model=ScoreAnswer)
async def score_pairs(http: Request, request: ScoreRequest) -> Response:
    """A score for each pair, in the order asked, whether or not the item is eligible."""
    return await _answer(http, request)


@by_query.get(
    "/recommendations", response_model=ListAnswer, openapi_extra=parameters_of(RecommendationRequest)
)
async def get_recommendations(http: Request) -> Response:
    """The best items for a user, which reflect every event that has been acknowledged."""
    return await _answer(http, from_query(RecommendationRequest, http.scope["query_string"]))


@by_query.get("/similar", response_model=ListAnswer, openapi_extra=parameters_of(SimilarRequest))
async def get_similar(http: Request) -> Response:
    """Items like the given ones."""
    return await _answer(http, from_query(SimilarRequest, http.scope["query_string"]))


@by_query.get("/admin/why", response_model=WhyAnswer, openapi_extra=parameters_of(WhyRequest))
async def get_why(http: Request) -> Response:
    """An item's rank and score parts in a user's list, or the rule that leaves it out."""
    return await _answer(http, from_query(WhyRequest, http.scope["query_string"]))


async def _answer(http: Request, request: requests.Request) -> Response:
    answer = await http.scope["state"]["service"].answer(request, check_request(http.scope, request))
    return Response(msgspec.json.encode(answer), media_type="application/json")
