"""Fits members without the newest events, and learns their blend from a replay of those."""

from dataclasses import replace
from typing import Any

import numpy as np

from penchant_models.auto.budget import Budget
from penchant_models.auto.choosing import Choice, choose, retrieval_weights
from penchant_models.auto.fitting import fit_parts
from penchant_models.auto.panel import Panel
from penchant_models.auto.params import AutoParams
from penchant_models.auto.parts import Parts
from penchant_models.auto.questions import questions
from penchant_models.auto.replay import Cases, Replay
from penchant_models.clicks import click_rows
from penchant_models.data import Arrays, Events, Kind, Snapshot
from penchant_models.evaluation.past import Past
from penchant_models.model import Model
from penchant_models.run import Run
from penchant_models.trend import Trend
from penchant_models.world import World

_HELD_SHARE, _MOST_HELD = 0.1, 30_000  # clicks
_SMALL_SHARE, _SMALL_HELD = 0.2, 10_000  # a small log spares more
_LEAST_BESIDE_LISTS = 2_500
_RARE_REPEATS = 0.02
_LEAST_REACHABLE = 0.25
_PILOT_SHARE = 0.1
_LATE = 0.8  # of the budget, from which every other question is skipped


def rehearse(
    data: Snapshot, contents: Arrays, params: AutoParams, budget: Budget, run: Run
) -> tuple[Choice, dict[str, Model[Any]]]:
    """Also gives the models that it fitted, for the final ones to start from."""
    cut = _cut(data.events)
    early, members = replace(data, events=data.events[:cut]), _promising(data, cut, contents, params)
    if not len(click_rows(early.events)):
        early, cut = data, len(data.events)
    parts = Parts({**contents, **fit_parts(early, members, {}, budget, params.seed, run.part(0, 0.55))})
    panel = Panel(parts, members - {"lstur"} | parts.models.keys())
    cases = _replay(data, cut, parts, panel, budget, params.seed, run.part(0.55, 0.8))
    return choose(cases, panel, params.seed, run.part(0.8, 1)), parts.models


def _cut(events: Events) -> int:
    """The first row of the replay. It leaves the members half of the shown lists to learn from."""
    clicks = np.append(np.flatnonzero(events.strength > 0), len(events))
    count = int(min(max(_HELD_SHARE * len(clicks), min(_SMALL_SHARE * len(clicks), _SMALL_HELD)), _MOST_HELD))
    shown = np.flatnonzero(events.kind == Kind.IMPRESSION)
    middle = shown[len(shown) // 2] if len(shown) else 0
    return int(np.clip(middle, clicks[-1 - count], clicks[-1 - min(count, _LEAST_BESIDE_LISTS)]))


def _promising(data: Snapshot, cut: int, contents: Arrays, params: AutoParams) -> set[str]:
    """The members that this log gives a chance."""
    events, described = data.events, contents["contents.item.basis"] != 0
    liked, members = events.strength > 0, {"als", "trail", "follows", "together", "ease"}
    held = cut + np.flatnonzero(liked[cut:])
    if described.any():
        members.add("content")
    if len(held):
        pairs = events.user.astype(np.int64) << 32 | events.item
        own = np.flatnonzero(liked & np.isin(events.user, events.user[held]))
        firsts = own[np.unique(pairs[own], return_index=True)[1]]
        if 1 - (firsts >= cut).sum() / len(held) > _RARE_REPEATS:
            members.add("own")
        described[events.item[:cut][liked[:cut]]] = True
        if params.network and described[events.item[held]].mean() > _LEAST_REACHABLE:
            members.add("lstur")
    return members


def _replay(
    data: Snapshot, cut: int, parts: Parts, panel: Panel, budget: Budget, seed: int, run: Run
) -> Cases:
    past, dice = Past(data), np.random.default_rng(seed)
    world = World(parts.item_table(), past.shelf(timed=True, idle=True), Trend())
    world.trend.add(past.events[:cut])
    asked = questions(past, cut, budget.questions, dice)
    replay = Replay(past, cut, panel, world, len(asked), seed)
    for n, question in enumerate(asked):
        if n in (0, int(_PILOT_SHARE * len(asked))):
            retrieval = retrieval_weights(replay.cases, panel)
        run.report(n / len(asked))
        if n % 2 or budget.spent < _LATE:
            replay.ask(question, retrieval)
    return replay.cases.take(np.argsort(dice.permutation(len(data.users))[replay.cases.user], kind="stable"))
