"""Items' values as columns, one set for each name, so that a filter never visits items one by one."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from penchant.records.filters import ATTRIBUTE, Test, Value, comparable
from penchant.store.dialects import from_json
from penchant.store.items import ItemRow
from penchant_models.data import NO_KEYS, Column, Flags, Keys

COMPARISONS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
KINDS = {str: "text", int: "numbers", float: "numbers", bytes: "true or false"}
_LONGEST = 100  # characters of a text that are kept, beside a hash of the whole
_SLACK = 1_024  # outdated entries that are never worth a sweep


class Facets:
    """Takes 12 bytes a value, and about 200 more for each distinct one.

    An item that changes gets a new edition, and its earlier entries stop counting until they are swept out.
    """

    def __init__(self) -> None:
        self._editions = Column(np.zeros(0, np.int32))
        self._facets: dict[str, _Facet] = defaultdict(_Facet)

    def put(self, rows: Sequence[ItemRow]) -> None:
        self._editions.grow(max((row.key for row in rows), default=-1) + 1)
        self._editions.rows[[row.key for row in rows]] += 1
        found: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        for row in rows:
            for name, value in _values(row):
                keys, values = found[name]
                keys.append(row.key)
                values.append(value)
        for name, (keys, values) in found.items():
            self._facets[name].add(keys, values, self._editions.rows)

    def passing(self, test: Test) -> Keys:
        facet = self._facets.get(test.name)
        return NO_KEYS if facet is None else facet.passing(test, self._editions.rows)

    def kinds(self, name: str) -> set[str] | None:
        """What items hold under this name, as in `KINDS`; None if no item has it."""
        facet = self._facets.get(name)
        return None if facet is None else facet.kinds(self._editions.rows)

    @property
    def names(self) -> list[str]:
        return list(self._facets)


def _values(row: ItemRow) -> Iterator[tuple[str, Value | None]]:
    for name, text in (("title", row.title), ("category", row.category), ("subcategory", row.subcategory)):
        if text is not None:
            yield name, text
    for tag in from_json(row.tags) or ():
        yield "tags", tag
    for name, given in (from_json(row.attributes) or {}).items():
        if isinstance(given, list):
            yield from ((ATTRIBUTE + name, value) for value in given or [None])
        else:
            yield ATTRIBUTE + name, comparable(given)


def _short(value: Value | None) -> Value | None:
    if isinstance(value, str) and len(value) > _LONGEST:
        return value[:_LONGEST] + xxh3_64_hexdigest(value.encode())
    return value


class _Facet:
    def __init__(self) -> None:
        self._codes: dict[Value | None, int] = {}  # None stands for an empty list
        self._numbers = Column(np.zeros(0))
        self._texts = Column(np.zeros(0, np.dtypes.StringDType()))
        self._kinds = Column(np.zeros(0, np.int8))  # places in `KINDS`
        self._entries = [Column(np.zeros(0, np.int32)) for _ in ("item", "edition", "code")]
        self._swept_size = 0

    def add(self, keys: list[int], values: list[Value | None], editions: Keys) -> None:
        known, size = len(self._codes), len(self._entries[0].rows)
        values = list(map(_short, values))
        new = [value for value in dict.fromkeys(values) if value not in self._codes]
        self._codes.update(zip(new, range(known, known + len(new)), strict=True))
        types = [*KINDS, type(None)]
        self._numbers.extend([value if isinstance(value, int | float) else np.nan for value in new])
        self._texts.extend([value if isinstance(value, str) else "" for value in new])
        self._kinds.extend([types.index(type(value)) for value in new])
        added: tuple[Any, ...] = (keys, editions[keys], list(map(self._codes.__getitem__, values)))
        for column, rows in zip(self._entries, added, strict=True):
            column.extend(rows)
        if size + len(keys) > 2 * self._swept_size + _SLACK:
            self._sweep(editions)

    def passing(self, test: Test, editions: Keys) -> Keys:
        items, edition, codes = (column.rows for column in self._entries)
        if test.operator != "$exists":
            rows = self._matching(test).take(codes).nonzero()[0]
            items, edition = items[rows], edition[rows]
        current: Keys = items[editions.take(items) == edition]
        return current

    def kinds(self, editions: Keys) -> set[str] | None:
        codes = self._entries[2].rows[self._current(editions)]
        present = np.bincount(self._kinds.rows.take(codes))
        return set(compress(KINDS.values(), present)) if len(codes) else None

    def _matching(self, test: Test) -> Flags:
        """Of the distinct values."""
        if test.operator == "$in":
            matching = np.zeros(len(self._codes), bool)
            matching[[self._codes[v] for v in map(_short, test.values) if v in self._codes]] = True
            return matching
        compare, bound = COMPARISONS[test.operator], _short(test.values[0])
        if isinstance(bound, str):
            return np.asarray(compare(self._texts.rows, bound) & (self._kinds.rows == 0))
        return np.asarray(compare(self._numbers.rows, float(bound or 0)))

    def _current(self, editions: Keys) -> Flags:
        current: Flags = editions.take(self._entries[0].rows) == self._entries[1].rows
        return current

    def _sweep(self, editions: Keys) -> None:
        current = self._current(editions)
        self._swept_size = int(current.sum())
        if current.all():
            return
        items, edition, codes = (column.rows[current] for column in self._entries)
        used = np.bincount(codes, minlength=len(self._codes)) > 0
        self._codes = {value: code for code, value in enumerate(compress(self._codes, used.tolist()))}
        by_code = (self._numbers, self._texts, self._kinds)
        self._numbers, self._texts, self._kinds = (Column(column.rows[used]) for column in by_code)
        self._entries = list(map(Column, (items, edition, (np.cumsum(used, dtype=np.int32) - 1)[codes])))
