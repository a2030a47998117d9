"""Compiled sums over sparse rows. Their cost follows the entries touched, not the size of the catalogue.

A tally is some distinct keys, and a row of values for each.
"""

import numpy as np

from penchant_models.compiled import kernel, serving_kernel
from penchant_models.data import Floats, Keys


@kernel
def _table(entries: int) -> Keys:
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, -1, np.int32)


@kernel
def _slot(table: Keys, keys: Keys, key: int) -> int:
    """Where a hash table of places in `keys` has this key, or would put it."""
    slot = (key * 2654435761 >> 16) & (len(table) - 1)
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@serving_kernel("i1 f2")
def tally(keys: Keys, values: Floats) -> tuple[Keys, Floats]:
    """Adds up the rows that have the same key."""
    table, distinct, sums, count = _table(len(keys)), np.empty_like(keys), np.zeros_like(values), 0
    for n in range(len(keys)):
        slot = _slot(table, distinct, keys[n])
        if table[slot] < 0:
            table[slot], distinct[count] = count, keys[n]
            count += 1
        for column in range(values.shape[1]):
            sums[table[slot], column] += values[n, column]
    return distinct[:count], sums[:count]


@serving_kernel("l1 i1 f1 i1 f2")
def spread(
    starts: Keys, targets: Keys, strengths: Floats, sources: Keys, weights: Floats
) -> tuple[Keys, Floats]:
    """The tally of these rows of a sparse matrix, once for each column of weights."""
    count = 0
    for source in sources:
        if source + 1 < len(starts):
            count += starts[source + 1] - starts[source]
    keys, values, count = np.empty(count, np.int32), np.empty((count, weights.shape[1]), np.float32), 0
    for n, source in enumerate(sources):
        if source + 1 < len(starts):
            for entry in range(starts[source], starts[source + 1]):
                keys[count] = targets[entry]
                for column in range(weights.shape[1]):
                    values[count, column] = strengths[entry] * weights[n, column]
                count += 1
    return tally(keys, values)


@serving_kernel("l1 i1 f1 i1 f1 f1!")
def scatter(
    starts: Keys, targets: Keys, strengths: Floats, sources: Keys, weights: Floats, out: Floats
) -> None:
    """Adds these rows of a sparse matrix to a dense one."""
    for n, source in enumerate(sources):
        for entry in range(starts[source], starts[source + 1]):
            out[targets[entry]] += strengths[entry] * weights[n]


@serving_kernel("i1 f2 i2 f2")
def match(keys: Keys, values: Floats, wanted: Keys, weights: Floats) -> Floats:
    """For each row of wanted keys, the weighed sum of the tally's rows for them."""
    table, sums = _table(len(keys)), np.zeros((len(wanted), values.shape[1]), np.float32)
    for n, key in enumerate(keys):
        table[_slot(table, keys, key)] = n
    for row in range(len(wanted)):
        for n in range(wanted.shape[1]):
            found = table[_slot(table, keys, wanted[row, n])] if weights[row, n] else -1
            if found >= 0:
                for column in range(values.shape[1]):
                    sums[row, column] += weights[row, n] * values[found, column]
    return sums


def pick(keys: Keys, values: Floats, wanted: Keys) -> Floats:
    """The tally's rows for these keys, and zeros where it has none."""
    return match(keys, values, wanted.astype(np.int32)[:, None], np.ones((len(wanted), 1), np.float32))
