"""The types that models learn from. Users and items are dense integer keys, and times are Unix seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Keys = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Attributes = Mapping[str, str | float | bool | Sequence[str]]

NO_KEYS: Keys = np.empty(0, np.int32)
UNKNOWN = -1  # the key of a user or item that is not stored


class Kind(IntEnum):
    """The event types that have a meaning of their own."""

    OTHER = 0
    VIEW = 1
    CLICK = 2
    LIKE = 3
    CART = 4
    PURCHASE = 5
    RATING = 6
    DISLIKE = 7
    IMPRESSION = 8


@dataclass(frozen=True, slots=True)
class Events:
    """Feedback as columns, oldest first."""

    user: Keys
    item: Keys
    time: Floats
    kind: NDArray[np.uint8]
    value: Floats  # a rating or an amount; NaN when absent
    strength: Floats  # how much liking the event shows: 0 for none, below 0 for a dislike
    shown_in: NDArray[np.uint32]  # an odd hash of the id of the list that it came from; 0 if unknown

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: slice | Keys | Flags) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__slots__))


class Item(NamedTuple):
    """What is known of an item apart from its events."""

    key: int
    title: str | None = None
    text: str | None = None
    category: str | None = None
    subcategory: str | None = None
    tags: Sequence[str] | None = None
    attributes: Attributes | None = None
    meaning: Floats | None = None  # its title as a pretrained encoder reads it
    published_at: float = np.inf  # infinite if unknown


class User(NamedTuple):
    """One user as a model sees them when serving."""

    key: int
    history: Events
    fresh: Flags  # which events of the history the model was not trained on
    attributes: Attributes
    passed: Keys = NO_KEYS  # the items of their latest impressions, which `history` leaves out


@dataclass(frozen=True)
class Snapshot:
    """Everything stored at one moment. `users` and `items` are indexed by key."""

    events: Events
    users: Sequence[Attributes]
    items: Sequence[Item]

    def newest(self, count: int) -> "Snapshot":
        """If it has more events: the last so many, with only their own users and items, keyed afresh."""
        if len(self.events) <= count:
            return self
        events = self.events[-count:]
        (users, user), (items, item) = dense(events.user), dense(events.item)
        return Snapshot(
            replace(events, user=user, item=item),
            [self.users[key] for key in users.tolist()],
            [self.items[key]._replace(key=n) for n, key in enumerate(items.tolist())],
        )


class Column:
    """An array that can gain rows, at amortised constant cost for each."""

    def __init__(self, start: Array, fill: float = 0) -> None:
        self._fill = fill
        self._room = self.rows = np.array(start)

    def grow(self, size: int) -> None:
        if size > len(self._room):
            self._room = np.full((size + size // 4, *self.rows.shape[1:]), self._fill, self.rows.dtype)
            self._room[: len(self.rows)] = self.rows
        self.rows = self._room[: max(size, len(self.rows))]

    def extend(self, rows: ArrayLike) -> None:
        rows, size = np.asarray(rows, self.rows.dtype), len(self.rows)
        self.grow(size + len(rows))
        self.rows[size:] = rows

    def resize(self, size: int) -> None:
        """Rows that were cut off come back as they were."""
        self.grow(size)
        self.rows = self._room[:size]


def dense(keys: Keys) -> tuple[Keys, Keys]:
    """The distinct keys in order, and each key's place among them."""
    present = np.bincount(keys) > 0
    return np.flatnonzero(present).astype(np.int32), (np.cumsum(present, dtype=np.int32) - 1)[keys]


def in_order(keys: Keys) -> Keys:
    """A stable `argsort` of keys from 0 on. With its place each makes one integer, and those sort faster."""
    if len(keys) < 500:
        return keys.argsort(kind="stable")
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def distinct(keys: Keys) -> Keys:
    """In order. `np.unique` takes several times as long over a few keys, or over some sorted runs."""
    keys = np.sort(keys, kind="stable" if len(keys) > 10_000 else None)
    firsts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=firsts[1:])
    return keys[firsts]


def nest(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """The arrays under names that start with `prefix.`, so that several parts can share one bundle."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> dict[str, Array]:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
