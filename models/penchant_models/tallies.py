"""Compiled sums over sparse rows. Their cost follows the entries touched, not the size of the catalogue."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.compiled import kernel, prefetch, serving_kernel
from penchant_models.data import Array, Arrays, Floats, Keys


class Tally(NamedTuple):
    """Some distinct keys, and a row of values for each."""

    keys: Keys
    values: Floats
    table: Keys  # a hash table of places in `keys`

    @classmethod
    def of(cls, keys: Keys, values: Floats) -> Self:
        """Adds up the rows that have the same key."""
        return cls(*add_up(keys, values))

    @classmethod
    def within(cls, arrays: Arrays, name: str) -> Self:
        return cls(arrays[name + ".keys"], arrays[name + ".values"], arrays[name + ".table"])

    def named(self, name: str) -> dict[str, Array]:
        return {name + ".keys": self.keys, name + ".values": self.values, name + ".table": self.table}

    def pick(self, wanted: Keys) -> Floats:
        """The rows for these keys, and zeros where it has none."""
        return _pick(*self, wanted.astype(np.int32, copy=False))

    def match(self, wanted: Keys, weights: Floats) -> Floats:
        """For each row of wanted keys, the weighed sum of the rows for them."""
        return _match(*self, wanted, weights)


@kernel
def _table(entries: int, bound: int) -> Keys:
    """For keys below `bound`. If those are few, it has an odd length and is indexed by the key itself."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size if 2 * size < bound else bound + 1 | 1, -1, np.int32)


@kernel
def _slot(table: Keys, keys: Keys, key: int) -> int:
    """Where the table has this key, or would put it. Unsigned indices need no test for their sign."""
    last = np.uint64(len(table) - 1)
    if len(table) & 1:
        return min(np.uint64(key), last)  # type: ignore[return-value]
    slot = np.uint64(key * 2654435761 >> 16) & last
    while table[slot] >= 0 and keys[np.uint64(table[slot])] != key:
        slot = (slot + np.uint64(1)) & last
    return slot  # type: ignore[return-value]


@kernel
def _enter(table: Keys, distinct: Keys, count: int, keys: Keys, places: Keys) -> int:
    """Writes each key's place among the distinct ones, of which there were `count`. Gives their new count."""
    for n in range(len(keys)):
        slot = _slot(table, distinct, keys[n])
        # Without a branch, which would be guessed wrong half the time.
        is_new = table[slot] < 0
        table[slot] = places[n] = table[slot] + is_new * (count + 1)
        distinct[np.uint64(count)] = keys[n]
        count += is_new
    return count


@serving_kernel("i1 f2")
def add_up(keys: Keys, values: Floats) -> tuple[Keys, Floats, Keys]:
    table, distinct, places = _table(len(keys), 2**31), np.empty_like(keys), np.empty(len(keys), np.uint32)
    count = _enter(table, distinct, 0, keys, places)
    sums = np.zeros((count, values.shape[1]), np.float32)
    for column in range(values.shape[1]):
        for n in range(len(keys)):
            sums[places[n], column] += values[n, column]
    return distinct[:count], sums, table


@serving_kernel("l1 i1 f1 i1 f2 int")
def spread(
    starts: Keys, targets: Keys, strengths: Floats, sources: Keys, weights: Floats, bound: int
) -> tuple[Keys, Floats, Keys]:
    """The tally of these rows of a sparse matrix of `bound` columns, once for each column of weights."""
    edges = np.zeros(len(sources) + 1, np.int64)
    for n, source in enumerate(sources):
        edges[n + 1] = edges[n] + (starts[source + 1] - starts[source] if source + 1 < len(starts) else 0)
    table, distinct, count = _table(edges[-1], bound), np.empty(edges[-1], np.int32), 0
    places = np.empty(edges[-1], np.uint32)
    for n, source in enumerate(sources):
        soon = sources[min(n + 2, len(sources) - 1)]
        if soon + 1 < len(starts):
            prefetch(targets, starts[soon], starts[soon + 1])
            prefetch(strengths, starts[soon], starts[soon + 1])
        if edges[n + 1] > edges[n]:
            count = _enter(
                table, distinct, count, targets[starts[source] : starts[source + 1]], places[edges[n] :]
            )
    sums = np.zeros((count, weights.shape[1]), np.float32)
    for n, source in enumerate(sources):
        for column in range(weights.shape[1]):
            weight = weights[n, column]
            if weight != 0 and edges[n + 1] > edges[n]:
                own, gains = places[edges[n] : edges[n + 1]], strengths[starts[source] :]
                for entry in range(len(own)):
                    sums[own[entry], column] += weight * gains[entry]
    return distinct[:count], sums, table


@serving_kernel("l1 i1 f1 i1 f1 f1!")
def scatter(
    starts: Keys, targets: Keys, strengths: Floats, sources: Keys, weights: Floats, out: Floats
) -> None:
    """Adds these rows of a sparse matrix to a dense one."""
    for n, source in enumerate(sources):
        for entry in range(starts[source], starts[source + 1]):
            out[targets[entry]] += strengths[entry] * weights[n]


@serving_kernel("f2 f1")
def totals(values: Floats, weights: Floats) -> Floats:
    """`values @ weights`, at which BLAS is slow for so few columns."""
    sums = np.zeros(len(values), np.float32)
    for column, weight in enumerate(weights):
        for n in range(len(values)):
            sums[n] += weight * values[n, column]
    return sums


@serving_kernel("i1 f2 f1 f1!")
def add_totals(keys: Keys, values: Floats, weights: Floats, out: Floats) -> None:
    for n, total in enumerate(totals(values, weights)):
        out[np.uint32(keys[n])] += total


@serving_kernel("i1 f2 i1 i1")
def _pick(keys: Keys, values: Floats, table: Keys, wanted: Keys) -> Floats:
    rows = np.zeros((len(wanted), values.shape[1]), np.float32)
    for n, key in enumerate(wanted):
        found = table[_slot(table, keys, key)]
        if found >= 0:
            for column in range(values.shape[1]):
                rows[n, column] = values[found, column]
    return rows


@serving_kernel("i1 f2 i1 i2 f2")
def _match(keys: Keys, values: Floats, table: Keys, wanted: Keys, weights: Floats) -> Floats:
    sums = np.zeros((len(wanted), values.shape[1]), np.float32)
    for row in range(len(wanted)):
        for n in range(wanted.shape[1]):
            found = table[_slot(table, keys, wanted[row, n])] if weights[row, n] else -1
            if found >= 0:
                for column in range(values.shape[1]):
                    sums[row, column] += weights[row, n] * values[found, column]
    return sums
