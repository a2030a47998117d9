"""A user's latest clicks, weighed in the ways that members share."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.clicks import VISIT_GAP, click_rows
from penchant_models.data import Events, Floats, Keys

LAST, SHORT, LONG = range(3)  # the columns of `weights`
SHORT_CLICKS = 12
_MOST_CLICKS = 200
_STEP_FADING, _VISIT_FADING = 0.75, 0.5


class Recent(NamedTuple):
    """Newest first. The weights are those of the last click alone, of the last few, and of the last 200."""

    items: Keys
    times: Floats
    visits: Keys  # how many visits ago
    weights: Floats  # each column adds up to one

    @classmethod
    def of(cls, history: Events) -> Self:
        rows = click_rows(history)[::-1]
        times, visits = history.time[rows], np.zeros(len(rows), int)
        visits[1:] = np.cumsum(times[:-1] - times[1:] > VISIT_GAP)
        gains = np.log2(1 + history.strength[rows[:_MOST_CLICKS]])
        steps, weights = np.arange(len(gains)), np.zeros((len(gains), 3), np.float32)
        weights[:1, LAST] = 1
        weights[:SHORT_CLICKS, SHORT] = (gains * _STEP_FADING**steps * _VISIT_FADING ** visits[: len(gains)])[
            :SHORT_CLICKS
        ]
        weights[:, LONG] = gains / (1 + steps) ** 0.25
        weights /= weights.sum(axis=0) + 1e-12
        return cls(history.item[rows].astype(np.int32), times, visits, weights)
