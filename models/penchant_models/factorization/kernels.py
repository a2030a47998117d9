"""Compiled loops for training. Serving never imports this module, and so never loads numba."""

import numba
import numpy as np

from penchant_models.data import Floats, Keys


@numba.njit(cache=True, fastmath=True, nogil=True)
def sgd_epoch(
    users: Keys, items: Keys, targets: Floats, p: Floats, q: Floats, rate: np.float32, penalty: np.float32
) -> None:
    """One pass of biased matrix factorization. Rows of p end in (bias, 1), and rows of q in (1, bias)."""
    factors = p.shape[1] - 2
    for row in range(len(targets)):
        user, item = p[users[row]], q[items[row]]
        error = targets[row]
        for f in range(factors + 2):
            error -= user[f] * item[f]
        for f in range(factors):
            old = user[f]
            user[f] += rate * (error * item[f] - penalty * old)
            item[f] += rate * (error * old - penalty * item[f])
        user[-2] += rate * (error - penalty * user[-2])
        item[-1] += rate * (error - penalty * item[-1])
