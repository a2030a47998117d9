"""Answers a batch of requests from a replica and its users' profiles."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from penchant.errors import Invalid, Problem
from penchant.records.answers import (
    ListAnswer,
    PairScore,
    RecommendationRequest,
    ScoreAnswer,
    ScoreRequest,
    SimilarRequest,
)
from penchant.serving.history import STRANGER
from penchant.serving.profiles import Profiles
from penchant.serving.replica import Replica
from penchant.store.items import no_such_item
from penchant_models.data import UNKNOWN
from penchant_models.ranking import Query
from penchant_models.registry import DEFAULT

Request = RecommendationRequest | SimilarRequest | ScoreRequest
Outcome = ListAnswer | ScoreAnswer | Exception


def users_of(request: Request) -> set[tuple[str, str]]:
    """Each user that a request names, with its model."""
    model = request.model or DEFAULT
    if isinstance(request, ScoreRequest):
        return {(pair.user, model) for pair in request.pairs}
    return set() if request.user is None else {(request.user, model)}


def answer(requests: Sequence[Request], replica: Replica, profiles: Profiles) -> list[Outcome]:
    """A request that cannot be answered gets its problem, and does not disturb the others."""
    now, outcomes = time.time(), dict[int, Outcome]()
    queries: dict[str, dict[int, Query]] = defaultdict(dict)
    for n, request in enumerate(requests):
        model = request.model or DEFAULT
        try:
            replica.live(model)
            if isinstance(request, ScoreRequest):
                outcomes[n] = _scores(request, model, now, replica, profiles)
            else:
                queries[model][n] = _query(request, model, now, replica, profiles)
        except Problem as problem:
            outcomes[n] = problem
    ids = replica.catalogue.ids
    for model, asked in queries.items():
        for n, entries in zip(asked, replica.ranker(model).top(list(asked.values())), strict=True):
            outcomes[n] = ListAnswer(
                recommendation_id=os.urandom(12).hex(),
                model=model,
                version=replica.live(model).version,
                cursor=None,
                items=[{"id": ids[key], "score": score, "source": source} for key, score, source in entries],
            )
    return [outcomes[n] for n in range(len(requests))]


def _query(
    request: RecommendationRequest | SimilarRequest,
    model: str,
    now: float,
    replica: Replica,
    profiles: Profiles,
) -> Query:
    catalogue, history = replica.catalogue, profiles.history(request.user)
    at = now if request.at is None else request.at.timestamp()
    barred = [catalogue.known_keys(request.exclude)] if request.exclude else []
    if isinstance(request, SimilarRequest):
        anchors = catalogue.keys(request.item)
        if UNKNOWN in anchors:
            raise no_such_item(request.item[anchors.tolist().index(UNKNOWN)])
        ranker = replica.ranker(model)
        if request.relation == "alike":
            taste = ranker.model.encode_similar(anchors, ranker.world)
        elif ranker.model.traits.together:
            taste = ranker.model.encode_together(anchors, ranker.world)
        elif model == DEFAULT:
            taste = None  # it is not trained yet
        else:
            raise Invalid(f"relation: {model} does not know what is had together. Leave out `model`.")
        barred.append(anchors)
    elif request.history or request.attributes:
        history = history.with_clicks(catalogue.known_keys(request.history or ()), at)
        taste = profiles.work_out(history, model, request.attributes)
    else:
        taste = profiles.taste(request.user, model)
    candidates = None if request.candidates is None else catalogue.known_keys(request.candidates)
    return Query(taste, request.k, at, barred + history.barred(request.repeats), candidates, request.category)


def _scores(
    request: ScoreRequest, model: str, now: float, replica: Replica, profiles: Profiles
) -> ScoreAnswer:
    items = replica.catalogue.keys(pair.item for pair in request.pairs)
    places: dict[str, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
    for n, pair in enumerate(request.pairs):
        places[pair.user][now if pair.at is None else pair.at.timestamp()].append(n)
    scores, ranker = dict[int, PairScore](), replica.ranker(model)
    for user, times in places.items():
        taste, stranger = profiles.taste(user, model), profiles.history(user) is STRANGER
        for at, rows in times.items():
            judged = ranker.judge(taste, at, items[np.array(rows)], stranger=stranger)
            for n, (score, rating, source) in zip(rows, judged, strict=True):
                scores[n] = {"score": score, "rating": rating, "source": source}
    version = replica.live(model).version
    return ScoreAnswer(model=model, version=version, scores=[scores[n] for n in range(len(items))])
