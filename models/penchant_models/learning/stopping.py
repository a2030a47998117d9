"""Decides how long to learn, from rows that are held back."""

import math
from collections.abc import Callable
from typing import Protocol

from penchant_models.run import Run, TrainingError

_LEAST_PATIENCE, _MOST_PATIENCE = 4, 12
_STEADY_ROWS = 20_000  # held rows, below which their error is noisy and is given longer
_LEAST_GAIN = 5e-4  # as a share of the error
_COOLING = (0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
_UNHURRIED = 5  # epochs
_RUNAWAY = 10  # times the error before any learning


class Learner(Protocol):
    held: int

    def epoch(self, pace: float, *, everything: bool) -> None:
        """One pass at this share of the learning rate, without the held rows unless `everything`."""

    def error(self) -> float:
        """On the held rows."""

    def checkpoint(self) -> Callable[[], object]:
        """Gives a function that brings back the present state."""


def learn(learner: Learner, most_epochs: int, run: Run) -> None:
    """Learns until the held rows stop gaining, goes back to the best, and ends on all rows, slowing down."""
    limit = _RUNAWAY * max(1.0, learner.error())

    def checked_epoch(pace: float, *, everything: bool) -> float:
        learner.epoch(pace, everything=everything)
        if not (error := learner.error()) < limit:
            raise TrainingError.diverged()
        return error

    cooling = _COOLING[: (most_epochs + 1) // 2]
    patience = min(_MOST_PATIENCE, _LEAST_PATIENCE * math.sqrt(max(1, _STEADY_ROWS / max(1, learner.held))))
    best, best_epoch, restore = math.inf, _UNHURRIED, learner.checkpoint()
    curve = run.curves[run.learning] = []
    for done in range(1, most_epochs - len(cooling) + 1):
        curve.append(error := checked_epoch(1.0, everything=False))
        if error < best * (1 - _LEAST_GAIN):
            best, best_epoch, restore = error, done, learner.checkpoint()
        run.report(0.8 * done / (done + 10))
        if done - best_epoch >= patience:
            restore()
            break
    # A model that was best after an epoch or two would only overfit in a long ending.
    brevity = min(1.0, best_epoch / _UNHURRIED)
    for done, pace in enumerate(cooling, 1):
        checked_epoch(pace * brevity, everything=True)
        run.report(0.8 + 0.2 * done / len(cooling))
