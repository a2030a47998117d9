"""What events say about liking, read the same way in training and in serving."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Array, Events, Flags, Floats, Keys, Kind, in_order

DEFAULT_WEIGHTS = {"view": 0.5, "click": 1.0, "like": 2.0, "cart": 3.0, "purchase": 5.0, "rating": 1.0}
NOTHING_LIKED = "No event shows that a user liked an item. Send clicks, purchases or good ratings first."
_FIXED_WEIGHTS = {"dislike": -1.0, "impression": 0.0}
_KINDS = {kind.name.lower(): kind for kind in Kind}
_LOW_SHARE = 3 / 8  # ratings in this lowest part of the scale show no liking: 1 and 2 of five stars
_STRAY_SHARE = 0.001  # so few ratings at either end do not stretch the scale


def usual_range(ratings: Floats) -> tuple[float, float]:
    """The lowest and highest rating, but for a few strays."""
    strays = int(len(ratings) * _STRAY_SHARE)
    low, high = np.partition(ratings, [strays, -1 - strays])[[strays, -1 - strays]].tolist()
    return low, high


class Log(NamedTuple):
    """Events as they are stored, before they are weighed. `type` indexes `types`."""

    user: Keys
    item: Keys
    time: Floats
    type: Keys
    value: Floats
    types: Sequence[str]
    shown_in: Array | None = None  # as in `Events`; only training reads it

    def rows(self, rows: slice | Keys | Flags) -> "Log":
        columns = (self.user[rows], self.item[rows], self.time[rows], self.type[rows], self.value[rows])
        return Log(*columns, self.types, None if self.shown_in is None else self.shown_in[rows])

    def of_type(self, name: str) -> Flags:
        return np.array([known == name for known in self.types], bool)[self.type]


@dataclass(frozen=True)
class Signals:
    """The weight of each event type and the rating scale. A trained version keeps the ones it saw."""

    weights: Mapping[str, float] = field(default_factory=lambda: DEFAULT_WEIGHTS)
    low: float = 1.0
    high: float = 1.0

    @classmethod
    def of(cls, log: Log, weights: Mapping[str, float]) -> Self:
        """Takes the scale from the log's ratings. It starts at 1 or below, so 4s among 5s are still good."""
        weights = {**DEFAULT_WEIGHTS, **weights}
        ratings = log.value[log.of_type("rating")]
        if not len(ratings):
            return cls(weights)
        low, high = usual_range(ratings)
        return cls(weights, min(low, 1.0), max(high, 1.0))

    def covers(self, log: Log) -> bool:
        """Whether the log's ratings all lie on this scale."""
        ratings = log.value[log.of_type("rating")]
        return bool(((self.low <= ratings) & (ratings <= self.high)).all())

    def weigh(self, log: Log) -> Events:
        weights = {**self.weights, **_FIXED_WEIGHTS}
        kind = np.array([_KINDS.get(name, Kind.OTHER) for name in log.types], np.uint8)[log.type]
        strength = np.array([weights.get(name, weights["click"]) for name in log.types], np.float32)[log.type]
        rated = kind == Kind.RATING
        strength[rated] *= self._liking(log.value[rated])
        counted = ~rated & (strength > 0) & ~np.isnan(log.value)
        strength[counted] *= np.log2(1 + np.maximum(log.value[counted], 0))
        shown_in = np.zeros(len(kind), np.uint32) if log.shown_in is None else log.shown_in
        return Events(log.user, log.item, log.time, kind, log.value, strength, shown_in)

    def _liking(self, ratings: Floats) -> Floats:
        if self.high == self.low:
            return (ratings >= self.high).astype(np.float32)
        place = np.clip((ratings - self.low) / (self.high - self.low), 0, 1)
        liking: Floats = np.maximum(place / _LOW_SHARE - 1, 0)
        return liking


class Pairs(NamedTuple):
    """One row for each user and item, sorted by both. `last` is the row of the pair's newest event."""

    user: Keys
    item: Keys
    value: Floats
    last: Keys

    def where(self, kept: Flags) -> "Pairs":
        return Pairs(self.user[kept], self.item[kept], self.value[kept], self.last[kept])


def _runs(events: Events, rows: Keys) -> tuple[Keys, Keys]:
    """These rows grouped by user and item, oldest first within a pair, and where each pair starts."""
    rows = rows[in_order(events.item[rows])]
    rows = rows[in_order(events.user[rows])]
    user, item, starts = events.user[rows], events.item[rows], np.ones(len(rows), bool)
    starts[1:] = (item[1:] != item[:-1]) | (user[1:] != user[:-1])
    return rows, starts.nonzero()[0]


def latest_ratings(events: Events) -> Pairs:
    rows, starts = _runs(events, np.flatnonzero(events.kind == Kind.RATING))
    last = np.maximum.reduceat(rows, starts)
    return Pairs(events.user[last], events.item[last], events.value[last], last)


def likings(events: Events) -> Pairs:
    """The pairs that show liking, with its strength, which repeats raise by a logarithm.

    Only a pair's latest rating counts. A dislike or a low rating outweighs every click, before or
    after it, until a like, a purchase or a good rating follows.
    """
    rows, starts = _runs(events, np.flatnonzero(events.kind != Kind.IMPRESSION))
    kind, strength = events.kind[rows], events.strength[rows]

    def newest(among: Flags) -> tuple[Flags, Floats]:
        row = np.maximum.reduceat(np.where(among, rows, -1), starts)
        return row >= 0, np.where(row >= 0, events.strength[row], 0)

    rated = kind == Kind.RATING
    total = np.add.reduceat(np.where(rated, 0, np.maximum(strength, 0)), starts)
    if rated.any():
        total = total + newest(rated)[1]
    liked = total > 0
    if (strength <= 0).any():
        judged, verdict = newest(
            rated | (kind == Kind.DISLIKE) | (kind == Kind.LIKE) | (kind == Kind.PURCHASE)
        )
        liked &= ~judged | (verdict > 0)
    last = np.maximum.reduceat(rows, starts)[liked]
    return Pairs(events.user[last], events.item[last], np.log2(1 + total[liked]), last)
