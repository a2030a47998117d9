"""The users' or the items' half of the unknowns, and the steps that work on one half."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from penchant_models.data import Floats, Keys, in_order
from penchant_models.factorization.solvers import kernels
from penchant_models.factorization.solvers.problem import Features, Problem, Rows, Unknowns

NO_TABLE, NO_COLUMN = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def all_cores() -> Iterator[Executor]:
    # The kernels' BLAS is SciPy's, which has to be loaded before it can be limited.
    import scipy.linalg.cython_blas  # noqa: F401

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(_CORES) as pool:
        yield pool


class Side:
    def __init__(self, owner: Keys, partner: Keys, vectors: Floats, features: Features, sums: Floats) -> None:
        self._owner, self._partner = owner, partner
        self.vectors, self.features, self.sums = vectors, features, sums
        self.centres = np.zeros_like(vectors)
        self.counts = np.bincount(owner, minlength=len(vectors))

    @classmethod
    def both(cls, problem: Problem, rows: Rows, unknowns: Unknowns) -> tuple["Side", "Side"]:
        return (
            cls(rows.user, rows.item, unknowns.user, problem.user_features, unknowns.user_sums),
            cls(rows.item, rows.user, unknowns.item, problem.item_features, unknowns.item_sums),
        )

    def fit_sums(self, row_weights: Floats, penalties: Floats, noise: Floats = NO_TABLE) -> None:
        if len(self.sums):
            matrix, gaps = self.features.matrix, self.vectors - self.centres
            columns = (
                matrix.indptr.astype(np.int64),
                matrix.indices.astype(np.int32, copy=False),
                matrix.data,
            )
            kernels.fit_sums(columns, gaps, self.sums, row_weights, penalties, noise)
            np.subtract(self.vectors, gaps, out=self.centres)

    def solve(
        self,
        pool: Executor,
        inputs: tuple[Floats, Floats, Floats, Floats],
        errors: Floats,
        weights: Floats,
        vectors: Floats,
        prior: tuple[Floats, Floats, Floats],
        noise: Floats = NO_TABLE,
    ) -> None:
        def part(owners: tuple[int, int]) -> None:
            kernels.solve(owners, self._groups, inputs, errors, weights, vectors, prior, noise)

        list(pool.map(part, self._parts))

    @cached_property
    def _groups(self) -> tuple[Keys, Keys, Keys]:
        rows = in_order(self._owner).astype(np.int32)
        return np.append(0, np.cumsum(self.counts)), rows, self._partner[rows]

    @cached_property
    def _parts(self) -> list[tuple[int, int]]:
        """Runs of owners with about as many ratings each."""
        cuts = np.searchsorted(self._groups[0], np.linspace(0, len(self._owner), 4 * _CORES + 1)[:-1])
        return list(pairwise(np.unique(np.append(cuts, len(self.vectors))).tolist()))
