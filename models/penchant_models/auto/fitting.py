"""Fits the trained things that some members need."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from penchant_models.auto.budget import Budget
from penchant_models.auto.parts import packed
from penchant_models.data import Array, Kind, Snapshot, nest
from penchant_models.model import Model
from penchant_models.neighbours import runs
from penchant_models.neighbours.ease import Ease, EaseParams
from penchant_models.registry import model_type
from penchant_models.run import Run, Step

_FOLLOWS_REACH, _LINKS = 10, 100

Fitted = dict[str, Array]


def fit_parts(
    data: Snapshot,
    members: Collection[str],
    earlier: Mapping[str, Model[Any]],
    budget: Budget,
    seed: int,
    run: Run,
    *,
    rater: bool = False,
) -> Fitted:
    """`earlier` holds models to start from. The network is left out if there is no time for it.

    `rater` adds the most accurate model of ratings that there is time for, if the log has any.
    """
    steps = chain(
        _member_steps(data, members, earlier, budget, seed, run.part(0, 0.7 if rater else 1)),
        _rater_steps(data, budget, seed, run.part(0.7, 1)) if rater else (),
    )
    arrays = {name: array for fitted in run.results(data, steps) for name, array in fitted.items()}
    run.report(1)
    return arrays


def _member_steps(
    data: Snapshot,
    members: Collection[str],
    earlier: Mapping[str, Model[Any]],
    budget: Budget,
    seed: int,
    run: Run,
) -> Iterator[Step[Fitted]]:
    """Drawn one by one, so that the network's size follows from the time that the others left."""
    yield Step(partial(_model, "als", {"seed": seed}), replace(run.part(0, 0.1), earlier=earlier.get("als")))
    linking = replace(run.part(0.1, 0.1), earlier=None)
    yield Step(_together, linking)
    if "follows" in members:
        yield Step(_follows, linking)
    if "ease" in members:
        yield Step(partial(_ease, budget.ease_items), replace(run.part(0.1, 0.2), earlier=None))
    if "lstur" in members:
        clicks = int((data.events.strength > 0).sum())
        if count := budget.network_clicks(clicks, resumed="lstur" in earlier):
            fitting = replace(run.part(0.2, 1), earlier=earlier.get("lstur"), learning="lstur")
            yield Step(partial(_network, count, seed), fitting, network=True)


def _rater_steps(data: Snapshot, budget: Budget, seed: int, run: Run) -> Iterator[Step[Fitted]]:
    if ratings := int((data.events.kind == Kind.RATING).sum()):
        name, given = ("bayesian", {"sweeps": sweeps}) if (sweeps := budget.sweeps(ratings)) else ("mf", {})
        yield Step(partial(_model, name, {"seed": seed, **given}), replace(run, earlier=None, learning=name))


def _model(name: str, given: Mapping[str, int], data: Snapshot, run: Run) -> Fitted:
    kind = model_type(name)
    return packed(name, kind.fit(data, kind.params_type(**given), run))


def _together(data: Snapshot, run: Run) -> Fitted:
    return nest("together", runs.together(data.events)._asdict())


def _follows(data: Snapshot, run: Run) -> Fitted:
    return nest("follows", runs.following(data.events, _FOLLOWS_REACH, _LINKS)._asdict())


def _ease(items: int, data: Snapshot, run: Run) -> Fitted:
    return nest("ease", Ease.fit_ties(data, EaseParams(items=items, links=_LINKS), run))


def _network(clicks: int, seed: int, data: Snapshot, run: Run) -> Fitted:
    newest = np.flatnonzero(data.events.strength > 0)[-clicks:]
    return _model("lstur", {"seed": seed}, replace(data, events=data.events[newest]), run)
