"""The columns that decide whether an item may be shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant_models.data import NO_KEYS, Column, Flags, Floats, Keys, distinct

_NEWEST, _WATCHED = 300, 2_000


class Listing(NamedTuple):
    key: int
    listed: bool = True  # neither hidden nor deleted
    published_at: float = -np.inf
    expires_at: float = np.inf
    category: str | None = None


class Shelf:
    """Takes 21 bytes an item. Neither a change nor the passing of time makes it read them all each time."""

    def __init__(self) -> None:
        self._listed = Column(np.zeros(0, bool))
        self._published = Column(np.zeros(0))
        self._expires = Column(np.zeros(0))
        self._category = Column(np.zeros(0, np.int32))
        self._codes: dict[str | None, int] = {None: 0}
        self._open: Flags = np.zeros(0, bool)
        self._open_from = self._open_until = 0.0
        self._since = self._horizon = 0.0  # between which only the watched items open or close
        self._watched = NO_KEYS
        self._newer: Keys | None = None
        self._newest: Keys | None = None

    def __len__(self) -> int:
        return len(self._listed.rows)

    @property
    def published(self) -> Floats:
        return self._published.rows

    @property
    def expires(self) -> Floats:
        return self._expires.rows

    @property
    def listed(self) -> Flags:
        return self._listed.rows

    @property
    def categories(self) -> Keys:
        """A number for each item's category, which is 0 if it has none."""
        return self._category.rows

    def put(self, listings: Sequence[Listing]) -> None:
        if not listings:
            return
        keys, listed, published, expires, categories = (
            list(column) for column in zip(*listings, strict=True)
        )
        codes = [self._codes.setdefault(category, len(self._codes)) for category in categories]
        columns = (self._listed, self._published, self._expires, self._category)
        for column, values in zip(columns, (listed, published, expires, codes), strict=True):
            column.grow(max(keys) + 1)
            column.rows[keys] = values
        self._open_until = self._open_from
        self._watched = np.append(self._watched, keys)
        if len(self._watched) > 2 * _WATCHED:
            self._watched, self._horizon = NO_KEYS, self._since

    def open_at(self, at: float) -> Flags:
        """Which items are listed, published and not expired. The same array is given while it holds."""
        if not self._open_from <= at < self._open_until:
            if self._since <= at < self._horizon:
                shown = np.zeros(len(self), bool)
                shown[: len(self._open)] = self._open
                shown[self._watched] = self._are_open(self._watched, at)
            else:
                shown = self._are_open(slice(None), at)
                self._watch(at)
            shown.flags.writeable = False
            turns = np.append(self.published[self._watched], self.expires[self._watched])
            self._open_from = float(turns[turns <= at].max(initial=self._since))
            self._open, self._open_until = shown, float(turns[turns > at].min(initial=self._horizon))
            self._newest = None
        return self._open

    def newest(self, at: float) -> Keys:
        """Some hundreds of the open items that were published last, in no order."""
        shown = self.open_at(at)
        if self._newest is None:
            if self._newer is None or 2 * np.count_nonzero(shown[self._newer]) < len(self._newer):
                self._newer = self._latest(shown.nonzero()[0], 2 * _NEWEST)
            keys = distinct(np.append(self._newer, self._watched))
            self._newest = self._latest(keys[shown[keys]], _NEWEST)
        return self._newest

    def _are_open(self, keys: Keys | slice, at: float) -> Flags:
        return self.listed[keys] & (self.published[keys] <= at) & (at < self.expires[keys])

    def _watch(self, at: float) -> None:
        both = self.published, self.expires
        self._since = max(float(turns[turns <= at].max(initial=-np.inf)) for turns in both)
        coming = np.concatenate([turns[(at < turns) & (turns < np.inf)] for turns in both])
        self._horizon = float(np.partition(coming, _WATCHED)[_WATCHED]) if len(coming) > _WATCHED else np.inf
        soon = ((at < turns) & (turns < self._horizon) for turns in both)
        self._watched, self._newer = np.logical_or(*soon).nonzero()[0], None

    def _latest(self, keys: Keys, count: int) -> Keys:
        return keys[np.argpartition(self.published[keys], -count)[-count:]] if len(keys) > count else keys
