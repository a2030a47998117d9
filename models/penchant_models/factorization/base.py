"""The scorer and the cold start that the factor models share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from threadpoolctl import threadpool_limits

from penchant_models.data import Array, Arrays, Flags, Floats, Item, Keys, Snapshot, User, nest, unnest
from penchant_models.features import Description
from penchant_models.index.scope import LARGE, Scope, scan_in_turns
from penchant_models.index.top import shortlist
from penchant_models.model import Model, Params, Taste
from penchant_models.run import TrainingError
from penchant_models.side import CHECKED_ROWS, SideMap
from penchant_models.world import Basis, World

if TYPE_CHECKING:
    from penchant_models.index.blocks import Blocks

_TRIED = 128  # queries that an index is set up for
_DAMPING = 0.5  # of the median length, added to each item's, so that barely known items resemble little


class FactorModel[P: Params](Model[P]):
    """Scores by one product. Biases are the last columns of both vectors, against ones in the other."""

    bias_columns: ClassVar[int] = 0
    indexed: ClassVar[bool] = True  # whether the vectors alone pick the candidates

    def __init__(self, params: P, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._blocks: dict[bool, Blocks] = {}  # by whether they are for `similar`
        for similar, name in enumerate(("blocks", "similar_blocks")):
            if own := unnest(name, arrays):
                from penchant_models.index import blocks

                self._blocks[bool(similar)] = blocks.Blocks(**own)

    @abstractmethod
    def fold_in(self, user: User, world: World) -> Arrays | None:
        """The user's `vector`, and whatever else the model keeps, from their own events; else None."""

    @classmethod
    def assemble(
        cls,
        data: Snapshot,
        params: P,
        users: tuple[Keys, Floats],
        items: tuple[Keys, Floats],
        **arrays: Array,
    ) -> Self:
        """Completes a model from the keys and vectors of the users and items that had events.

        `arrays` may hold the `placing` of an earlier version.
        """
        (user_keys, user_vectors), (item_keys, item_vectors) = users, items
        if not (np.isfinite(user_vectors).all() and np.isfinite(item_vectors).all()):
            raise TrainingError.diverged()
        described_users = [Description.of_user(data.users[key]) for key in user_keys]
        # An attribute that one user alone has identifies them and teaches nothing.
        arrays |= nest(
            "user_map", SideMap.fit(described_users, user_vectors, least=2, seed=params.seed).arrays
        )
        if not unnest("item_map", arrays):
            arrays |= cls.fit_placing([data.items[key] for key in item_keys], item_vectors, params.seed)
        arrays["damping"] = np.array(_DAMPING * np.median(cls._lengths(item_vectors)) + 1e-12)
        vectors = np.zeros((len(data.items), item_vectors.shape[1]), np.float32)
        vectors[item_keys] = item_vectors
        warm = np.isin(np.arange(len(vectors)), item_keys)
        rows = cls(params, arrays)._item_rows(data.items, vectors, warm)
        return cls(params, arrays | nest("item", rows) | cls._indexes(rows, user_vectors, params.seed))

    @classmethod
    def _indexes(cls, rows: Arrays, users: Floats, seed: int) -> dict[str, Array]:
        """One for users' vectors and one for `similar`, which scales the items' own."""
        if not cls.indexed or len(keys := np.flatnonzero(rows["basis"] != Basis.NOTHING)) < LARGE:
            return {}
        from penchant_models.index.blocks import Blocks

        dice, vectors = np.random.default_rng(seed), rows["vector"][keys]
        items = rows["vector"][dice.choice(np.flatnonzero(rows["basis"] == Basis.EVENTS), _TRIED)]
        with threadpool_limits(1, "blas"):  # whose threads wait by spinning, at great cost beside a server
            personal = Blocks.fit(keys, vectors, dice.choice(users, _TRIED) if len(users) else items, seed)
            vectors *= rows["shortness"][keys]
            items[:, items.shape[1] - cls.bias_columns :] = 0
            similar = Blocks.fit(keys, vectors, items, seed)
        return nest("blocks", personal._asdict()) | nest("similar_blocks", similar._asdict())

    @classmethod
    def fit_placing(cls, items: Sequence[Item], vectors: Floats, seed: int) -> Arrays:
        """Learns what `place` needs."""
        return nest(
            "item_map", SideMap.fit(list(map(Description.of_item, items)), vectors, least=1, seed=seed).arrays
        )

    def placing(self, data: Snapshot, keys: Keys, vectors: Floats) -> Arrays:
        """Its own map from fields to vectors, if that suits a successor's and is slow to learn again."""
        if len(keys) < LARGE:
            return {}
        rows = np.random.default_rng(self.params.seed).choice(len(keys), CHECKED_ROWS)
        described = [Description.of_item(data.items[key]) for key in keys[rows]]
        return (
            nest("item_map", self._item_map.arrays) if self._item_map.suits(described, vectors[rows]) else {}
        )

    def place(self, items: Sequence[Item]) -> tuple[Floats, Flags]:
        """Vectors from the fields of one or more items, and which have a field that training saw."""
        return self._item_map.place(list(map(Description.of_item, items)))

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        keys = np.array([item.key for item in items], np.int64)
        basis = self.arrays["item.basis"]
        warm = (keys < len(basis)) & (basis.take(keys, mode="clip") == Basis.EVENTS)
        return self._item_rows(items, self.arrays["item.vector"].take(keys, axis=0, mode="clip"), warm)

    def _item_rows(self, items: Sequence[Item], vectors: Floats, warm: Flags) -> Arrays:
        basis = np.full(len(items), Basis.EVENTS, np.int8)
        if len(cold := np.flatnonzero(~warm)):
            vectors[cold], placed = self.place([items[n] for n in cold.tolist()])
            basis[cold] = np.where(placed, Basis.FIELDS, Basis.NOTHING)
        shortness = 1 / (self._lengths(vectors) + self.arrays["damping"])
        return {"vector": vectors, "basis": basis, "shortness": shortness.astype(np.float32)[:, None]}

    def encode_user(self, user: User, world: World) -> Taste | None:
        if (state := self.fold_in(user, world)) is not None:
            return Taste("personal", {**state, "vector": state["vector"].astype(np.float32)})
        if (vector := self.from_attributes(user)) is not None:
            return Taste("attributes", {"vector": vector})
        return None

    def from_attributes(self, user: User) -> Floats | None:
        if not user.attributes:
            return None
        vectors, placed = self._user_map.place([Description.of_user(user.attributes)])
        return vectors[0] if placed[0] else None

    def trained_row(self, user: User) -> int | None:
        """The user's place in `user_keys`, for models that keep this sorted array."""
        keys = self.arrays["user_keys"]
        row = int(np.searchsorted(keys, keys.dtype.type(user.key)))
        return row if row < len(keys) and keys[row] == user.key else None

    def encode_similar(self, items: Keys, world: World) -> Taste | None:
        items = items[world.items.placed(items)]
        if not len(items):
            return None
        return Taste("similar", {"vector": self.directions(items, world).mean(axis=0)})

    def directions(self, items: Keys, world: World) -> Floats:
        vectors = world.items.take_or_zeros("vector", items)
        vectors[:, vectors.shape[1] - self.bias_columns :] = 0
        directions: Floats = vectors / (self._lengths(vectors)[:, None] + 1e-12)
        return directions

    def score_parts(self, taste: Taste, at: float, item: Keys, world: World) -> dict[str, float]:
        parts = super().score_parts(taste, at, item, world)
        if self.bias_columns and taste.source != "similar":
            terms = world.items.take("vector", item)[0] * self.vector_at(taste, at)
            biases = float(terms[-self.bias_columns :].sum())
            return {"match": parts["match"] - biases, "biases": biases}
        return parts

    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        vectors = np.array([self.vector_at(taste, at) for taste in tastes])
        return _scan(vectors, tastes[0].source == "similar", world)

    @property
    def is_indexed(self) -> bool:
        return bool(self._blocks)

    def retrieve(
        self, tastes: Sequence[Taste], at: float, scopes: Sequence[Scope], k: int, world: World
    ) -> list[Keys]:
        if not self.is_indexed:
            return super().retrieve(tastes, at, scopes, k, world)
        vectors, depth = (
            np.array([self.vector_at(taste, at) for taste in tastes]),
            max(k, self.traits.rough_scan),
        )
        return self.nearest(vectors, scopes, depth, world, similar=tastes[0].source == "similar")

    def nearest(
        self,
        vectors: Floats,
        scopes: Sequence[Scope],
        k: int,
        world: World,
        *,
        similar: bool = False,
        most: int | None = None,
    ) -> list[Keys]:
        """As `retrieve`, for any vectors. An index reads at most about `most` items, and all that
        are not as they were trained.
        """
        blocks, table, found = self._blocks.get(similar), world.items, []
        if blocks is None or (effort := blocks.effort_for(k, most)) is None:
            return scan_in_turns(lambda part: _scan(vectors[part], similar, world), scopes, k)
        for vector, keys in zip(vectors, blocks.search(vectors, table.added, scopes, effort), strict=True):
            scores = table.products("vector", vector[None], keys)[0]
            if similar:
                scores *= table.take("shortness", keys)[:, 0]
            found.append(np.sort(keys[shortlist(scores, k)]))
        return found

    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        return [self._score(taste, at, keys, world) for taste, keys in zip(tastes, items, strict=True)]

    def vector_at(self, taste: Taste, at: float) -> Floats:
        return taste.arrays["vector"]

    def _score(self, taste: Taste, at: float, items: Keys, world: World) -> Floats:
        # Summed in double precision, so that the order of the sum does not show in the result.
        scores: Floats = world.items.take("vector", items) @ self.vector_at(taste, at).astype(np.float64)
        if taste.source == "similar":
            scores *= world.items.take("shortness", items)[:, 0]
        return scores.astype(np.float32)

    @classmethod
    def _lengths(cls, vectors: Floats) -> Floats:
        lengths: Floats = np.linalg.norm(vectors[:, : vectors.shape[1] - cls.bias_columns], axis=1)
        return lengths

    @cached_property
    def _user_map(self) -> SideMap:
        return SideMap(unnest("user_map", self.arrays))

    @cached_property
    def _item_map(self) -> SideMap:
        return SideMap(unnest("item_map", self.arrays))


def _scan(vectors: Floats, similar: bool, world: World) -> Floats:
    scores = world.items.dot("vector", vectors)
    if similar:
        scores *= world.items.dot("shortness", np.ones((1, 1), np.float32))
    return scores
