"""What a model may read when it serves, beyond its own parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from penchant_models.data import UNKNOWN, Array, Arrays, Column, Flags, Floats, Keys, unnest
from penchant_models.shelf import Shelf
from penchant_models.trend import Trend

_SAMPLED = 64


class Basis(IntEnum):
    """What a model's picture of an item rests on."""

    NOTHING = 0
    FIELDS = 1
    EVENTS = 2
    COUNTS = 3  # the live ones alone


class ItemTable:
    """A model's arrays with one row an item. One of them is `basis`.

    The trained rows are never written, so they can stay mapped from the bundle and be shared between
    processes. Rows of items added or changed since are kept beside them. A model that is made of others
    has their tables as `parts`, whose rows it puts under names that start with the part's and a dot.
    """

    def __init__(self, trained: Arrays, parts: Mapping[str, "ItemTable"] | None = None) -> None:
        self.parts = parts or {}
        self._trained = trained = {"basis": np.zeros(0, np.int8), **trained}
        self._basis = Column(trained["basis"])
        self._trained_size = len(self._basis.rows)
        self._slots = Column(np.full(self._trained_size, UNKNOWN, np.int32), UNKNOWN)
        self._added_keys = Column(np.zeros(0, np.int32))
        self._added = {name: Column(rows[:0]) for name, rows in trained.items()}

    @property
    def basis(self) -> Array:
        return self._basis.rows

    @property
    def added(self) -> Keys:
        """The items whose rows are not the trained ones."""
        return self._added_keys.rows

    def placed(self, keys: Keys) -> Flags:
        """Which of these items have rows. They may be `UNKNOWN`."""
        placed: Flags = keys != UNKNOWN
        placed[placed] = self.basis[keys[placed]] != Basis.NOTHING
        return placed

    def sample(self) -> Keys:
        """Some items that have rows, from all over the catalogue."""
        placed = np.flatnonzero(self.basis != Basis.NOTHING)
        return placed[:: 1 + len(placed) // _SAMPLED]

    def grow(self, size: int) -> None:
        """Makes room for items that have no rows yet. Their basis is `NOTHING`."""
        self._basis.grow(size)
        self._slots.grow(size)

    def put(self, keys: Keys, arrays: Arrays) -> None:
        """Adds or replaces the rows of these distinct items."""
        self.grow(int(keys.max(initial=-1)) + 1)
        for name, part in self.parts.items():
            part.put(keys, unnest(name, arrays))
        arrays = {name: rows for name, rows in arrays.items() if "." not in name}
        # Most changes, such as a new price, leave an item's rows as they were trained.
        moved = (keys >= self._trained_size) | (self._slots.rows[keys] != UNKNOWN)
        for name, rows in arrays.items():
            differs = self._trained[name][keys[~moved]] != rows[~moved]
            moved[~moved] = differs.any(axis=tuple(range(1, rows.ndim)))
        keys, arrays = keys[moved], {name: rows[moved] for name, rows in arrays.items()}
        unslotted = keys[self._slots.rows[keys] == UNKNOWN]
        used = len(self._added_keys.rows)
        self._slots.rows[unslotted] = used + np.arange(len(unslotted))
        for column, rows in [(self._added_keys, keys), *((self._added[n], a) for n, a in arrays.items())]:
            column.grow(used + len(unslotted))
            column.rows[self._slots.rows[keys]] = rows
        self._basis.rows[keys] = arrays["basis"]

    def take(self, name: str, keys: Keys) -> Array:
        """The rows of items whose basis is not `NOTHING`."""
        rows = self._trained[name].take(keys, axis=0, mode="clip")
        if len(self._added_keys.rows):
            slots = self._slots.rows[keys]
            added = slots != UNKNOWN
            rows[added] = self._added[name].rows[slots[added]]
        return rows

    def take_or_zeros(self, name: str, keys: Keys) -> Array:
        """The rows of any stored items, with zeros where the basis is `NOTHING`."""
        rows: Array = self.take(name, keys) * (self.basis[keys] != Basis.NOTHING)[:, None]
        return rows

    def products(self, name: str, vectors: Floats, keys: Keys) -> Floats:
        """Each vector's product with these items' rows, which does not depend on what else is asked."""
        from penchant_models.index.loops import products

        rows = self._trained[name], self._added[name].rows, self._slots.rows
        return products(*rows, vectors.astype(np.float32, copy=False), keys.astype(np.int32, copy=False))

    def dot(self, name: str, vectors: Floats) -> Floats:
        """Each vector's product with every item's row."""
        products = np.empty((len(vectors), len(self.basis)), np.float32)
        np.matmul(vectors, self._trained[name].T, out=products[:, : self._trained_size])
        products[:, self._trained_size :] = 0
        if len(self._added_keys.rows):
            products[:, self._added_keys.rows] = vectors @ self._added[name].rows.T
        return products


@dataclass(frozen=True)
class World:
    """Making one gives the table and the trend a row for every item on the shelf."""

    items: ItemTable
    shelf: Shelf
    trend: Trend

    def __post_init__(self) -> None:
        self.items.grow(len(self.shelf))
        self.trend.grow(len(self.shelf))

    @cached_property
    def parts(self) -> dict[str, "World"]:
        return {name: World(items, self.shelf, self.trend) for name, items in self.items.parts.items()}
