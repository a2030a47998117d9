"""Where minimising starts: the order of the rows, those held back, and the first factors."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Floats, Keys
from penchant_models.factorization.solvers.problem import ATTRIBUTES, Problem, Unknowns
from penchant_models.features import Sparse

_HELD_SHARE, _MOST_HELD, _LEAST_TO_HOLD = 0.1, 30_000, 500
_DIRECTIONS, _ROUNDS = 8, 3
_STRENGTH = 0.15  # of the starting predictions, in standard deviations of the ratings
_LONGEST = 0.4
_BIAS_DAMPING, _ATTRIBUTE_DAMPING = 3.0, 150.0
_SURE = 3.0  # standard errors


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
    values, counts = rows.target.copy(), list[Floats]()
    for owner, vectors in ((rows.item, items), (rows.user, users)):
        counts.insert(0, (np.bincount(owner, learned) + _BIAS_DAMPING).astype(np.float32))
        vectors[:, -1] = np.bincount(owner, values * learned) / counts[0] * problem.terms.biases
        values -= vectors[owner, -1]
    starts = np.searchsorted(rows.user, np.arange(len(users) + 1))
    matrix = sp.csr_array((values * learned, rows.item, starts), (len(users), len(items)))
    width = min(_DIRECTIONS, problem.terms.factors, *matrix.shape)
    alone = [sp.diags_array(count**-0.5).tocsr() for count in counts]
    left, strengths, right = _leading(matrix, alone, items[:, :width])
    if not strengths[0] > 0:
        return
    scale = np.sqrt(_STRENGTH * len(values)) * strengths / np.linalg.norm(strengths)
    for vectors, aligned in ((users, left * scale), (items, right * scale)):
        # A singular vector can rest on a few rare items, whose factors would then be huge.
        lengths = np.linalg.norm(aligned, axis=1, keepdims=True)
        vectors[:, :width] += aligned * _LONGEST / np.maximum(lengths, _LONGEST)
    _align_attributes(problem, start, matrix, counts, values)


def _align_attributes(
    problem: Problem, start: Start, matrix: Sparse, counts: list[Floats], values: Floats
) -> None:
    """Adds the tastes that show once ratings are pooled by attribute, as strongly as the held rows bear out.

    Where users have few ratings, descent would take hundreds of epochs to grow them.
    """
    pools = []
    for features, count in zip((problem.user_features, problem.item_features), counts, strict=True):
        members = features.matrix[:, features.block == ATTRIBUTES]
        pools.append(members @ sp.diags_array((count @ members**2 + _ATTRIBUTE_DAMPING) ** -0.5))
    width = min(_DIRECTIONS, problem.terms.factors, *(pool.shape[1] for pool in pools))
    if not (width and start.held):
        return
    (users, items), held = start.unknowns[:2], start.order[-start.held :]
    columns = slice(-1 - width, -1)
    left, _, right = _leading(matrix, pools, pools[1].T @ items[:, columns])
    products = left[problem.rows.user[held]] * right[problem.rows.item[held]]
    agreement = products * values[held, None]
    sure = agreement.sum(0) > _SURE * np.linalg.norm(agreement, axis=0)
    scale = np.sqrt(np.divide(agreement.sum(0), (products**2).sum(0), out=np.zeros(width), where=sure))
    users[:, columns] += left * scale
    items[:, columns] += right * scale


def _leading(matrix: Sparse, pools: list[Sparse], right: Floats) -> tuple[Floats, Floats, Floats]:
    """The leading singular vectors of the matrix with its rows and columns pooled, for each user and item."""
    of_users, of_items = pools
    for _ in range(_ROUNDS):
        left = np.linalg.qr(of_users.T @ (matrix @ (of_items @ right))).Q
        right, strengths, turn = np.linalg.svd(
            of_items.T @ (matrix.T @ (of_users @ left)), full_matrices=False
        )
    return of_users @ (left @ turn.T), strengths, of_items @ right
