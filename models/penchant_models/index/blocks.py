"""An inverted file for the largest products with a vector, which sets its own depth of search."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from penchant_models.data import UNKNOWN, Floats, Keys
from penchant_models.index.loops import walk
from penchant_models.index.scope import Scope

_SAMPLED_A_CELL, _ROUNDS = 40, 6
_SLACK = 0.1  # added to a block's cosine, as its items point every which way around it
_TRIED_K, _RECALL = 30, 0.99
_LEAST_EFFORT = 512
_SCAN_SPEED = 8  # items that a scan covers in the time it takes to look one up
_MOST_SCORES_AT_ONCE = 16_000_000


class Blocks(NamedTuple):
    """Items of like direction and length lie together, and a search reads the most promising blocks.

    It holds keys and no vectors: 5 to 10 bytes an item at 64 factors.
    """

    keys: Keys  # one row a block, filled up with `UNKNOWN`
    guides: Floats  # their product with a query and its length is the block's promise
    effort: Keys  # how many items a search has to read for a top 30

    @classmethod
    def fit(cls, keys: Keys, vectors: Floats, queries: Floats, seed: int) -> Self:
        """Its effort finds 99% of these queries' best items."""
        vectors = vectors - vectors.mean(axis=0)  # which changes no order
        lengths = np.sqrt(np.vecdot(vectors, vectors)) + np.float32(1e-12)
        cells = _cells(vectors, lengths, np.random.default_rng(seed))
        order, width = np.lexsort((-lengths, cells)), int(np.clip(len(keys) ** 0.5 / 8, 32, 128))
        column = (np.arange(len(keys)) - np.searchsorted(cells[order], cells[order])) % width
        block = np.empty(len(keys), np.int32)
        block[order] = np.cumsum(column == 0) - 1
        longest = lengths[order[column == 0], None]
        table = np.full((len(longest), width), UNKNOWN, np.int32)
        table[block[order], column] = keys[order]
        directions = _directions(vectors, block, len(table))
        made = cls(table, longest * np.insert(directions, vectors.shape[1], _SLACK, axis=1), np.array(0))
        return made._replace(effort=np.array(made._effort(vectors, block, queries)))

    def effort_for(self, k: int, most: int | None = None) -> int | None:
        """None if reading everything is quicker."""
        effort = max(_LEAST_EFFORT, 4 * k, int(self.effort) * max(k, _TRIED_K) // _TRIED_K)
        effort = min(effort, most or effort)
        return effort if effort * _SCAN_SPEED < self.keys.size else None

    def search(self, vectors: Floats, others: Keys, scopes: Sequence[Scope], effort: int) -> list[Keys]:
        """For each vector, distinct items of its scope among which its best should be. `others` are all."""
        return [
            walk(promises, self.keys, others, scope.open, scope.bars, effort)
            for promises, scope in zip(self._promises(vectors), scopes, strict=True)
        ]

    def _promises(self, vectors: Floats) -> Floats:
        queries = np.column_stack([vectors, np.sqrt(np.vecdot(vectors, vectors))])
        promises: Floats = queries.astype(np.float32, copy=False) @ self.guides.T
        return promises

    def _effort(self, vectors: Floats, block: Keys, queries: Floats) -> int:
        sizes, costs = np.bincount(block), []
        for some in np.array_split(queries, 1 + len(queries) * len(vectors) // _MOST_SCORES_AT_ONCE):
            for promises, scores in zip(self._promises(some), some @ vectors.T, strict=True):
                order, read = np.argsort(-promises), np.empty(len(sizes))
                read[order] = np.cumsum(sizes[order])
                # Of items that tie, any will do.
                bar = np.partition(scores, -_TRIED_K)[-_TRIED_K]
                costs.append(np.sort(read[block[scores >= bar]])[:_TRIED_K])
        return int(np.quantile(costs, _RECALL))


def _cells(vectors: Floats, lengths: Floats, dice: np.random.Generator) -> Keys:
    """Spherical k-means on a sample. Long vectors win most searches, so they are drawn more often."""
    count, chances = int(len(vectors) ** 0.5), lengths.astype(np.float64)
    sample = vectors[dice.choice(len(vectors), _SAMPLED_A_CELL * count, p=chances / chances.sum())]
    centres = _directions(sample[:count], np.arange(count), count)
    for _ in range(_ROUNDS):
        centres = _directions(sample, _closest(sample, centres), count)
    return _closest(vectors, centres)


def _closest(vectors: Floats, centres: Floats) -> Keys:
    parts = np.array_split(vectors, 1 + len(vectors) // 1_024)
    return np.concatenate([(part @ centres.T).argmax(axis=1) for part in parts])


def _directions(vectors: Floats, groups: Keys, count: int) -> Floats:
    """Of each group's sum."""
    members = (np.ones(len(groups), np.float32), (groups, np.arange(len(groups))))
    sums: Floats = sp.csr_array(members, (count, len(groups))) @ vectors
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12
    return sums
