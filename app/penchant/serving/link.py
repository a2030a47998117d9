"""Database reads that never keep a request waiting for long."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from penchant.errors import Unavailable
from penchant.store.database import SILENT, Connection, Database

QUICK_SECONDS = 2.0
SLOW_SECONDS = 30.0

log = logging.getLogger(__name__)


class Link:
    """Reads on a thread of its own, which a caller can walk away from. For one caller at a time.

    While an abandoned read still hangs, later ones fail at once.
    """

    def __init__(self, db: Database, consequence: str) -> None:
        self._db, self._consequence = db, consequence
        self._work: SimpleQueue[tuple[Future[Any], Callable[[Connection], Any]] | None] = SimpleQueue()
        self._last: Future[Any] | None = None
        self.is_up = True
        threading.Thread(target=self._serve, name="link", daemon=True).start()

    @property
    def hangs(self) -> bool:
        return self._last is not None and not self._last.done()

    def read[T](self, query: Callable[[Connection], T], seconds: float = SLOW_SECONDS) -> T:
        if self.hangs:
            raise Unavailable(SILENT)
        self._last = future = Future[T]()
        self._work.put((future, query))
        try:
            result = self._outcome(future, seconds)
        except (TimeoutError, Unavailable) as error:
            if self.is_up:
                log.warning("%s %s", self._consequence, str(error) or SILENT)
            self.is_up = False
            raise Unavailable(str(error) or SILENT) from error
        self.is_up = True
        return result

    def close(self) -> None:
        self._work.put(None)

    def _outcome[T](self, future: Future[T], seconds: float) -> T:
        """A long read is given its time only while Postgres answers others."""
        while seconds > QUICK_SECONDS and not self._db.is_silent:
            with suppress(TimeoutError):
                return future.result(QUICK_SECONDS)
            seconds -= QUICK_SECONDS
        return future.result(QUICK_SECONDS)

    def _serve(self) -> None:
        while (work := self._work.get()) is not None:
            future, query = work
            try:
                future.set_result(self._run(query))
            except Exception as error:
                future.set_exception(error)

    def _run[T](self, query: Callable[[Connection], T]) -> T:
        try:
            with self._db.read(checked=False) as connection:
                return query(connection)
        except Unavailable:
            # The pooled connection may only have been dropped while it was idle.
            with self._db.read(checked=False) as connection:
                return query(connection)
