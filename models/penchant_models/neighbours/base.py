"""What the models share that score an item by its ties to each of the user's own."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from penchant_models.data import Arrays, Floats, Item, Keys, Snapshot, User, distinct, nest, unnest
from penchant_models.factorization.als import Als, AlsParams
from penchant_models.feedback import likings
from penchant_models.index.scope import Scope
from penchant_models.model import Model, Params, Source, Taste
from penchant_models.neighbours.links import Links
from penchant_models.run import Run
from penchant_models.tallies import Tally
from penchant_models.world import Basis, ItemTable, World

_SKETCH = AlsParams(factors=16, iterations=8)
_SKETCH_WEIGHT = 1e-3
_LEAST_WEIGHT = 0.01
_NOMINATED = 10  # for each place in a list
MEMORY = "How much each earlier item of a user counts beside the next."


class TiedParams(Params, frozen=True):
    memory: float


class TiedModel[T: TiedParams](Model[T]):
    """A small `als` orders the items that have no tie, and serves new users and new items."""

    def __init__(self, params: T, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._sketch = Als(_SKETCH, unnest("sketch", arrays))

    @classmethod
    @abstractmethod
    def fit_ties(cls, data: Snapshot, params: T, run: Run) -> Arrays: ...

    @abstractmethod
    def ties(self, items: Keys, weights: Floats, world: World) -> Tally:
        """A tally, with one column, that `scan_ties` and `score_ties` read."""

    def scan_ties(self, ties: Tally, row: Floats, world: World) -> None:
        row[ties.keys] += ties.values[:, 0]

    def score_ties(self, ties: Tally, items: Keys, world: World) -> Floats:
        return ties.pick(items)[:, 0]

    @classmethod
    def fit(cls, data: Snapshot, params: T, run: Run) -> Self:
        sketch = Als.fit(data, _SKETCH, run.part(0, 0.3))
        ties = cls.fit_ties(data, params, run.part(0.3, 1))
        run.report(1.0)
        return cls(params, nest("sketch", sketch.arrays) | nest("ties", ties))

    def item_table(self) -> ItemTable:
        return ItemTable({"basis": self._sketch.arrays["item.basis"]}, {"sketch": self._sketch.item_table()})

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        rows = self._sketch.encode_items(items)
        return {"basis": rows["basis"], **nest("sketch", rows)}

    def encode_user(self, user: User, world: World) -> Taste | None:
        liked = likings(user.history)
        liked = liked.where(world.items.basis[liked.item] != Basis.NOTHING)
        fading = self.params.memory ** np.argsort(np.argsort(-liked.last))
        kept = fading >= _LEAST_WEIGHT
        sketch = self._sketch.encode_user(user, world.parts["sketch"])
        source = "personal" if kept.any() else sketch and sketch.source
        return source and _taste(source, sketch, liked.item[kept], (liked.value * fading)[kept])

    def encode_similar(self, items: Keys, world: World) -> Taste | None:
        if not len(items := items[world.items.placed(items)]):
            return None
        sketch = self._sketch.encode_similar(items, world.parts["sketch"])
        return _taste("similar", sketch, items, np.full(len(items), 1 / len(items)))

    def directions(self, items: Keys, world: World) -> Floats:
        return self._sketch.directions(items, world.parts["sketch"])

    def prepare(self, taste: Taste, at: float, world: World) -> Taste:
        ties = self.ties(taste.arrays["items"], taste.arrays["weights"][:, None], world)
        return Taste(taste.source, {**taste.arrays, **ties.named("ties")})

    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        rows = self._sketch.scan(tastes, at, world.parts["sketch"])
        for row, taste in zip(rows, tastes, strict=True):
            self.scan_ties(Tally.within(taste.arrays, "ties"), row, world)
        return rows

    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        rows = self._sketch.score(tastes, at, items, world.parts["sketch"])
        for row, taste, keys in zip(rows, tastes, items, strict=True):
            row += self.score_ties(Tally.within(taste.arrays, "ties"), keys, world)
        return rows


class LinkModel[T: TiedParams](TiedModel[T]):
    """Its ties are a matrix of links."""

    def __init__(self, params: T, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._links = Links.of(unnest("ties", arrays))

    def ties(self, items: Keys, weights: Floats, world: World) -> Tally:
        return self._links.spread(items, weights)

    def retrieve(
        self, tastes: Sequence[Taste], at: float, scopes: Sequence[Scope], k: int, world: World
    ) -> list[Keys]:
        if not self._sketch.is_indexed:
            return super().retrieve(tastes, at, scopes, k, world)
        pools = self._sketch.retrieve(tastes, at, scopes, k, world.parts["sketch"])
        for n, (taste, scope) in enumerate(zip(tastes, scopes, strict=True)):
            keys, values, _ = Tally.within(taste.arrays, "ties")
            pools[n] = distinct(np.append(pools[n], scope.foremost(keys, values.ravel(), _NOMINATED * k)))
        return pools


def _taste(source: Source, sketch: Taste | None, items: Keys, weights: Floats) -> Taste:
    vector = _SKETCH_WEIGHT * sketch.arrays["vector"] if sketch else np.zeros(_SKETCH.factors, np.float32)
    return Taste(
        source, {"vector": vector, "items": items.astype(np.int32), "weights": weights.astype(np.float32)}
    )
