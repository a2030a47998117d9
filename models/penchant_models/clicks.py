"""Lays a log out as each user's run of clicks, with what was passed over beside each."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Events, Flags, Keys, Kind, dense, in_order
from penchant_models.features import places
from penchant_models.feedback import NOTHING_LIKED, likings
from penchant_models.run import TrainingError

VISIT_GAP = 1_800  # seconds without a click, after which the next one opens a new visit
_RARE_REPEATS = 0.05
_NEWEST_SHARE, _LEAST_NEWEST, _MOST_NEWEST = 0.2, 100, 1_000


def click_rows(events: Events) -> Keys:
    """The events that show a liking that still stands, by user and oldest first.

    Several in a row on one item count once.
    """
    rows = np.flatnonzero(events.strength > 0)
    if ((events.strength <= 0) & (events.kind != Kind.IMPRESSION)).any():
        liked = likings(events)
        pairs = events.user[rows].astype(np.int64) << 32 | events.item[rows]
        rows = rows[places(liked.user.astype(np.int64) << 32 | liked.item, pairs)[1]]
    rows = rows[in_order(events.user[rows])]
    kept = np.ones(len(rows), bool)
    kept[1:] = (np.diff(events.user[rows]) != 0) | (np.diff(events.item[rows]) != 0)
    return rows[kept]


class Clicks(NamedTuple):
    """`user`, `item` and `passed` index `users` and `items`, which hold keys. A turn is a row of the log."""

    users: Keys
    items: Keys
    user: Keys
    item: Keys
    turn: Keys
    debut: Keys  # for each item, the first turn of the moment of its first event
    passed: Keys  # items shown and not clicked, list by list
    passed_from: Keys  # for each click, where its list starts in `passed`
    passed_count: Keys

    @classmethod
    def of(cls, events: Events) -> Self:
        rows = click_rows(events)
        if not len(rows):
            raise TrainingError(NOTHING_LIKED)
        passed, first, count = _passed_over(events, rows)
        users, user = dense(events.user[rows])
        items, item = dense(np.append(events.item[rows], passed))
        debut = np.full(int(events.item.max()) + 1, len(events))
        np.minimum.at(debut, events.item, np.arange(len(events)))
        debut = np.searchsorted(events.time, events.time[debut[items]])
        return cls(users, items, user, item[: len(rows)], rows, debut, item[len(rows) :], first, count)

    def windows(self, length: int) -> tuple[Keys, Keys, Flags]:
        """Cuts each run into stretches, back from its newest click: their starts, their lengths, and
        whether each opens its run. Any other starts with the last click of the one before.
        """
        counts = np.bincount(self.user)
        ends = np.cumsum(counts)
        left = ends[self.user] - np.arange(len(self.user))
        last = np.flatnonzero((left - 1) % length == 0)
        first = (ends - counts)[self.user[last]]
        starts = np.maximum(last - length, first)
        return starts, last + 1 - starts, last - length < first

    def newest_listed(self) -> Flags:
        """Marks the newest of the clicks that came from shown lists, if they are enough to measure on."""
        listed, marked = np.flatnonzero(self.passed_count), np.zeros(len(self.item), bool)
        if (count := min(int(len(listed) * _NEWEST_SHARE), _MOST_NEWEST)) >= _LEAST_NEWEST:
            marked[listed[np.argsort(self.turn[listed])[-count:]]] = True
        return marked

    def first_turns(self) -> tuple[Keys, Keys]:
        """Each pair as user × items + item, in order, and the turn of its first click.

        Where users come back to items, having had one says nothing against it, and none is given.
        """
        pairs, first = np.unique(self.user.astype(np.int64) * len(self.items) + self.item, return_index=True)
        kept = slice(None) if len(pairs) > (1 - _RARE_REPEATS) * len(self.item) else slice(0)
        return pairs[kept], self.turn[first[kept]]


def shown_lists(events: Events) -> Keys:
    """Numbers each event's list. A user's events of one moment, sent without a list's id, are one list."""
    moment = np.cumsum(np.diff(events.time, prepend=-np.inf) != 0)
    name = np.where(events.shown_in != 0, events.shown_in, moment << 1)
    return np.unique(events.user.astype(np.int64) << 32 | name, return_inverse=True)[1]


def _passed_over(events: Events, clicks: Keys) -> tuple[Keys, Keys, Keys]:
    """The items shown in vain, and for each click the start and the number of those in its own list."""
    shown = np.flatnonzero(events.kind == Kind.IMPRESSION)
    if not len(shown):
        return shown, np.zeros(len(clicks), int), np.zeros(len(clicks), int)
    liked = np.flatnonzero(events.strength > 0)
    lists = shown_lists(events)
    entries = lists << 32 | events.item
    passed = np.setdiff1d(entries[shown], entries[liked])
    first, after = (np.searchsorted(passed, (lists[clicks] + n) << 32) for n in (0, 1))
    return passed & 0xFFFFFFFF, first, after - first
