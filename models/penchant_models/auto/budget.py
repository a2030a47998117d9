"""Shares out a training's time."""

import numpy as np

from penchant_models.auto.params import AutoParams
from penchant_models.data import Kind, Snapshot
from penchant_models.run import Run

# What things cost on two cores, in seconds. Sizes follow from these, so a seed repeats unless time runs out.
_QUESTION, _QUESTION_AND_ITEM = 3.5e-3, 4e-8
_NETWORK_CLICK, _NETWORK_CLICK_AND_ID = 1.9e-4, 1.2e-9
_INVERSION = 2e-11  # for each cube of an item
_RATING_SWEEP = 4e-7
_MOST_COSTLY_ITEMS = 150_000  # beyond which a question costs little more
_MOST_QUESTIONS, _MOST_EASE_ITEMS = 24_000, 10_000
_LEAST_NETWORK_CLICKS = 20_000
_LEAST_SWEEPS, _MOST_SWEEPS = 40, 160


class Budget:
    """The replay and the ratings have about a third, the network nearly half, and other members the rest."""

    def __init__(self, data: Snapshot, params: AutoParams, run: Run) -> None:
        self.seconds = params.seconds or min(20 + len(data.events) / 2_500, 1_500)
        self._data, self._clock, self._began = data, run.clock, run.clock()

    @property
    def spent(self) -> float:
        """As a share."""
        return (self._clock() - self._began) / self.seconds

    @property
    def questions(self) -> int:
        share = 0.2 if (self._data.events.kind == Kind.RATING).any() else 0.35
        each = _QUESTION + _QUESTION_AND_ITEM * min(len(self._data.items), _MOST_COSTLY_ITEMS)
        return int(min(_MOST_QUESTIONS, share * self.seconds / each))

    @property
    def ease_items(self) -> int:
        return int(min(_MOST_EASE_ITEMS, (0.03 * self.seconds / _INVERSION) ** (1 / 3)))

    def network_clicks(self, clicks: int, *, resumed: bool) -> int:
        """How many of the newest clicks the network can learn from; none if too few to be of use.

        One that is `resumed` has a place in the blend, and always gets some.
        """
        seconds = (0.45 if resumed else min(0.45, 0.6 - self.spent)) * self.seconds
        sizes = np.geomspace(1, max(1, clicks), 200).round()
        ids = np.minimum(len(self._data.items), sizes / 3) + len(self._data.users) * sizes / max(1, clicks)
        fitting = int(sizes[sizes * (_NETWORK_CLICK + _NETWORK_CLICK_AND_ID * ids) <= seconds].max(initial=0))
        if resumed:
            return max(fitting, min(clicks, _LEAST_NETWORK_CLICKS))
        return fitting if fitting >= _LEAST_NETWORK_CLICKS else 0

    def sweeps(self, ratings: int) -> int:
        """Those of `bayesian`; none if `mf` would do better in the time."""
        sweeps = int(0.15 * self.seconds / (_RATING_SWEEP * ratings))
        return min(sweeps, _MOST_SWEEPS) if sweeps >= _LEAST_SWEEPS else 0
