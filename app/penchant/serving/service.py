"""What an API process runs: the engine, the thread that tends it, and batchers for reads and events."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from itertools import islice

from penchant.deployment import Deployment
from penchant.records.answers import ListAnswer, ScoreAnswer, ScoreRequest
from penchant.records.data import Event, EventReceipt
from penchant.serving.answers import Request
from penchant.serving.batcher import Batcher
from penchant.serving.engine import Engine
from penchant.store import events
from penchant.store.events import NewEvent

_TEND_SECONDS = 0.25
_MOST_READS_TOGETHER = 256
_MOST_EVENTS_TOGETHER = 20_000

log = logging.getLogger(__name__)


class Service:
    """Make it inside the event loop that will call it."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.engine = deployment, Engine(deployment)
        self._reads = Batcher[Request, ListAnswer | ScoreAnswer](
            self.engine.answer, _size, _MOST_READS_TOGETHER
        )
        self._writes = Batcher[Sequence[NewEvent], EventReceipt](self._append, len, _MOST_EVENTS_TOGETHER)
        self._closed = threading.Event()
        threading.Thread(target=self._tend, name="tender", daemon=True).start()

    def answer(self, request: Request) -> asyncio.Future[ListAnswer | ScoreAnswer]:
        return self._reads.submit(request)

    def record(self, batch: Sequence[Event]) -> asyncio.Future[EventReceipt]:
        """Resolves once the events are committed. Calls that come together share a commit."""
        return self._writes.submit([NewEvent.of(event) for event in batch])

    def close(self) -> None:
        self._closed.set()
        for part in (self._reads, self._writes, self.engine):
            part.close()

    def _append(self, batches: Sequence[Sequence[NewEvent]]) -> list[EventReceipt]:
        is_new = iter(events.append(self.deployment.db, [event for batch in batches for event in batch]))
        stored = [sum(islice(is_new, len(batch))) for batch in batches]
        return [
            EventReceipt(stored=n, duplicates=len(batch) - n)
            for n, batch in zip(stored, batches, strict=True)
        ]

    def _tend(self) -> None:
        while not self._closed.wait(_TEND_SECONDS):
            try:
                self.engine.tend()
            except Exception:
                log.exception("Catching up with the database failed.")


def _size(request: Request) -> int:
    return len(request.pairs) if isinstance(request, ScoreRequest) else 1
