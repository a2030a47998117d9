"""What an API process runs: the engine, the threads that tend it, and batchers for reads and events."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import cast

from penchant.access import Token
from penchant.deployment import Deployment
from penchant.records.answers import AnyAnswer, ListAnswer, PairScore, ScoreAnswer
from penchant.records.data import Event, EventReceipt
from penchant.records.requests import Request, ScoreRequest, WhyRequest
from penchant.serving import intake
from penchant.serving.batcher import Batcher
from penchant.serving.calls import Call
from penchant.serving.engine import Engine
from penchant.serving.intake import Posting
from penchant.serving.ledger import Ledger
from penchant.serving.monitor import Monitor
from penchant.serving.vitals import Probe, Vitals
from penchant.serving.watch import Watch
from penchant.store.events import NewEvent

_TEND_SECONDS, _FLUSH_SECONDS = 0.25, 1.0
_MOST_READS_TOGETHER, _USERS_A_TURN = 256, 64
_MOST_EVENTS_TOGETHER = 20_000

log = logging.getLogger(__name__)


class Service:
    """Make it inside the event loop that will call it."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.monitor, self._ledger = (
            deployment,
            Monitor(deployment.db),
            Ledger(deployment.db),
        )
        self.engine = Engine(deployment, self.monitor.note_cache)
        self._probe, self._watch = Probe(deployment), Watch(deployment.db)
        self._reads = Batcher[Call, AnyAnswer](self.engine.answer, _size, _MOST_READS_TOGETHER)
        self._writes = Batcher[Posting, EventReceipt](
            partial(intake.store, deployment.db, self.monitor.note_events),
            lambda posting: len(posting.events),
            _MOST_EVENTS_TOGETHER,
        )
        self._closed = threading.Event()
        chores = [(self.engine.tend, _TEND_SECONDS), (self.flush, _FLUSH_SECONDS)]
        for chore in chores + [(self._watch.look, _TEND_SECONDS)] * deployment.db.is_postgres:
            threading.Thread(target=self._repeat, args=chore, name=chore[0].__name__, daemon=True).start()

    async def answer(self, request: Request, token: Token | None = None) -> AnyAnswer:
        """A list counts as served. `engine.answer` gives one that does not."""
        if isinstance(request, ScoreRequest):
            return await self._scores(request, token)
        began = time.perf_counter()
        answer = await self._reads.submit(call := Call(request, token))
        if not isinstance(request, WhyRequest):
            if call.seat:
                await self._ledger.note(call.seat, first=call.is_first)
            self.monitor.note_list(cast(ListAnswer, answer), time.perf_counter() - began)
        return answer

    async def _scores(self, request: ScoreRequest, token: Token | None) -> ScoreAnswer:
        """A few users at a time, so that lists get their turns in between."""
        places = defaultdict[str | None, list[int]](list)
        for n, pair in enumerate(request.pairs):
            places[pair.user].append(n)
        groups, scores, parts = list(places.values()), dict[int, PairScore](), list[ScoreAnswer]()
        for start in range(0, len(groups) or 1, _USERS_A_TURN):
            rows = list(chain.from_iterable(groups[start : start + _USERS_A_TURN]))
            some = request.model_copy(update={"pairs": [request.pairs[n] for n in rows]})
            parts.append(cast(ScoreAnswer, await self._reads.submit(Call(some, token))))
            if parts[-1]["version"] != parts[0]["version"]:
                return await self._scores(request, token)
            scores |= zip(rows, parts[-1]["scores"], strict=True)
        whole = next((part for part in parts if "degraded" in part), parts[0])
        return {**whole, "scores": [scores[n] for n in range(len(scores))]}

    def vitals(self) -> Vitals:
        found = self._probe.vitals()
        return found if self.engine.database_answers else Vitals(found.redis)

    def flush(self) -> None:
        """Writes the counts that are kept in memory meanwhile."""
        if self.engine.database_answers:
            self._ledger.flush()
            self.monitor.flush()

    def record(self, batch: Sequence[Event], token: Token | None = None) -> asyncio.Future[EventReceipt]:
        """Resolves once the events are committed. Calls that come together share a commit."""
        return self._writes.submit(Posting([NewEvent.of(event) for event in batch], token))

    def close(self) -> None:
        self._closed.set()
        self.flush()
        for part in (self._reads, self._writes, self.engine, self._ledger, self._probe, self._watch):
            part.close()

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._closed.wait(seconds):
            try:
                chore()
            except Exception:
                log.exception("Background work failed.")


def _size(call: Call) -> int:
    return len(call.given.pairs) if isinstance(call.given, ScoreRequest) else 1
