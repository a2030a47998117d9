"""Answers a batch of calls from a replica and its users' profiles."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from random import getrandbits
from typing import Any

import numpy as np

from penchant.errors import Problem
from penchant.records.answers import AnyAnswer, ListAnswer, PairScore, ScoreAnswer
from penchant.records.data import StoredItem
from penchant.records.requests import ScoreRequest, WhyRequest
from penchant.serving import cursors, explaining
from penchant.serving.calls import Call
from penchant.serving.history import STRANGER
from penchant.serving.plans import Plan
from penchant.serving.profiles import Profiles
from penchant.serving.replica import Replica
from penchant_models.ranking import Entry
from penchant_models.ranking.shaping import shaped

Outcome = AnyAnswer | Exception

_dice = np.random.default_rng()


def answer(calls: Sequence[Call], replica: Replica, profiles: Profiles) -> list[Outcome]:
    """A call that cannot be answered gets its problem, and does not disturb the others."""
    now, outcomes = time.time(), dict[int, Outcome]()
    plain: dict[str, dict[int, Plan]] = defaultdict(dict)
    for n, call in enumerate(calls):
        try:
            if call.refusal:
                raise call.refusal
            if isinstance(call.request, ScoreRequest):
                outcomes[n] = _scores(call.request, call.model, now, replica, profiles)
                continue
            plan = Plan.of(call, now, replica, profiles)
            if isinstance(call.request, WhyRequest):
                outcomes[n] = explaining.why(plan, replica, profiles)
            elif call.scenario and call.is_held_out:
                outcomes[n] = _list(plan, [], replica, profiles)
            elif plan.shape:
                outcomes[n] = _list(
                    plan, shaped(plan.ranker, plan.query, plan.shape, _dice), replica, profiles
                )
            else:
                plain[call.model][n] = plan
        except Problem as problem:
            outcomes[n] = problem
    for model, plans in plain.items():
        lists = replica.ranker(model).top([plan.query for plan in plans.values()])
        for (n, plan), entries in zip(plans.items(), lists, strict=True):
            outcomes[n] = _list(plan, entries, replica, profiles)
    return [outcomes[n] for n in range(len(calls))]


def add_fields(
    answered: Sequence[tuple[Call, Any]],
    cards_of: Callable[[Collection[str]], Mapping[str, StoredItem]],
    public: Collection[str],
) -> None:
    """Puts items' fields into entries, and titles into reasons. A token gets only `public` attributes."""
    reasons, shown = [], []
    for call, outcome in answered:
        if isinstance(call.request, ScoreRequest) or isinstance(outcome, Exception):
            continue
        if isinstance(call.request, WhyRequest):
            reasons.append(outcome["reason"])
            continue
        if call.request.explain:
            reasons += [entry["reason"] for entry in outcome["items"]]
        if call.request.include:
            shown += [(entry, call.token) for entry in outcome["items"]]
    if not (reasons or shown):
        return
    cards = cards_of({entry["id"] for entry, _ in shown}.union(*(reason["items"] for reason in reasons)))
    for reason in reasons:
        explaining.finish(reason, cards)
    for entry, token in shown:
        if card := cards.get(entry["id"]):
            visible = {
                name: value for name, value in card["attributes"].items() if not token or name in public
            }
            entry["item"] = {**card, "attributes": visible}


def _list(plan: Plan, entries: list[Entry], replica: Replica, profiles: Profiles) -> ListAnswer:
    call, ids, cursor = plan.call, replica.catalogue.ids, None
    has_more, entries = len(entries) == plan.query.k, entries[: plan.k]
    if has_more and len(plan.served) + len(entries) < cursors.MOST_SERVED:
        cursor = cursors.write(plan.served + [entry.item for entry in entries], replica.secret)
    mark = call.scenario.mark(call.variant) if call.scenario and call.variant else ""
    made = ListAnswer(
        recommendation_id=f"{mark}{getrandbits(96):024x}",
        model=call.model,
        version=replica.live(call.model).version,
        cursor=cursor,
        items=[{"id": ids[key], "score": score, "source": source} for key, score, source in entries],
    )
    if plan.request.explain:
        for entry, reason in zip(
            made["items"], explaining.reasons_for(plan, entries, replica, profiles), strict=True
        ):
            entry["reason"] = reason
    if call.variant is not None:
        made["variant"] = call.variant
        if call.is_held_out:
            made["holdout"] = True
    return made


def _scores(
    request: ScoreRequest, model: str, now: float, replica: Replica, profiles: Profiles
) -> ScoreAnswer:
    items = replica.catalogue.keys(pair.item for pair in request.pairs)
    places: dict[str | None, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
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
