"""A log as it stood at any of its events."""

from dataclasses import replace

import numpy as np

from penchant_models.clicks import shown_lists
from penchant_models.data import Events, Flags, Keys, Kind, Snapshot, User, in_order
from penchant_models.model import PASSED_WINDOW, WINDOW
from penchant_models.shelf import Listing, Shelf

_TICK = 2e-6  # seconds


class Past:
    """Rows are those of `events`."""

    def __init__(self, data: Snapshot) -> None:
        # Events of one moment are set a tick apart, so that "before" holds in a log without times.
        ticks = np.arange(len(data.events)) * _TICK
        self.events = replace(data.events, time=np.maximum.accumulate(data.events.time - ticks) + ticks)
        self._data = data
        self._by_user = in_order(data.events.user)
        self._starts = np.append(0, np.cumsum(np.bincount(data.events.user, minlength=len(data.users))))

    def rows_of(self, user: int) -> Keys:
        return self._by_user[self._starts[user] : self._starts[user + 1]]

    def openings(self, first: int) -> Keys:
        """For each row from this one on, the row that opens the list it was shown in, or else itself."""
        events = self._data.events[first:]
        rows, shown = np.arange(len(events)), np.flatnonzero(events.kind == Kind.IMPRESSION)
        if not len(shown):
            return first + rows
        lists, opening = shown_lists(events), np.full(len(events), len(events))
        np.minimum.at(opening, lists[shown], shown)
        openings: Keys = first + np.minimum(opening[lists], rows)
        return openings

    def user(self, key: int, known: Keys, fresh: Flags) -> tuple[User, Events]:
        """The user as served when these rows of theirs were known, and the whole of their history.

        `fresh` marks the log's events that the model was not trained on.
        """
        shown = self.events.kind[known] == Kind.IMPRESSION
        rows, passed = known[~shown], self.events.item[known[shown][-PASSED_WINDOW:]]
        history = self.events[rows]
        return User(key, history[-WINDOW:], fresh[rows[-WINDOW:]], self._data.users[key], passed), history

    def shelf(self, *, timed: bool, idle: bool = False) -> Shelf:
        """The items that have events, and the `idle` ones too.

        If `timed`, each waits for its publication or its first event.
        """
        items, first = np.unique(self.events.item, return_index=True)
        listings = [Listing(item.key, idle, item.published_at) for item in self._data.items]
        for key, row in zip(items.tolist(), first.tolist(), strict=True):
            published = self._data.items[key].published_at
            if published >= self._data.events.time[row]:
                published = self.events.time[row] + _TICK / 2
            listings[key] = Listing(key, published_at=published if timed else -np.inf)
        shelf = Shelf()
        shelf.put(listings)
        return shelf
