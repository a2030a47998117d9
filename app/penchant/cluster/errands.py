"""A step of a training as it runs on a node, and what comes back from it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from penchant.cluster.parcels import Parcel
from penchant_models.data import Snapshot
from penchant_models.run import Run

REPORT_SECONDS = 0.25


class Board:
    """An actor beside the job's own process, on which errands note their progress."""

    def __init__(self) -> None:
        self._done: dict[int, float] = {}

    def note(self, number: int, done: float) -> None:
        """An errand that starts again after the loss of its node does not move the job's progress back."""
        self._done[number] = max(done, self.read(number))

    def read(self, number: int) -> float:
        return self._done.get(number, 0.0)


class Outcome[T](NamedTuple):
    result: T
    devices: set[str]
    curves: dict[str, list[float]]


@dataclass(frozen=True)
class Errand[T]:
    work: Callable[[Snapshot, Run], T]
    parcel: Parcel
    run: Run
    board: Any
    number: int


def perform[T](errand: Errand[T], peers: int = 1) -> Outcome[T]:
    noted = -math.inf

    def report(done: float) -> None:
        nonlocal noted
        if time.monotonic() - noted >= REPORT_SECONDS:
            noted = time.monotonic()
            errand.board.note.remote(errand.number, done)

    run = replace(errand.run, report=report, clock=time.monotonic, peers=peers)
    return Outcome(errand.work(errand.parcel.opened(), run), run.devices, run.curves)
