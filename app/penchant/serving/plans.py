"""Turns a call for a list into what the ranker takes."""

from dataclasses import dataclass

import numpy as np

from penchant.errors import Invalid
from penchant.records import filters
from penchant.records.answers import Exclusion
from penchant.records.requests import MOST_K, ListRequest, Relation, ScoreRequest, SimilarRequest
from penchant.serving import cursors
from penchant.serving.calls import Call
from penchant.serving.history import History
from penchant.serving.profiles import Profiles
from penchant.serving.replica import Replica
from penchant.store.items import no_such_item
from penchant_models.data import UNKNOWN, Flags, Keys
from penchant_models.model import Taste
from penchant_models.ranking import Query, Ranker
from penchant_models.ranking.shaping import Shape
from penchant_models.registry import DEFAULT, model_type

_EXTREME_FACTOR = 1e15


@dataclass(slots=True)
class Plan:
    """`barred` and `allowed` are the query's, each under the name of its rule."""

    call: Call
    request: ListRequest
    ranker: Ranker
    query: Query  # asks for one more than `k`, to tell whether a page follows
    shape: Shape | None
    k: int
    served: list[int]
    history: History
    barred: dict[Exclusion, list[Keys]]
    allowed: dict[Exclusion, Flags]

    @classmethod
    def of(cls, call: Call, now: float, replica: Replica, profiles: Profiles) -> Plan:
        request, catalogue = call.request, replica.catalogue
        assert not isinstance(request, ScoreRequest)
        ranker, history = replica.ranker(call.model), profiles.history(request.user)
        at = now if request.at is None else request.at.timestamp()
        barred: dict[Exclusion, list[Keys]] = {}
        if isinstance(request, SimilarRequest):
            barred["item"] = [anchors := catalogue.keys(request.item)]
            if UNKNOWN in anchors:
                raise no_such_item(request.item[anchors.tolist().index(UNKNOWN)])
            taste = likeness(request, ranker, anchors)
        elif request.history or request.attributes:
            history = history.with_clicks(catalogue.known_keys(request.history or ()), at)
            taste = profiles.work_out(history, call.model, request.attributes)
        else:
            taste = profiles.taste(request.user, call.model)
        barred["repeats"] = history.barred(request.repeats)
        if request.exclude:
            barred["exclude"] = [catalogue.known_keys(request.exclude)]
        if served := cursors.read(request.cursor, replica.secret) if request.cursor else []:
            # After a restored backup, a cursor may name items that no longer exist.
            barred["cursor"] = [np.array([key for key in served if key < len(catalogue.ids)], np.int32)]
        k, allowed = min(request.k, cursors.MOST_SERVED - len(served)), _allowed(call, request, at, replica)
        query = Query(
            taste,
            min(k + 1, MOST_K),
            at,
            [keys for some in barred.values() for keys in some],
            None if request.candidates is None else catalogue.known_keys(request.candidates),
            list(allowed.values()),
        )
        return cls(
            call, request, ranker, query, _shape(request, replica), k, served, history, barred, allowed
        )


def likeness(request: SimilarRequest, ranker: Ranker, anchors: Keys) -> Taste | None:
    if request.relation == "alike":
        return ranker.model.encode_similar(anchors, ranker.world)
    check_relation(request.relation, request.model)
    # The default model knows nothing of it before it is trained.
    return ranker.model.encode_together(anchors, ranker.world) if ranker.model.traits.together else None


def check_relation(relation: Relation, model: str | None) -> None:
    if relation == "together" and not model_type(model or DEFAULT).traits.together:
        raise Invalid(f"relation: {model} does not know what is had together. Leave out `model`.")


def _allowed(call: Call, request: ListRequest, at: float, replica: Replica) -> dict[Exclusion, Flags]:
    allowed: dict[Exclusion, Flags] = {}
    if request.category is not None:
        allowed["category"] = replica.sieve.passing(filters.Test("category", "$in", tuple(request.category)))
    if request.max_age is not None:
        allowed["max_age"] = replica.catalogue.shelf.published >= at - request.max_age
    if (request.filter or call.scenario) and (given := call.filters):
        allowed["filter"] = replica.sieve.passing(filters.Group("all", tuple(map(filters.parse, given))))
    return allowed


def _shape(request: ListRequest, replica: Replica) -> Shape | None:
    if not (request.boost or request.pin or request.diversity or request.explore):
        return None
    pins = replica.catalogue.known_keys(dict.fromkeys(request.pin or ()))
    shape = Shape(None, pins, request.diversity, request.explore)
    if not request.boost:
        return shape
    factors = np.ones(len(replica.catalogue.ids))
    for boost in request.boost:
        factors[replica.sieve.passing(filters.parse(boost.filter))] *= boost.factor
    return shape._replace(factors=factors.clip(1 / _EXTREME_FACTOR, _EXTREME_FACTOR).astype(np.float32))
