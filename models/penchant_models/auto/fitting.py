"""Fits the trained things that some members need."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from penchant_models.auto.budget import Budget
from penchant_models.auto.parts import packed
from penchant_models.data import Array, Kind, Snapshot, nest
from penchant_models.factorization.als import Als, AlsParams
from penchant_models.model import Model
from penchant_models.neighbours import runs
from penchant_models.neighbours.ease import Ease, EaseParams
from penchant_models.registry import model_type
from penchant_models.run import Run

_FOLLOWS_REACH, _LINKS = 10, 100


def fit_parts(
    data: Snapshot,
    members: Collection[str],
    earlier: Mapping[str, Model[Any]],
    budget: Budget,
    seed: int,
    run: Run,
) -> dict[str, Array]:
    """`earlier` holds models to start from. The network is left out if there is no time for it."""
    arrays = packed(
        "als", Als.fit(data, AlsParams(seed=seed), replace(run.part(0, 0.1), earlier=earlier.get("als")))
    )
    arrays |= nest("together", runs.together(data.events)._asdict())
    if "follows" in members:
        arrays |= nest("follows", runs.following(data.events, _FOLLOWS_REACH, _LINKS)._asdict())
    if "ease" in members:
        params = EaseParams(items=budget.ease_items, links=_LINKS)
        arrays |= nest("ease", Ease.fit_ties(data, params, run.part(0.1, 0.2)))
    if "lstur" in members:
        clicks = np.flatnonzero(data.events.strength > 0)
        if count := budget.network_clicks(len(clicks), resumed="lstur" in earlier):
            kind, newest = model_type("lstur"), replace(data, events=data.events[clicks[-count] :])
            fitting = replace(run.part(0.2, 1), earlier=earlier.get("lstur"), learning="lstur")
            arrays |= packed("lstur", kind.fit(newest, kind.params_type(seed=seed), fitting))
    run.report(1)
    return arrays


def fit_rater(data: Snapshot, budget: Budget, seed: int, run: Run) -> dict[str, Array]:
    """The most accurate model of ratings that there is time for, if the log has any."""
    if not (ratings := int((data.events.kind == Kind.RATING).sum())):
        return {}
    name, given = ("bayesian", {"sweeps": sweeps}) if (sweeps := budget.sweeps(ratings)) else ("mf", {})
    kind = model_type(name)
    return packed(name, kind.fit(data, kind.params_type(seed=seed, **given), replace(run, learning=name)))
