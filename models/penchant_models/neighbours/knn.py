"""Neighbourhoods on ratings from which the biases have been taken."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from penchant_models.data import Array, Arrays, Floats, Keys, Snapshot, User, nest, unnest
from penchant_models.factorization.rating import (
    Rated,
    RatingModel,
    item_vectors,
    placed_ratings,
    user_vectors,
)
from penchant_models.features import Sparse
from penchant_models.model import Params, Taste, Tuned
from penchant_models.run import Run
from penchant_models.world import Basis, World

_BIAS_DAMPING = 5.0
_LENGTH_DAMPING = 5.0  # added to a squared length, so that a few chance agreements make no close neighbour
_SKETCH = 8
_SKETCH_PULL = 5.0
_MOST_SIMILARITIES_AT_ONCE = 4_000_000


class KnnParams(Params, frozen=True):
    based_on: Literal["items", "users"] = Field("items", description="Whose neighbours are looked up.")
    neighbours: Annotated[int, Tuned(20, 500)] = Field(
        200, ge=1, le=5_000, description="How many each item or user has."
    )
    damping: Annotated[float, Tuned(0.02, 3)] = Field(
        0.3,
        gt=0,
        le=1e3,
        description="Added to the sum of similarities, so that a few weak neighbours say little.",
    )


class Knn(RatingModel[KnnParams]):
    """The biases, plus the neighbours' mean deviation from theirs, weighed by cosine (after Koren, 2008).

    Fitting by items takes time for every pair that a user rated. By users, the bundle holds every rating.
    New users and items have no neighbours, so a sketch of 8 factors stands in, and serves `similar` too.
    """

    params_type = KnnParams
    indexed = False

    @classmethod
    def fit(cls, data: Snapshot, params: KnnParams, run: Run) -> Self:
        rated = Rated.of(data.events)
        of_users, of_items = rated.biases(_BIAS_DAMPING)
        deviations = (rated.target - of_users[rated.user] - of_items[rated.item]).astype(np.float32)
        matrix: Sparse = sp.csr_array(
            (deviations, (rated.user, rated.pairs.item)), (len(of_users), len(data.items))
        )
        by_item = matrix.T.tocsr()
        if params.based_on == "items":
            arrays = nest("table", _parts(_nearest(_unit_rows(by_item), params.neighbours, run).T.tocsr()))
        else:
            arrays = nest("table", _parts(matrix)) | nest("raters", _parts(_unit_rows(matrix).T.tocsr()))
            arrays["user_keys"] = rated.users
        left, right = _sketch(matrix, params.seed)
        run.report(1.0)
        users, items = user_vectors(left, of_users), item_vectors(right[rated.items], of_items)
        return cls.assemble(
            data, params, (rated.users, users), (rated.items, items), scale=np.array(rated.scale), **arrays
        )

    def fold_in(self, user: User, world: World) -> Arrays | None:
        rated = placed_ratings(user.history, world)
        if not len(rated.item):
            return None
        items = world.items.take("vector", rated.item)
        offsets = self.scale.standard(rated.value) - items[:, -1]
        bias = offsets.sum() / (len(offsets) + _BIAS_DAMPING)
        deviations, sketch = (offsets - bias).astype(np.float32), items[:, :-2]
        factors = np.linalg.solve(
            sketch.T @ sketch + _SKETCH_PULL * np.eye(self.factors), deviations @ sketch
        )
        trained = world.items.basis[rated.item] == Basis.EVENTS
        rows, weights = rated.item[trained], deviations[trained]
        if self.params.based_on == "users":
            likeness = weights @ self._matrices["raters"][rows] / np.sqrt(weights @ weights + _LENGTH_DAMPING)
            if (own := self.trained_row(user)) is not None:
                likeness[own] = 0
            rows = np.argsort(-likeness, kind="stable")[: self.params.neighbours].astype(np.int32)
            weights = np.maximum(likeness[rows], 0)
        return {"vector": np.append(factors, [bias, 1]), "rows": rows, "weights": weights}

    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        scores = super().scan(tastes, at, world)
        for row, taste in zip(scores, tastes, strict=True):
            if "rows" in taste.arrays:
                row[self._rated_items] = self._by_neighbours(taste, self._rated_items)
        return scores

    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        scores = super().score(tastes, at, items, world)
        for row, taste, keys in zip(scores, tastes, items, strict=True):
            if "rows" in taste.arrays:
                trained = world.items.basis[keys] == Basis.EVENTS
                row[trained] = self._by_neighbours(taste, keys[trained])
        return scores

    def _by_neighbours(self, taste: Taste, items: Keys) -> Floats:
        table, weights = self._matrices["table"][taste.arrays["rows"]], taste.arrays["weights"]
        weights = np.repeat(weights, np.diff(table.indptr))
        likeness = table.data if self.params.based_on == "items" else weights
        pull, mass = (
            np.bincount(table.indices, part, table.shape[1])[items]
            for part in (weights * table.data, likeness)
        )
        scores: Floats = taste.arrays["vector"][-2] + self.arrays["item.vector"][items, -1]
        return (scores + pull / (mass + self.params.damping)).astype(np.float32)

    @cached_property
    def _rated_items(self) -> Keys:
        return np.flatnonzero(self.arrays["item.basis"] == Basis.EVENTS)

    @cached_property
    def _matrices(self) -> dict[str, Sparse]:
        parts = {name: unnest(name, self.arrays) for name in ("table", "raters")}
        return {
            n: sp.csr_array((p["data"], p["indices"], p["indptr"]), tuple(p["shape"]))
            for n, p in parts.items()
            if p
        }


def _parts(matrix: Sparse) -> dict[str, Array]:
    return {
        "data": matrix.data,
        "indices": matrix.indices,
        "indptr": matrix.indptr,
        "shape": np.array(matrix.shape),
    }


def _unit_rows(matrix: Sparse) -> Sparse:
    lengths = np.sqrt(matrix.power(2).sum(axis=1) + np.float32(_LENGTH_DAMPING))
    scaled: Sparse = (sp.diags_array(1 / lengths) @ matrix).tocsr().astype(np.float32)
    return scaled


def _nearest(rows: Sparse, most: int, run: Run) -> Sparse:
    """For each row, its cosines with the nearest others, where they are above 0."""
    count, columns = rows.shape[0], rows.T.tocsr()
    step, found, cosines = max(1, _MOST_SIMILARITIES_AT_ONCE // min(count, 20_000)), [], []
    for start in range(0, count, step):
        block = rows[start : start + step] @ columns
        for n in range(block.shape[0]):
            others, values = (
                part[block.indptr[n] : block.indptr[n + 1]] for part in (block.indices, block.data)
            )
            kept = np.flatnonzero((values > 0) & (others != start + n))
            if len(kept) > most:
                kept = kept[np.argpartition(values[kept], -most)[-most:]]
            found.append(others[kept])
            cosines.append(values[kept])
        run.report(0.9 * start / count)
    starts = np.append(0, np.cumsum([len(others) for others in found]))
    nearest: Sparse = sp.csr_array((np.concatenate(cosines), np.concatenate(found), starts), (count, count))
    return nearest


def _sketch(matrix: Sparse, seed: int) -> tuple[Floats, Floats]:
    """Users' and items' factors whose product is near the matrix."""
    from scipy.sparse.linalg import svds

    rank = min(_SKETCH, min(matrix.shape) - 1)
    if rank < 1 or np.abs(matrix.data).max() < 1e-6:
        return np.zeros((matrix.shape[0], 1)), np.zeros((matrix.shape[1], 1))
    parts: tuple[Floats, Floats, Floats] = svds(matrix.astype(np.float64), rank, rng=seed)
    left, strengths, right = parts
    return left * np.sqrt(strengths), right.T * np.sqrt(strengths)
