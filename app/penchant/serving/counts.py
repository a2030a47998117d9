"""This process's trending counts, kept current from the event log."""

import time
from collections.abc import Mapping

import numpy as np

from penchant.store import arrays
from penchant.store.database import Connection
from penchant.store.revisions import Revision
from penchant_models.feedback import Log, Signals
from penchant_models.trend import Trend

MOST_EVENTS = 2_000_000  # the newest ones, which bounds the time that a start takes


class LiveCounts:
    """Adding is exact. After an erasure, or a rating beyond the scale, they have to be counted afresh."""

    def __init__(self, connection: Connection, revision: Revision, weights: Mapping[str, float]) -> None:
        self.trend = Trend()
        self.head, self._erasure = 0, revision.erasure
        log = self.fetch(connection, revision)
        self._signals = Signals.of(log, weights)
        self.add(log, revision)
        self.is_stale = False

    def fetch(self, connection: Connection, revision: Revision) -> Log:
        return arrays.log(connection, max(self.head, revision.head - MOST_EVENTS), revision.head)

    def add(self, log: Log | None, revision: Revision) -> None:
        if revision.erasure != self._erasure:
            self.is_stale = True
        if log is not None:
            # An event dated ahead would count for more than all that really happen until then.
            self.trend.add(self._signals.weigh(log._replace(time=np.minimum(log.time, time.time()))))
            self.head = revision.head
            if not self._signals.covers(log):
                self.is_stale = True
