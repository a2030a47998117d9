"""The columns that decide whether an item may be shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant_models.data import Column, Flags, Floats, Keys

_NEWEST = 300


class Listing(NamedTuple):
    key: int
    listed: bool = True  # neither hidden nor deleted
    published_at: float = -np.inf
    expires_at: float = np.inf
    category: str | None = None


class Shelf:
    """Takes 21 bytes an item."""

    def __init__(self) -> None:
        self._listed = Column(np.zeros(0, bool))
        self._published = Column(np.zeros(0))
        self._expires = Column(np.zeros(0))
        self._category = Column(np.zeros(0, np.int32))
        self._codes: dict[str | None, int] = {None: 0}
        self._open: Flags = np.zeros(0, bool)
        self._open_from = self._open_until = 0.0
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

    def open_at(self, at: float) -> Flags:
        """Which items are listed, published and not expired. The same array is given while it holds."""
        if not self._open_from <= at < self._open_until:
            published, expires = self._published.rows, self._expires.rows
            self._open = self._listed.rows & (published <= at) & (at < expires)
            self._open.flags.writeable = False
            self._open_from = max(
                float(turns[turns <= at].max(initial=-np.inf)) for turns in (published, expires)
            )
            self._open_until = min(
                float(turns[turns > at].min(initial=np.inf)) for turns in (published, expires)
            )
            self._newest = None
        return self._open

    def newest(self, at: float) -> Keys:
        """Some hundreds of the open items that were published last, in no order."""
        shown = self.open_at(at)
        if self._newest is None:
            keys = shown.nonzero()[0]
            first = max(0, len(keys) - _NEWEST)
            self._newest = keys[np.argpartition(self.published[keys], first)[first:]] if first else keys
        return self._newest
