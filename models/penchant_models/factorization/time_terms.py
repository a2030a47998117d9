"""When ratings were given: the bins of an item's bias, and how far a user has drifted (Koren, 2009)."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Array, Floats, Keys

BINS = 30
DAY = 86_400
_DRIFT_POWER = 0.4
_LEAST_SPAN = 2 * DAY  # a shorter log was most likely stored without its real times


def day_of(times: Floats | float) -> Array:
    return np.floor_divide(times, DAY).astype(np.int32)


class Calendar(NamedTuple):
    first: float
    last: float

    @classmethod
    def of(cls, times: Floats) -> Self | None:
        first, last = float(times.min()), float(times.max())
        return cls(first, last) if last - first >= _LEAST_SPAN else None

    def bin(self, times: Floats | float) -> Array:
        """The future uses the last one."""
        share = np.clip((times - self.first) / (self.last - self.first), 0, 1)
        bins: Array = np.minimum(share * BINS, BINS - 1).astype(np.int32)
        return bins

    def deviation(self, times: Floats | float, spans: Floats) -> Array:
        """Between −1 and 1. `spans` has a user's first, mean and last time. Drift stops at the ends."""
        first, mean, last = spans.T
        share = (np.clip(times, first, last) - mean) / (self.last - self.first)
        deviation: Array = (np.sign(share) * np.abs(share) ** _DRIFT_POWER).astype(np.float32)
        return deviation


def spans_of(user: Keys, times: Floats) -> Floats:
    """For rows sorted by user, with no user left out."""
    counts = np.bincount(user)
    starts = np.cumsum(counts) - counts
    first, last = np.minimum.reduceat(times, starts), np.maximum.reduceat(times, starts)
    return np.column_stack([first, first + np.bincount(user, times - first[user]) / counts, last])
