"""Decides how long to learn, from rows that are held back."""

import math
from typing import Protocol

from penchant_models.model import Run, TrainingError

_PATIENCE = 4
_LEAST_GAIN = 5e-4  # as a share of the error
_COOLING = (0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
_RUNAWAY = 10  # times the error before any learning


class Learner(Protocol):
    def epoch(self, pace: float, *, everything: bool) -> None:
        """One pass at this share of the learning rate, without the held rows unless `everything`."""

    def error(self) -> float:
        """On the held rows."""


def learn(learner: Learner, most_epochs: int, run: Run) -> None:
    """Learns until the held rows stop gaining, and then from all rows at a falling pace."""
    limit = _RUNAWAY * max(1.0, learner.error())

    def checked_epoch(pace: float, *, everything: bool) -> float:
        learner.epoch(pace, everything=everything)
        if not (error := learner.error()) < limit:
            raise TrainingError.diverged()
        return error

    cooling = _COOLING[: (most_epochs + 1) // 2]
    best, stale = math.inf, 0
    for done in range(1, most_epochs - len(cooling) + 1):
        error = checked_epoch(1.0, everything=False)
        best, stale = (error, 0) if error < best * (1 - _LEAST_GAIN) else (best, stale + 1)
        run.report(0.8 * done / (done + 10))
        if stale == _PATIENCE:
            break
    for done, pace in enumerate(cooling, 1):
        checked_epoch(pace, everything=True)
        run.report(0.8 + 0.2 * done / len(cooling))
