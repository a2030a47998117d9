"""Live counts of liking for each item, decayed at several half-lives."""

from dataclasses import replace

import numpy as np

from penchant_models.data import Column, Events, Flags, Floats, Keys, Kind
from penchant_models.trail import Trail

HOUR = 3_600.0
HALF_LIVES = np.array([0.25 * HOUR, HOUR, 6 * HOUR, 24 * HOUR, 7 * 24 * HOUR, 30 * 24 * HOUR, np.inf])
DEFAULT_EVIDENCE = 1_000.0
_MOST_DOUBLINGS = 500  # well within the range of a float64
_AT_ONCE = 50_000
_LEADERS = 200  # at each half-life
_EVIDENCES = (DEFAULT_EVIDENCE, 3_000.0, 10_000.0, 300.0, 100.0, 30.0)
_REPLAYED_EVENTS, _REPLAY_STEPS, _REPLAY_LEAD = 10_000, 200, 100_000


class Trend:
    """Takes 56 bytes an item, and as much again with impressions. Events may be added in any order.

    Counts are held as of one `origin` time, so an event touches only its own item's row.
    """

    def __init__(self) -> None:
        self._counts = Column(np.zeros((0, len(HALF_LIVES))))
        self._shown = Column(np.zeros((0, len(HALF_LIVES))))
        self._totals = np.zeros(len(HALF_LIVES))
        self.trail = Trail()
        self.edition = 0  # rises whenever the counts change
        self._origin = self._newest = -1e12
        self._leaders: Keys | None = None
        self._bars = np.zeros(len(HALF_LIVES))

    def grow(self, size: int) -> None:
        self._counts.grow(size)

    def add(self, events: Events) -> None:
        if len(clicks := events[_counted(events)]):
            gained = self._count(self._counts, clicks, np.log2(1 + clicks.strength.astype(float)))
            self._totals += gained
            self.trail.add(clicks)
            if self._leaders is not None:
                risen = (self.counts[clicks.item] > self._bars).any(axis=1)
                self._leaders = np.union1d(self._leaders, clicks.item[risen])
        if (shown := events.kind == Kind.IMPRESSION).any():
            self._count(self._shown, events[shown], np.ones(shown.sum()))

    def _count(self, counts: Column, events: Events, weights: Floats) -> Floats:
        counts.grow(int(events.item.max()) + 1)
        self.edition += 1
        self._newest = max(self._newest, float(events.time.max()))
        if self._newest - self._origin > _MOST_DOUBLINGS * HALF_LIVES[0]:
            decay = self._decay(self._newest)
            for held in (self._counts.rows, self._shown.rows, self._totals, self._bars):
                held *= decay
            self._origin = self._newest
        total = np.zeros(len(HALF_LIVES))
        for start in range(0, len(events), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            gains = weights[part, None] * np.exp2((events.time[part, None] - self._origin) / HALF_LIVES)
            cells = events.item[part, None] * len(HALF_LIVES) + np.arange(len(HALF_LIVES))
            np.add.at(counts.rows.ravel(), cells.ravel(), gains.ravel())
            total += gains.sum(axis=0)
        return total

    def mix(self, at: float, evidence: float | Floats = DEFAULT_EVIDENCE) -> Floats:
        """The weight of each half-life in an item's expected share of the next events, for each `evidence`.

        Each half-life's shares are smoothed towards the next slower one's, which weighs as much as
        `evidence` events. A busy site so follows the last minutes, and a quiet one the last weeks.
        """
        decay = self._decay(max(at, self._newest))
        evidence = np.asarray(evidence)[..., None]
        mass = self._totals * decay + evidence
        mass[..., -1] = self._totals[-1] or 1.0
        weights: Floats = decay / mass
        weights[..., 1:] *= np.cumprod(evidence / mass[..., :-1], axis=-1)
        return weights

    @property
    def counts(self) -> Floats:
        """One row an item, to be multiplied by a `mix`."""
        return self._counts.rows

    def leaders(self) -> tuple[Keys, Floats]:
        """The sorted items that lead at any half-life, and a row of counts that no other item exceeds."""
        if self._leaders is None:
            self._leaders = np.flatnonzero(self.counts[:, -1]).astype(np.int32)
        if len(self._leaders) > (len(HALF_LIVES) + 1) * _LEADERS:
            counts = self.counts[self._leaders].T
            self._bars = np.maximum(self._bars, [np.partition(row, -_LEADERS)[-_LEADERS] for row in counts])
            self._leaders = self._leaders[(self._bars < counts.T).any(axis=1)]
        return self._leaders, self._bars

    def exposure(self, items: Keys, at: float) -> tuple[Floats, Floats] | None:
        """These items' decayed counts of liking and of impressions; None if nothing was ever shown."""
        if not len(self._shown.rows):
            return None
        self._shown.grow(len(self.counts))
        decay = self._decay(max(at, self._newest))
        return self.counts[items] * decay, self._shown.rows[items] * decay

    def seen(self, items: Keys) -> Floats:
        """How often these items were ever chosen or shown."""
        seen: Floats = self.counts[items, -1]
        if len(self._shown.rows):
            self._shown.grow(len(self.counts))
            seen += self._shown.rows[items, -1]
        return seen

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
        shares = trend.mix(coming.time[0], np.array(_EVIDENCES)) @ trend.counts.T
        hits += (shares[:, coming.item] >= np.partition(shares, -10)[:, -10, None]).sum(axis=1)
        trend.add(coming)
    return _EVIDENCES[int(hits.argmax())]
