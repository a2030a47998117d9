"""Side-information vectors: a learned map from what describes a user or item to a model's factors."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Arrays, Flags, Floats, nest, unnest
from penchant_models.features import Description, Sparse, Vocabulary, places
from penchant_models.meanings import Meanings

_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
_SMALL_PENALTY = 1.0
_LEAST_ROWS_TO_VALIDATE = 50
_MOST_ROWS, _MOST_TRIED_ROWS = 100_000, 10_000
CHECKED_ROWS = 4_000
_MOST_DECAY = (0.01, 0.03)  # of the two figures of `_fitness`


class _Rows(NamedTuple):
    """A matrix whose first columns are sparse."""

    features: Sparse
    meanings: Floats

    def part(self, rows: slice) -> "_Rows":
        return _Rows(self.features[rows], self.meanings[rows])

    def __matmul__(self, weights: Floats) -> Floats:
        first = self.features.shape[1]
        product: Floats = self.features @ weights[:first] + self.meanings @ weights[first:]
        return product


class SideMap:
    """Ridge regression from features to factors (after Gantner et al., 2010).

    It learns from at most 100,000 rows, and picks its penalty among 10,000 of them.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._vocabulary, self._meanings = Vocabulary(arrays), Meanings(unnest("meanings", arrays))

    @classmethod
    def fit(cls, described: Sequence[Description], factors: Floats, *, least: int, seed: int) -> Self:
        """A feature counts if at least `least` rows have it."""
        usable = np.flatnonzero([bool(d.texts or d.labels) for d in described])
        sample = (dice := np.random.default_rng(seed)).permutation(usable)[:_MOST_ROWS]
        chosen = [described[n] for n in sample]
        (vocabulary, features), meanings = Vocabulary.fit(chosen, least), Meanings.fit(chosen)
        rows = _Rows(features, meanings.rows(chosen))
        weights = np.zeros((len(vocabulary) + meanings.width, factors.shape[1]), np.float32)
        mean = factors[sample].mean(axis=0) if len(sample) else np.zeros(factors.shape[1], np.float32)
        if len(weights):
            targets, tried = factors[sample] - mean, slice(_MOST_TRIED_ROWS)
            weights = _ridge(rows, targets, _best_penalty(rows.part(tried), targets[tried]))
        made = cls(
            {**vocabulary.arrays, **nest("meanings", meanings.arrays), "weights": weights, "mean": mean}
        )
        checked = dice.permutation(len(described))[:CHECKED_ROWS]
        fitness = made._fitness([described[n] for n in checked], factors[checked])
        return cls({**made.arrays, "fitness": fitness})

    def suits(self, described: Sequence[Description], factors: Floats) -> bool:
        """Whether it does about as well on this sample of rows as on those that it was fitted to."""
        return bool(np.all(self.arrays["fitness"] - self._fitness(described, factors) <= _MOST_DECAY))

    def _fitness(self, described: Sequence[Description], factors: Floats) -> Floats:
        """The share of the rows' tokens that it knows, and its mean cosine with their factors."""
        if not described:
            return np.zeros(2)
        hashes, mean = self._vocabulary.tokens(described)[1], self.arrays["mean"]
        known = places(self.arrays["hashes"], hashes)[1].mean() if len(hashes) else 1
        guess, truth = self.place(described)[0] - mean, factors - mean
        lengths = np.sqrt(np.vecdot(guess, guess) * np.vecdot(truth, truth)) + 1e-12
        return np.array([known, np.mean(np.vecdot(guess, truth) / lengths)])

    def place(self, described: Sequence[Description]) -> tuple[Floats, Flags]:
        """Factors for each row, and which rows have a feature that training saw."""
        rows = _Rows(self._vocabulary.rows(described), self._meanings.rows(described))
        placed = (np.diff(rows.features.indptr) > 0) | rows.meanings.any(axis=1)
        return rows @ self.arrays["weights"] + self.arrays["mean"], placed


def _best_penalty(rows: _Rows, targets: Floats) -> float:
    if len(targets) < _LEAST_ROWS_TO_VALIDATE:
        return _SMALL_PENALTY
    held, used = len(targets) // 5, np.flatnonzero(np.bincount(rows.features.indices))
    rows = rows._replace(features=rows.features[:, used])
    tried, learned = rows.part(slice(held)), rows.part(slice(held, None))
    best, least_error = _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        error = np.square(tried @ _ridge(learned, targets[held:], penalty) - targets[:held]).sum()
        if error > least_error:
            break
        best, least_error = penalty, error
    return best


def _ridge(rows: _Rows, targets: Floats, penalty: float) -> Floats:
    """Solves for all columns at once, by conjugate gradients."""
    from scipy.sparse.linalg import LinearOperator, cg

    columns = rows.features.T.tocsr()
    energies = np.append(rows.features.power(2).sum(axis=0), np.square(rows.meanings).sum(axis=0))
    shape = (len(energies), targets.shape[1])
    diagonal = np.repeat(energies + penalty, shape[1])

    def back(values: Floats) -> Floats:
        return np.append(columns @ values, rows.meanings.T @ values)

    def gram(flat: Floats) -> Floats:
        return back(rows @ flat.reshape(shape)) + penalty * flat

    square = (len(diagonal), len(diagonal))
    solution, _ = cg(
        LinearOperator(square, matvec=gram, dtype=np.float32),
        back(targets),
        M=LinearOperator(square, matvec=lambda flat: flat / diagonal, dtype=np.float32),
        rtol=1e-3,
        maxiter=50,
    )
    return solution.reshape(shape).astype(np.float32)
