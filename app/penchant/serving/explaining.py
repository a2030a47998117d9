"""Says what is behind an entry, and why an item ranks where it does."""

from collections.abc import Mapping, Sequence

import numpy as np

from penchant.records.answers import Exclusion, Reason, WhyAnswer
from penchant.records.data import StoredItem
from penchant.records.requests import MOST_K, SimilarRequest, WhyRequest
from penchant.serving.plans import Plan, likeness
from penchant.serving.profiles import Profiles
from penchant.serving.replica import Replica
from penchant.store.items import no_such_item
from penchant_models.data import UNKNOWN
from penchant_models.model import Source, Taste
from penchant_models.ranking import Entry, reasons
from penchant_models.ranking.shaping import Shape, whole_order

_WITHOUT_ITEMS: dict[Source, str] = {
    "personal": "It suits your history as a whole.",
    "attributes": "It suits your profile.",
    "similar": "It is like these items as a whole.",
    "trending": "Popular right now.",
    "newest": "New.",
    "explore": "Something to discover.",
    "pinned": "Featured.",
}
_RULES: dict[Exclusion, str] = {
    "deleted": "It was deleted.",
    "hidden": "It is hidden.",
    "unpublished": "It is not published yet.",
    "expired": "It has expired.",
    "holdout": "The user is in the scenario's holdout, which gets no items.",
    "dislike": "The user disliked it.",
    "repeats": "The user has had it, and `repeats` does not allow that.",
    "exclude": "It is in `exclude`.",
    "cursor": "It was on an earlier page.",
    "candidates": "It is not in `candidates`.",
    "category": "It is not in `category`.",
    "max_age": "It is older than `max_age`.",
    "filter": "It does not pass the filter.",
}


def reasons_for(plan: Plan, entries: Sequence[Entry], replica: Replica, profiles: Profiles) -> list[Reason]:
    """Their `text` is only a start where they name items, until `finish` has added the titles."""
    request, ranker, at = plan.request, plan.ranker, plan.query.at
    scored = np.array(
        [e.item for e in entries if e.source in ("personal", "attributes", "similar")], np.int32
    )
    if isinstance(request, SimilarRequest):
        (anchors,), lead = plan.barred["item"], "Like" if request.relation == "alike" else "Often had with"

        def encode(without: int) -> Taste | None:
            return likeness(request, ranker, anchors[anchors != without])

        found = reasons.behind(ranker, encode, anchors[::-1], at, scored)
    else:
        user = profiles.as_user(plan.history, plan.call.model, getattr(request, "attributes", None))
        found, lead = reasons.behind_user(ranker, user, at, scored), "Because of your interest in"
    own = dict(zip(scored.tolist(), found, strict=True))
    return [
        Reason(
            items=[replica.catalogue.ids[key] for key in keys], text=lead if keys else _WITHOUT_ITEMS[source]
        )
        for item, _, source in entries
        for keys in [own.get(item, [])]
    ]


def finish(reason: Reason, cards: Mapping[str, StoredItem]) -> None:
    if reason["items"]:
        *names, last = (f"“{(id_ in cards and cards[id_]['title']) or id_}”" for id_ in reason["items"])
        reason["text"] += f" {', '.join(names)} and {last}." if names else f" {last}."


def why(plan: Plan, replica: Replica, profiles: Profiles) -> WhyAnswer:
    request, ranker, query, shape = plan.request, plan.ranker, plan.query, plan.shape or Shape()
    assert isinstance(request, WhyRequest)
    item = replica.catalogue.keys([request.item])
    if (key := replica.catalogue.deleted.get(request.item, int(item[0]))) == UNKNOWN:
        raise no_such_item(request.item)
    item[0] = key
    (entry,), order = (
        ranker.entries(query.taste, query.at, item),
        whole_order(ranker, query, shape, MOST_K),
    )
    parts = {"share of recent events": entry.score}
    if query.taste is not None and ranker.world.items.placed(item)[0]:
        prepared = ranker.model.prepare(query.taste, query.at, ranker.world)
        parts = ranker.model.score_parts(prepared, query.at, item, ranker.world)
    if rule := _rule(plan, key, replica):
        rank, detail = None, _RULES[rule]
    else:
        rank = int(np.flatnonzero(order == key)[0]) + 1
        where = "within" if rank <= plan.k else "below"
        detail = f"It ranks {rank:,} of {len(order):,}, {where} the top {plan.k}."
        entry = entry._replace(source="pinned") if key in shape.pins else entry
    return WhyAnswer(
        model=plan.call.model,
        version=replica.live(plan.call.model).version,
        variant=plan.call.variant,
        item=request.item,
        detail=detail,
        rule=rule,
        rank=rank,
        eligible=len(order),
        score=entry.score,
        source=entry.source,
        parts=parts,
        boost=1.0 if shape.factors is None else float(f"{shape.factors[key]:.6g}"),
        reason=reasons_for(plan, [entry], replica, profiles)[0],
    )


def _rule(plan: Plan, key: int, replica: Replica) -> Exclusion | None:
    shelf, query = replica.catalogue.shelf, plan.query
    broken: dict[Exclusion, bool] = {
        "deleted": replica.catalogue.ids[key] in replica.catalogue.deleted,
        "hidden": not shelf.listed[key],
        "unpublished": shelf.published[key] > query.at,
        "expired": shelf.expires[key] <= query.at,
        "holdout": plan.call.is_held_out,
        "dislike": any(key in keys for keys in plan.history.barred(repeats=True)),
        **{rule: any(key in keys for keys in some) for rule, some in plan.barred.items()},
        "candidates": query.candidates is not None and key not in query.candidates,
        **{rule: not flags[key] for rule, flags in plan.allowed.items()},
    }
    return next((rule for rule, holds in broken.items() if holds), None)
