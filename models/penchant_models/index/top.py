"""Picks the highest scores of a long row, the same way every time."""

import numpy as np

from penchant_models.data import Floats, Keys

_LANES = 1_024
_FEW = 1_024
_ROUNDING = 1e-4


def shortlist(scores: Floats, k: int) -> Keys:
    """The places of the k highest scores above −∞, and of any that rounding could put among them."""
    lanes = max(min(_LANES, len(scores) // 16), 8 * k)
    # The k-th highest of the lanes' maxima cannot exceed the row's, and finding it sorts far less.
    peaks = scores
    if len(scores) >= 4 * lanes:
        peaks = scores[: len(scores) // lanes * lanes].reshape(-1, lanes).max(axis=0)
    if len(peaks) > k:
        highest = np.partition(peaks, -k)[-k:]
        if (bar := float(highest[0])) > -np.inf:
            return (scores >= bar - _ROUNDING * max(abs(bar), abs(float(highest.max())))).nonzero()[0]
    return (scores > -np.inf).nonzero()[0]


def best(keys: Keys, scores: Floats, k: int) -> tuple[Keys, Floats]:
    """The k highest, in order. Of equal scores, the one that stands first in `keys` wins."""
    if len(scores) > _FEW and scores.dtype == np.float32:
        # A score's bits and its place make one integer, and integers sort ten times as fast.
        bits = (0 - scores).view(np.int32)
        packed = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(scores))
        order = np.sort(packed)[:k] & 0xFFFFFFFF
    else:
        order = (-scores).argsort(kind="stable")[:k]
    return keys[order], scores[order]
