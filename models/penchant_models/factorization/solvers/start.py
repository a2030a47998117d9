"""Where minimising starts: the order of the rows, those held back, and the first factors."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Keys
from penchant_models.factorization.solvers.problem import Problem, Unknowns

_HELD_SHARE, _MOST_HELD, _LEAST_TO_HOLD = 0.1, 30_000, 500
_DIRECTIONS, _ROUNDS = 8, 3
_STRENGTH = 0.15  # of the starting predictions, in standard deviations of the ratings
_LONGEST = 0.4
_BIAS_DAMPING = 3.0


class Start(NamedTuple):
    unknowns: Unknowns
    order: Keys  # a shuffle of the rows
    held: int  # how many at the end of that order are held back

    @classmethod
    def of(cls, problem: Problem, seed: int) -> "Start":
        count = len(problem.rows.user)
        held = min(int(count * _HELD_SHARE), _MOST_HELD) if count >= _LEAST_TO_HOLD else 0
        start = cls(problem.start(seed), np.random.default_rng(seed).permutation(count), held)
        _align(problem, start)
        return start


def _align(problem: Problem, start: Start) -> None:
    """Sets the biases to damped means, and turns the first factors towards the leading singular vectors.

    Random factors can take so long to find those that early stopping would give up first.
    """
    rows, (users, items) = problem.rows, start.unknowns[:2]
    learned = np.ones(len(rows.user), np.float32)
    learned[start.order[len(learned) - start.held :]] = 0
    values, roots = rows.target * learned, []
    for owner, vectors in ((rows.item, items), (rows.user, users)):
        counts = np.bincount(owner, learned) + _BIAS_DAMPING
        vectors[:, -1] = np.bincount(owner, values) / counts * problem.terms.biases
        values -= vectors[owner, -1] * learned
        roots.append((counts**-0.5).astype(np.float32)[:, None])
    starts = np.searchsorted(rows.user, np.arange(len(users) + 1))
    matrix = sp.csr_array((values, rows.item, starts), (len(users), len(items)))
    width = min(_DIRECTIONS, problem.terms.factors, *matrix.shape)
    right = items[:, :width]
    for _ in range(_ROUNDS):
        left = np.linalg.qr(roots[1] * (matrix @ (roots[0] * right))).Q
        right, strengths, turn = np.linalg.svd(roots[0] * (matrix.T @ (roots[1] * left)), full_matrices=False)
    if not strengths[0] > 0:
        return
    scale = np.sqrt(_STRENGTH * len(values)) * strengths / np.linalg.norm(strengths)
    for vectors, aligned in ((users, roots[1] * (left @ turn.T) * scale), (items, roots[0] * right * scale)):
        # A singular vector can rest on a few rare items, whose factors would then be huge.
        lengths = np.linalg.norm(aligned, axis=1, keepdims=True)
        vectors[:, :width] += aligned * _LONGEST / np.maximum(lengths, _LONGEST)
