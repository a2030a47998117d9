"""Side-information vectors: a learned map from what describes a user or item to a model's factors."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from penchant_models.data import Arrays, Flags, Floats
from penchant_models.features import Description, Sparse, Vocabulary

_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
_SMALL_PENALTY = 1.0
_LEAST_ROWS_TO_VALIDATE = 50
_MOST_ROWS = 100_000


class SideMap:
    """Ridge regression from features to factors (after Gantner et al., 2010).

    It learns from at most 100,000 rows, and picks its penalty on a fifth of them.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._vocabulary = Vocabulary(arrays)

    @classmethod
    def fit(cls, described: Sequence[Description], factors: Floats, *, least: int, seed: int) -> Self:
        """A feature counts if at least `least` rows have it."""
        usable = np.flatnonzero([bool(d.texts or d.labels) for d in described])
        sample = np.random.default_rng(seed).permutation(usable)[:_MOST_ROWS]
        vocabulary, rows = Vocabulary.fit([described[n] for n in sample], least)
        weights = np.zeros((len(vocabulary), factors.shape[1]), np.float32)
        mean = factors[sample].mean(axis=0) if len(sample) else np.zeros(factors.shape[1], np.float32)
        if len(vocabulary):
            targets = factors[sample] - mean
            weights = _ridge(rows, targets, _best_penalty(rows, targets))
        return cls({**vocabulary.arrays, "weights": weights, "mean": mean})

    def place(self, described: Sequence[Description]) -> tuple[Floats, Flags]:
        """Factors for each row, and which rows have a feature that training saw."""
        rows = self._vocabulary.rows(described)
        return rows @ self.arrays["weights"] + self.arrays["mean"], np.diff(rows.indptr) > 0


def _best_penalty(rows: Sparse, targets: Floats) -> float:
    if len(targets) < _LEAST_ROWS_TO_VALIDATE:
        return _SMALL_PENALTY
    held = len(targets) // 5
    best, least_error = _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        error = np.square(rows[:held] @ _ridge(rows[held:], targets[held:], penalty) - targets[:held]).sum()
        if error > least_error:
            break
        best, least_error = penalty, error
    return best


def _ridge(rows: Sparse, targets: Floats, penalty: float) -> Floats:
    """Solves for all columns at once, by conjugate gradients."""
    from scipy.sparse.linalg import LinearOperator, cg

    columns = rows.T.tocsr()
    shape = (rows.shape[1], targets.shape[1])
    diagonal = np.repeat(rows.power(2).sum(axis=0) + penalty, shape[1])

    def gram(flat: Floats) -> Floats:
        return np.ravel(columns @ (rows @ flat.reshape(shape))) + penalty * flat

    square = (len(diagonal), len(diagonal))
    solution, _ = cg(
        LinearOperator(square, matvec=gram, dtype=np.float32),
        np.ravel(columns @ targets),
        M=LinearOperator(square, matvec=lambda flat: flat / diagonal, dtype=np.float32),
        rtol=1e-3,
        maxiter=50,
    )
    return solution.reshape(shape).astype(np.float32)
