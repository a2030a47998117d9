"""A user's latest clicks, weighed in the ways that members share."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.clicks import VISIT_GAP, click_rows
from penchant_models.compiled import serving_kernel
from penchant_models.data import Array, Arrays, Events, Floats, Keys
from penchant_models.tallies import add_up

LAST, SHORT, LONG = range(3)  # the columns of `weights`
SHORT_CLICKS = 12
_MOST_CLICKS = 200
_STEP_FADING, _VISIT_FADING = 0.75, 0.5


class Recent(NamedTuple):
    """Newest first. The weights are those of the last click alone, of the last few, and of the last 200."""

    clicks: Keys
    ages: Floats  # seconds before the newest
    newest: Floats  # its time
    visits: Keys  # how many visits ago
    items: Keys  # the clicks that have weights
    weights: Floats  # each column adds up to one

    @staticmethod
    def brief(history: Events) -> dict[str, Array]:
        """What is cached of it: at most 10 bytes a click."""
        rows = click_rows(history)[::-1]
        times, gains = history.time[rows], np.log2(1 + history.strength[rows[:_MOST_CLICKS]])
        found = {"clicks": history.item[rows].astype(np.int32), "newest": times[:1]}
        found["ages"] = (times[:1] - times).astype(np.float32)
        return found | ({"gains": gains.astype(np.float32)} if (gains != gains[:1]).any() else {})

    @classmethod
    def of(cls, brief: Arrays) -> Self:
        visits, weights = _weigh(brief["ages"], brief.get("gains", _EVEN))
        clicks = brief["clicks"]
        return cls(clicks, brief["ages"], brief["newest"], visits, clicks[:_MOST_CLICKS], weights)


_EVEN = np.ones(_MOST_CLICKS, np.float32)


@serving_kernel("f1 f1")
def _weigh(ages: Floats, gains: Floats) -> tuple[Keys, Floats]:
    visits, weights = np.zeros(len(ages), np.int32), np.zeros((min(len(ages), _MOST_CLICKS), 3), np.float32)
    for step in range(1, len(ages)):
        visits[step] = visits[step - 1] + (ages[step] - ages[step - 1] > VISIT_GAP)
    short = long = 1e-12
    for step in range(len(weights)):
        weights[step, LAST] = step == 0
        if step < SHORT_CLICKS:
            weights[step, SHORT] = gains[step] * _STEP_FADING**step * _VISIT_FADING ** visits[step]
        weights[step, LONG] = gains[step] / np.sqrt(np.sqrt(1 + step))
        short, long = short + weights[step, SHORT], long + weights[step, LONG]
    for step in range(len(weights)):
        weights[step, SHORT] /= short
        weights[step, LONG] /= long
    return visits, weights


@serving_kernel("i1 i1")
def revisits(clicks: Keys, visits: Keys) -> tuple[Keys, Floats, Keys]:
    """A tally of each item's clicks, the steps since its last, whether that was in this visit, and how
    closely it followed the user's latest three items before.
    """
    values = np.zeros((len(clicks), 4), np.float32)
    for back in range(min(3, len(clicks))):
        before = 0
        for step in range(back + 1, len(clicks)):
            before += clicks[step] == clicks[back]
        for step in range(back + 1, len(clicks)):
            if clicks[step] == clicks[back]:
                for later in range(max(back + 1, step - 4), step):
                    values[later, 3] += 10 * 0.5**back / (step - later) / before
    for step in range(len(clicks)):
        values[step, 0] = 1
    keys, sums, table = add_up(clicks, values)
    row = 0
    for step, item in enumerate(clicks):
        if row < len(keys) and keys[row] == item:  # its keys are in order of first sight
            sums[row, 1], sums[row, 2] = step, visits[step] == 0
            row += 1
    return keys, sums, table
