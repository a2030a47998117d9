"""The default model."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from penchant_models.auto.blend import Blend
from penchant_models.auto.likeness import ALIKE, TOGETHER, Likeness
from penchant_models.auto.member import Search
from penchant_models.auto.panel import Panel, is_large
from penchant_models.auto.params import AutoParams
from penchant_models.auto.parts import Parts
from penchant_models.data import Arrays, Floats, Item, Keys, Kind, Snapshot, User, nest, unnest
from penchant_models.index.scope import Scope
from penchant_models.model import Model, Source, Taste, Traits
from penchant_models.neighbours.contents import Contents
from penchant_models.run import Run
from penchant_models.world import Basis, ItemTable, World

_MOST_GROWTH, _MOST_SECONDS = 1.3, 7 * 86_400  # since a blend was learned, within which it is kept
_MOST_SHIFT = 0.1
_LEAST_EVENTS_TO_RESUME = 20_000
_CANDIDATES = 280  # for a top 10
_PAIRS_AT_ONCE = 3_000


class Auto(Model[AutoParams]):
    """A weighed sum of its members' scores picks candidates, and a small network orders them.

    Both are learned from a replay of the newest events, with members that had not seen those.
    """

    traits = Traits(timed=True, resumes=True, together=True)
    params_type = AutoParams

    def __init__(self, params: AutoParams, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._parts = Parts(arrays)
        self._panel, self._likeness = Panel(self._parts, unnest("member", arrays)), Likeness(self._parts)
        self._blend = Blend(
            *(arrays[f"blend.{name}"].astype(np.float32, order="C") for name in Blend._fields)
        )
        self._retrieval = arrays["blend.retrieval"].astype(np.float32)

    @classmethod
    def fit(cls, data: Snapshot, params: AutoParams, run: Run) -> Self:
        import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)

        # BLAS threads wait by spinning, so beside a busy server they cost many times what they gain.
        with threadpool_limits(1, "blas"):
            return cls._fit(data, params, run)

    @classmethod
    def _fit(cls, data: Snapshot, params: AutoParams, run: Run) -> Self:
        from penchant_models.auto.budget import Budget
        from penchant_models.auto.fitting import fit_parts
        from penchant_models.auto.rehearsal import rehearse

        budget, contents = Budget(data, params, run), nest("contents", Contents.fit(data.items).arrays)
        earlier, extent = run.earlier, _extent(data, contents)
        if isinstance(earlier, Auto) and earlier._still_suits(extent, params):
            lessons = ("member.", "blend.", "found.")
            arrays = {name: array for name, array in earlier.arrays.items() if name.startswith(lessons)}
            arrays["found.resumed"], models, done = np.array(1.0), earlier._parts.models, 0.0
        else:
            (members, blend, retrieval, found), models = rehearse(
                data, contents, params, budget, run.part(0, done := 0.8)
            )
            arrays = nest("blend", {**blend._asdict(), "retrieval": retrieval, "extent": extent})
            arrays |= nest("member", dict.fromkeys(members, np.array(True)))
            arrays |= nest("found", {name: np.array(value) for name, value in found.items()})
        arrays |= fit_parts(
            data, unnest("member", arrays), models, budget, params.seed, run.part(done, 1), rater=True
        )
        return cls(params, arrays | contents)

    def _still_suits(self, extent: Floats, params: AutoParams) -> bool:
        """Whether its blend can be kept for this later state of its log."""
        growth, change = (
            extent[0] / self.arrays["blend.extent"][0],
            np.abs(extent - self.arrays["blend.extent"]),
        )
        return bool(
            params.resume
            and params == self.params
            and extent[0] >= _LEAST_EVENTS_TO_RESUME
            and 1 / _MOST_GROWTH <= growth <= _MOST_GROWTH
            and change[1] <= _MOST_SECONDS
            and (change[2:] <= _MOST_SHIFT).all()
        )

    @property
    def predicts_ratings(self) -> bool:
        return self._parts.rater is not None

    def item_table(self) -> ItemTable:
        return self._parts.item_table()

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        return self._parts.encode_items(items)

    def encode_user(self, user: User, world: World) -> Taste | None:
        state = self._panel.encode(user, world)
        if (rater := self._parts.rater) and (
            own := self._parts.models[rater].encode_user(user, world.parts[rater])
        ):
            state |= nest("rater", own.arrays)
        if not any(array.size for array in state.values()):
            return None
        source: Source = "attributes" if "attributes" in state else "trending"
        return Taste("personal" if len(state["clicks"]) else source, state)

    def encode_similar(self, items: Keys, world: World) -> Taste | None:
        return self._like(items, ALIKE, world)

    def encode_together(self, items: Keys, world: World) -> Taste | None:
        return self._like(items, TOGETHER, world)

    def _like(self, items: Keys, weights: Sequence[float], world: World) -> Taste | None:
        items = items[np.isin(world.items.basis[items], (Basis.FIELDS, Basis.EVENTS))]
        if not len(items):
            return None
        return Taste(
            "similar", self._likeness.prepare(items, np.full((len(items), 1), 1 / len(items)), weights, world)
        )

    def prepare(self, taste: Taste, at: float, world: World) -> Taste:
        return (
            taste
            if taste.source == "similar"
            else Taste(taste.source, self._panel.prepare(taste.arrays, at, world))
        )

    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        states = [taste.arrays for taste in tastes]
        if tastes[0].source == "similar":
            return np.array([self._likeness.scan(state, world) for state in states])
        return self._panel.scan(states, at, self._retrieval, world)

    def retrieve(
        self, tastes: Sequence[Taste], at: float, scopes: Sequence[Scope], k: int, world: World
    ) -> list[Keys]:
        depth, states = max(1, k / 10) ** 0.5, [taste.arrays for taste in tastes]
        if not is_large(world):
            return super().retrieve(tastes, at, scopes, max(2 * k, int(depth * _CANDIDATES)), world)
        if tastes[0].source == "similar":
            count = max(2 * k, _CANDIDATES // 3)
            return [self._likeness.nominate(*own, count, world) for own in zip(states, scopes, strict=True)]
        return self._panel.nominate(Search(states, scopes, at), self._retrieval, max(depth, k / 40), world)

    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        states, scores = [taste.arrays for taste in tastes], []
        if tastes[0].source == "similar":
            return [self._likeness.score(*own, world)[:, 0] for own in zip(states, items, strict=True)]
        step = max(1, _PAIRS_AT_ONCE // max(1, *map(len, items)))
        for start in range(0, len(states), step):
            some = items[start : start + step]
            found = self._blend(self._panel.describe(states[start : start + step], at, some, world))
            scores += np.split(found, list(accumulate(map(len, some[:-1]))))
        return scores

    def score_parts(self, taste: Taste, at: float, item: Keys, world: World) -> dict[str, float]:
        """A usual item's score, and what each member adds as its features change to this item's.

        Members interact in the network, so they change one by one, in both orders, and the mean counts.
        """
        if taste.source == "similar":
            return super().score_parts(taste, at, item, world)
        table = self._panel.describe([taste.arrays], at, [np.append(item, world.items.sample())], world)
        own, usual = table[:, :1], table[:, 1:].mean(axis=1, keepdims=True)
        edges = [0, *(columns.stop for columns in self._panel.columns.values())]
        before = np.arange(len(own))[:, None] < edges
        forward, backward = (self._blend(np.where(before, *ends)) for ends in ((own, usual), (usual, own)))
        gains = (np.diff(forward) - np.diff(backward)) / 2
        return {
            "usual item": float(forward[0]),
            **dict(zip(self._panel.columns, gains.tolist(), strict=True)),
        }

    def directions(self, items: Keys, world: World) -> Floats:
        return self._parts.als.directions(items, world.parts["als"])

    def rate(self, taste: Taste | None, at: float, items: Keys, world: World) -> Floats:
        rater = self._parts.rater
        assert rater
        own = unnest("rater", taste.arrays) if taste else {}
        return self._parts.models[rater].rate(
            Taste("personal", own) if own else None, at, items, world.parts[rater]
        )


def _extent(data: Snapshot, contents: Arrays) -> Floats:
    """The log's length and newest time, then the shares of impressions, items with words and with labels."""
    events, held = data.events, contents["contents.item.weights"] > 0
    kinds = (held & (contents["contents.item.features"] % 2 == kind) for kind in (0, 1))
    described = (kind.any(axis=1).sum() / max(1, len(data.items)) for kind in kinds)
    shown = (events.kind == Kind.IMPRESSION).sum() / max(1, len(events))
    return np.array([len(events), events.time.max(initial=0), shown, *described])
