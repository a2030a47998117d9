"""Figures that can take long on a large deployment, worked out without holding up a page."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from cachetools import LRUCache

from penchant.scalars import now

_WAIT_SECONDS = 0.12
_REST = 10  # times as long as slow work took, before it is done again
_LEAST_REST_SECONDS = 3
_MOST_KEPT = 200


class Latest[T](NamedTuple):
    value: T | None  # None until the first is ready
    as_of: datetime | None
    is_pending: bool


@dataclass
class _Task:
    work: Future[Any] | None = None
    value: Any = None
    as_of: datetime | None = None
    due: float = 0


class Background:
    def __init__(self) -> None:
        self._tasks, self._lock = LRUCache[Hashable, _Task](_MOST_KEPT), threading.Lock()

    def latest[T](self, name: Hashable, work: Callable[[], T], *, keep: bool = True) -> Latest[T]:
        """A fresh result if it comes within a moment, and else the one before if that is to be kept."""
        with self._lock:
            task = self._tasks.setdefault(name, _Task())
            if is_new := task.work is None or (task.work.done() and time.monotonic() >= task.due):
                task.work, task.value = Future(), task.value if keep else None
                threading.Thread(
                    target=_run, args=(task, task.work, work, keep), name="figures", daemon=True
                ).start()
            future = task.work
        assert future
        if is_done := bool(wait([future], _WAIT_SECONDS * is_new).done):
            future.result()
        return Latest(task.value, task.as_of, not is_done)


def _run(task: _Task, future: Future[None], work: Callable[[], object], keep: bool) -> None:
    began, as_of = time.monotonic(), now()
    try:
        task.value, task.as_of = work(), as_of
    except Exception as error:
        task.due = time.monotonic() + _LEAST_REST_SECONDS
        future.set_exception(error)
    else:
        took = time.monotonic() - began
        task.due = (
            0 if took < _WAIT_SECONDS else time.monotonic() + max(_LEAST_REST_SECONDS, keep * _REST * took)
        )
        future.set_result(None)
