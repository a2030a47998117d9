"""Lets concurrent requests share one round of work."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue

from penchant.errors import Overloaded, Problem

_MOST_WAITING = 4_096
_BEHIND_SECONDS, _STALLED_SECONDS = 1.0, 10.0


class Batcher[In, Out]:
    """Hands whatever has gathered to `work`, on one thread. A lone request waits for no timer.

    `work` gives one outcome for each input, and an outcome that is an exception is raised to its caller.
    A batch takes in no more once its inputs' sizes add up to `most`.

    New requests are refused once the queue has not moved for long, and much sooner while it never gets short.
    """

    def __init__(
        self, work: Callable[[Sequence[In]], Sequence[Out | Exception]], size: Callable[[In], int], most: int
    ) -> None:
        self._work, self._size, self._most = work, size, most
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[In, asyncio.Future[Out]]] = []
        self._batches: SimpleQueue[Sequence[tuple[In, asyncio.Future[Out]]] | None] = SimpleQueue()
        self._arrivals: list[float] = []
        self._busy, self._patience = False, _STALLED_SECONDS
        threading.Thread(target=self._serve, name="batcher", daemon=True).start()

    def submit(self, request: In) -> asyncio.Future[Out]:
        now = time.monotonic()
        if self._waiting and (
            len(self._waiting) >= _MOST_WAITING or now - self._arrivals[0] > self._patience
        ):
            raise Overloaded
        self._arrivals.append(now)
        future: asyncio.Future[Out] = self._loop.create_future()
        self._waiting.append((request, future))
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._dispatch)
        return future

    def close(self) -> None:
        self._batches.put(None)

    def _dispatch(self) -> None:
        count = total = 0
        while count < len(self._waiting) and total < self._most:
            total += self._size(self._waiting[count][0])
            count += 1
        self._busy = count > 0
        if count:
            is_behind = time.monotonic() - self._arrivals[0] > _BEHIND_SECONDS
            self._patience = _BEHIND_SECONDS if is_behind else _STALLED_SECONDS
            self._batches.put(self._waiting[:count])
            del self._waiting[:count], self._arrivals[:count]

    def _serve(self) -> None:
        while (batch := self._batches.get()) is not None:
            outcomes = self._outcomes([request for request, _ in batch])
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._settle, batch, outcomes)

    def _outcomes(self, requests: Sequence[In]) -> Sequence[Out | Exception]:
        try:
            return self._work(requests)
        except Exception as error:
            if isinstance(error, Problem) or len(requests) == 1:
                return [error] * len(requests)
            # One request's surprise must not fail those that happened to come with it.
            return [self._outcomes([request])[0] for request in requests]

    def _settle(
        self, batch: Sequence[tuple[In, asyncio.Future[Out]]], outcomes: Sequence[Out | Exception]
    ) -> None:
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        self._dispatch()
