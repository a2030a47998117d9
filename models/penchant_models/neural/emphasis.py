"""Weighs the parts of a score on clicks that they were not trained on."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from penchant_models.data import Floats

_PULL = 2.0  # towards the weights that training left, which are all one


def emphasis(products: Floats, widths: Sequence[int]) -> Floats:
    """A weight for each column, the same within each stretch of these widths.

    `products` holds each click's list, with the clicked item first. A network is surer of itself than
    it should be, beside a part that has nothing to learn by heart.
    """
    from scipy.optimize import minimize

    parts = np.repeat(np.eye(len(widths)), widths, axis=0)
    scores = products @ parts

    def cost(logs: Floats) -> float:
        return float(_PULL * logs @ logs - log_softmax(scores @ np.exp(logs), axis=1)[:, 0].sum())

    weights: Floats = parts @ np.exp(minimize(cost, np.zeros(len(widths)), bounds=[(-3, 3)] * len(widths)).x)
    return weights.astype(np.float32)
