"""Records the lists that scenarios serve."""

import asyncio
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from penchant.errors import Unavailable
from penchant.serving.batcher import Batcher
from penchant.store import seats
from penchant.store.database import Database
from penchant.store.seats import Place, Seat

_MOST_WAIT_SECONDS = 0.5
_MOST_TOGETHER = 1_000
_MOST_UNWRITTEN = 200_000  # users


class Ledger:
    """A user's first list waits for their seat to be stored, so that a login straight after keeps it.

    Later lists are counted in memory until `flush`.
    """

    def __init__(self, db: Database) -> None:
        self._db, self._lock = db, threading.Lock()
        self._seating = Batcher[Seat, None](self._seat, lambda _: 1, _MOST_TOGETHER)
        self._lists = Counter[Place]()

    async def note(self, seat: Seat, *, first: bool) -> None:
        if first:
            # If it fails, the user's next list tries again.
            with suppress(Unavailable):
                await asyncio.wait([self._seating.submit(seat)], timeout=_MOST_WAIT_SECONDS)
        elif len(self._lists) < _MOST_UNWRITTEN:
            with self._lock:
                self._lists[seat.user, seat.run] += 1

    def flush(self) -> None:
        with self._lock:
            lists, self._lists = self._lists, Counter()
        if lists:
            with suppress(Unavailable):
                seats.record(self._db, lists=lists)

    def close(self) -> None:
        self._seating.close()

    def _seat(self, new: Sequence[Seat]) -> list[None]:
        with suppress(Unavailable):
            seats.record(self._db, new)
        return [None] * len(new)
