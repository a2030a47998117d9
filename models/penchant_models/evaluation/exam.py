"""Puts a trained model to the test events."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from penchant_models.data import Events, Floats, Keys, Kind, Snapshot, in_order
from penchant_models.evaluation import metrics
from penchant_models.evaluation.past import Past
from penchant_models.evaluation.splits import Plan
from penchant_models.model import Model, Taste
from penchant_models.ranking import Query, Ranker
from penchant_models.trend import Trend
from penchant_models.world import World

_AUC_RIVALS = 100
_REPLAYED_RATINGS = 5  # for each list that a replay may ask, as each costs as much


class Exam:
    """The questions, which are the same for every model.

    A replay asks before single events, knowing all earlier ones. The other splits ask once for each user,
    knowing only training events, and want all of that user's test items.
    """

    def __init__(self, data: Snapshot, plan: Plan) -> None:
        self.data, self.plan = data, plan
        self._past = Past(data)
        events = self._events = self._past.events
        self._held = plan.held(events)
        self._shelf = self._past.shelf(timed=plan.is_chronological)
        self._cut = len(events) - int(self._held.sum())
        self._openings = self._past.openings(self._cut if plan.split == "replay" else len(events))
        dice = np.random.default_rng(plan.seed)
        liked = np.flatnonzero(self._held & (events.strength > 0))
        rated = np.flatnonzero(self._held & (events.kind == Kind.RATING))
        is_replay = plan.split == "replay"
        self._lists = _sample(self._grouped(liked), plan.most_lists, dice)
        most_ratings = _REPLAYED_RATINGS * plan.most_lists if is_replay else plan.most_ratings
        self._ratings = self._grouped(np.sort(dice.permutation(rated)[:most_ratings]))

    @property
    def is_empty(self) -> bool:
        return not (self._lists or self._ratings)

    @property
    def has_ratings(self) -> bool:
        return bool(self._ratings)

    def give(
        self, model: Model[Any], report: Callable[[float], None], *, lists: bool = True
    ) -> dict[str, float]:
        """For a model trained on the plan's training part. A measure with no data is left out."""
        with self._world(model) as world:
            found = self._rate(model, world)
            measures = self._rank(model, world, report) if lists else {}
        return found | {name: float(np.mean(values)) for name, values in measures.items()}

    def gains(self, model: Model[Any], report: Callable[[float], None]) -> Floats:
        """The NDCG of each list, in an order that is the same for every model."""
        with self._world(model) as world:
            return np.array(self._rank(model, world, report).get("ndcg", []))

    @contextmanager
    def _world(self, model: Model[Any]) -> Iterator[World]:
        table = model.item_table()
        if model.traits.needs_training and (newer := self.data.items[len(table.basis) :]):
            table.put(np.array([item.key for item in newer]), model.encode_items(newer))
        world = World(table, self._shelf, Trend())
        world.trend.add(self._events[~self._held])
        with threadpool_limits(1, "blas"):  # as when serving: these products are too small to share
            yield world

    def _rate(self, model: Model[Any], world: World) -> dict[str, float]:
        if not model.predicts_ratings or not self._ratings:
            return {}
        events, predicted = self._events, []
        for rows in self._ratings:
            taste, _ = self._state(model, world, int(rows[0]))
            for same in rows[:, None] if model.traits.timed else [rows]:
                predicted.append(model.rate(taste, events.time[same[0]], events.item[same], world))
        ratings, truth = np.concatenate(predicted), events[np.concatenate(self._ratings)]
        found = {"rmse": metrics.rmse(ratings - truth.value), "mae": metrics.mae(ratings - truth.value)}
        if 0 < (good := truth.strength > 0).sum() < len(good):
            found["rating_auc"] = metrics.auc(ratings, good)
        return found

    def _rank(
        self, model: Model[Any], world: World, report: Callable[[float], None]
    ) -> dict[str, list[float]]:
        plan, found, listed = self.plan, defaultdict(list), set[int]()
        dice = np.random.default_rng(plan.seed)
        for n, (rows, at) in enumerate(self._in_turn(world)):
            report(n / len(self._lists))
            taste, history = self._state(model, world, int(rows[0]))
            barred = history.item[history.kind == Kind.DISLIKE] if plan.repeats else history.item
            wanted = np.setdiff1d(self._events.item[rows], barred)
            if not len(wanted):
                continue
            untouched = self._shelf.open_at(at).copy()
            untouched[history.item] = untouched[wanted] = False
            others = untouched.nonzero()[0]
            pool = np.append(
                wanted, dice.choice(others, min(len(others), plan.sampled or _AUC_RIVALS), replace=False)
            )
            queries = [Query(taste, len(pool), at, candidates=pool), Query(taste, plan.k, at, [barred])]
            among, *whole = Ranker(model, world).top(queries[: 1 if plan.sampled else 2])
            top = [entry.item for entry in (whole[0] if whole else among[: plan.k])]
            listed.update(top)
            for name, value in metrics.of_list(np.isin(top, wanted), len(wanted), plan.k).items():
                found[name].append(value)
            if len(pool) > len(wanted):
                places = {entry.item: -place for place, entry in enumerate(among)}
                scores = np.array([places.get(item, -np.inf) for item in pool.tolist()])
                found["auc"].append(metrics.auc(scores, np.arange(len(pool)) < len(wanted)))
        return found | {"coverage": [len(listed) / len(np.unique(self._events.item))]} if found else {}

    def _in_turn(self, world: World) -> Iterator[tuple[Keys, float]]:
        """Each list's test rows and its time. A replay brings the live counts up to each."""
        times, counted = self._events.time, int(self._held.argmax()) if self._lists else 0
        for rows in self._lists:
            if self.plan.split == "replay":
                world.trend.add(self._events[counted : rows[0]])
                counted = int(rows[0])
            yield rows, float(times[counted if self.plan.is_chronological else -1])

    def _state(self, model: Model[Any], world: World, row: int) -> tuple[Taste | None, Events]:
        """The taste and the whole history of this test event's user."""
        key = int(self._events.user[row])
        own = self._past.rows_of(key)
        if self.plan.split == "replay":
            # A click's own list was asked for before it was shown.
            shown = self._events.kind[own] == Kind.IMPRESSION
            known = own[own < np.where(shown, self._openings[row - self._cut], row)]
        else:
            known = own[~self._held[own]]
        user, history = self._past.user(key, known, self._held)
        return model.encode_user(user, world), history

    def _grouped(self, rows: Keys) -> list[Keys]:
        """The rows of each question."""
        if not len(rows):
            return []
        if self.plan.split == "replay":
            return list(rows[:, None])
        rows = rows[in_order(self._events.user[rows])]
        return np.split(rows, np.flatnonzero(np.diff(self._events.user[rows])) + 1)


def _sample(questions: list[Keys], most: int, dice: np.random.Generator) -> list[Keys]:
    return [questions[n] for n in np.sort(dice.permutation(len(questions))[:most]).tolist()]
