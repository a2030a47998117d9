"""Live counts of liking for each item, decayed at several half-lives."""

from dataclasses import replace

import numpy as np

from penchant_models.data import Column, Events, Flags, Floats

HOUR = 3_600.0
HALF_LIVES = np.array([0.25 * HOUR, HOUR, 6 * HOUR, 24 * HOUR, 7 * 24 * HOUR, 30 * 24 * HOUR, np.inf])
DEFAULT_EVIDENCE = 1_000.0
_MOST_DOUBLINGS = 500  # well within the range of a float64
_EVIDENCES = (DEFAULT_EVIDENCE, 3_000.0, 10_000.0, 300.0, 100.0, 30.0)
_REPLAYED_EVENTS, _REPLAY_STEPS, _REPLAY_LEAD = 10_000, 200, 100_000


class Trend:
    """Takes 56 bytes an item. The order in which events are added makes no difference.

    Counts are held as of one `origin` time, so an event touches only its own item's row.
    """

    def __init__(self) -> None:
        self._counts = Column(np.zeros((0, len(HALF_LIVES))))
        self._totals = np.zeros(len(HALF_LIVES))
        self._origin = self._newest = -1e12

    def grow(self, size: int) -> None:
        self._counts.grow(size)

    def add(self, events: Events) -> None:
        events = events[_counted(events)]
        if not len(events):
            return
        self.grow(int(events.item.max()) + 1)
        self._newest = max(self._newest, float(events.time.max()))
        if self._newest - self._origin > _MOST_DOUBLINGS * HALF_LIVES[0]:
            decay = self._decay(self._newest)
            self._counts.rows *= decay
            self._totals *= decay
            self._origin = self._newest
        liking, since = np.log2(1 + events.strength.astype(float)), events.time - self._origin
        for column, half_life in enumerate(HALF_LIVES):
            gains = liking * np.exp2(since / half_life)
            np.add.at(self._counts.rows[:, column], events.item, gains)
            self._totals[column] += gains.sum()

    def mix(self, at: float, evidence: float = DEFAULT_EVIDENCE) -> Floats:
        """The weight of each half-life in an item's expected share of the next events.

        Each half-life's shares are smoothed towards the next slower one's, which weighs as much as
        `evidence` events. A busy site so follows the last minutes, and a quiet one the last weeks.
        """
        decay = self._decay(max(at, self._newest))
        mass = self._totals * decay + evidence
        mass[-1] = self._totals[-1] or 1.0
        left = np.cumprod(np.append(1.0, evidence / mass[:-1]))
        weights: Floats = left * decay / mass
        return weights

    @property
    def counts(self) -> Floats:
        """One row an item, to be multiplied by a `mix`."""
        return self._counts.rows

    def _decay(self, until: float) -> Floats:
        decay: Floats = np.exp2((self._origin - until) / HALF_LIVES)
        return decay


def _counted(events: Events) -> Flags:
    """A time before 1970 stands for an unknown one."""
    return (events.strength > 0) & (events.time >= 0)


def best_evidence(events: Events) -> float:
    """The `evidence` whose top tens would have held most of the newest events, just before they came."""
    events = events[_counted(events).nonzero()[0][-_REPLAY_LEAD:]]
    step = min(_REPLAYED_EVENTS, len(events) // 5) // _REPLAY_STEPS
    if not step:
        return DEFAULT_EVIDENCE
    items, dense = np.unique(events.item, return_inverse=True)
    events, first = replace(events, item=dense), len(events) - step * _REPLAY_STEPS
    trend, hits = Trend(), np.zeros(len(_EVIDENCES))
    trend.grow(max(10, len(items)))
    trend.add(events[:first])
    for start in range(first, len(events), step):
        coming = events[start : start + step]
        shares = np.array([trend.mix(coming.time[0], evidence) for evidence in _EVIDENCES]) @ trend.counts.T
        hits += (shares[:, coming.item] >= np.partition(shares, -10)[:, -10, None]).sum(axis=1)
        trend.add(coming)
    return _EVIDENCES[int(hits.argmax())]
