"""The L2 penalties of the loss that the descents and least squares minimise.

    Σ c (r − r̂)² + Σ_u pull_u (‖user_u − sums_u‖² + 2 ‖drift_u‖²) + Σ_i pull_i ‖item_i − sums_i‖² + …

A pull is `regularization` for each rating plus `shrinkage`. A bias bears only a share of it.
"""

from typing import NamedTuple

import numpy as np

from penchant_models.data import Floats, Keys
from penchant_models.factorization.solvers.problem import IMPLICIT, Features, Problem

_BIAS_SHARE = 0.25
_DRIFT = 2.0
_BIN = 60.0
DAY = 12.0
_LAG = 0.002  # for each rating, on a lag vector's distance from neutral
_IMPLICIT_SUMS, _IMPLICIT_EACH, _OTHER_SUMS = 20.0, 0.08, 150.0


class Pulls(NamedTuple):
    """Each penalty, shared out evenly over the ratings that it concerns."""

    user: Floats
    item: Floats
    bins: Floats
    days: Floats
    # Constants travel here too, as numba would keep an imported one's old value in its cache.
    bias_share: np.float32
    drift: np.float32
    lag: np.float32
    neutral_lag: np.float32

    @classmethod
    def of(cls, problem: Problem, regularization: float, shrinkage: float) -> "Pulls":
        def shared(groups: Keys, whole: float, each: float = 0.0) -> Floats:
            return (each + whole / np.maximum(np.bincount(groups), 1)).astype(np.float32)

        rows = problem.rows
        return cls(
            shared(rows.user, shrinkage, regularization),
            shared(rows.item, shrinkage, regularization),
            shared(rows.bin, _BIN),
            shared(rows.day, DAY),
            *np.array([_BIAS_SHARE, _DRIFT, _LAG, problem.neutral_lag], np.float32),
        )


def column_shares(factors: int, *, biases: bool = True) -> Floats:
    """Each column's share of a pull. Biases that are off get one that holds them at zero."""
    return np.append(np.ones(factors), _BIAS_SHARE if biases else 1e12).astype(np.float32)


def on_sums(features: Features) -> Floats:
    """The penalty on each feature's vector.

    Items that few users touch give a user a second free vector, so theirs grows with a history's length.
    """
    implicit, matrix = features.block == IMPLICIT, features.matrix
    length = np.diff(matrix.indptr)[implicit].sum() / matrix.shape[0]
    return np.where(implicit, _IMPLICIT_SUMS + _IMPLICIT_EACH * length, _OTHER_SUMS).astype(np.float32)
