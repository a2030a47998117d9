"""The compiled loops of a search."""

import numpy as np

from penchant_models.compiled import kernel, prefetch, serving_kernel
from penchant_models.data import Flags, Floats, Keys

_GROUP, _AHEAD = 64, 12
_DEEPENING, _MOST_DEEPENING = 8, 5  # items, and times the effort


@serving_kernel("i1 i1!")
def mark(keys: Keys, bits: Keys) -> None:
    for key in keys:
        bits[key >> 5] |= 1 << (key & 31)


@serving_kernel("f2 f2 i1 f2 i1")
def products(trained: Floats, added: Floats, slots: Keys, vectors: Floats, keys: Keys) -> Floats:
    """One row a vector, and one column a key. Each is summed alone, so none depends on what else is asked."""
    found = np.zeros((len(vectors), len(keys)), np.float32)
    for n, key in enumerate(keys):
        soon = keys[min(n + _AHEAD, len(keys) - 1)]
        prefetch(trained, soon, soon + 1)
        slot = slots[key] if len(added) else -1
        if slot < 0 and key >= len(trained):
            continue
        table, row = (trained, key) if slot < 0 else (added, slot)
        for vector in range(len(vectors)):
            total = np.float32(0)
            for column in range(vectors.shape[1]):
                total += table[row, column] * vectors[vector, column]
            found[vector, n] = total
    return found


@kernel
def _highest(values: Floats, start: int, stop: int) -> int:
    place, most = start, values[start]
    for n in range(start + 1, min(stop, len(values))):
        if values[n] > most:
            place, most = n, values[n]
    return place


@kernel
def _is_marked(key: int, bits: Keys) -> bool:
    return bool(bits[key >> 5] >> (key & 31) & 1)


@kernel
def _take(keys: Keys, open_: Flags, bits: Keys, found: Keys, count: int) -> int:
    for key in keys:
        if key >= 0 and open_[key] and not _is_marked(key, bits):
            bits[key >> 5] |= 1 << (key & 31)
            found[count] = key
            count += 1
    return count


@serving_kernel("f1! i2 i1 b1 i1 int")
def walk(promises: Floats, blocks: Keys, others: Keys, open_: Flags, bars: Keys, effort: int) -> Keys:
    """The eligible `others`, and then the eligible keys of the most promising blocks, up to `effort` more.

    The best of what a user has not had lies deeper the more they have, so each barred item adds to that.
    """
    most, bits = len(others) + _MOST_DEEPENING * effort, bars.copy()
    found, peaks = (
        np.empty(most + blocks.shape[1], np.int32),
        np.empty(-(-len(promises) // _GROUP), np.float32),
    )
    count = _take(others, open_, bits, found, 0)
    enough = count + effort
    for group in range(len(peaks)):
        peaks[group] = promises[_highest(promises, group * _GROUP, (group + 1) * _GROUP)]
    for _ in range(len(blocks)):
        group = _highest(peaks, 0, len(peaks))
        block = _highest(promises, group * _GROUP, (group + 1) * _GROUP)
        count = _take(blocks[block], open_, bits, found, count)
        for key in blocks[block]:
            if key >= 0 and _is_marked(key, bars):
                enough += _DEEPENING
        if count >= min(enough, most):
            break
        promises[block] = -np.inf
        peaks[group] = promises[_highest(promises, group * _GROUP, (group + 1) * _GROUP)]
    return found[:count]


@serving_kernel("i1 f1 b1 i1 int")
def foremost(keys: Keys, scores: Floats, open_: Flags, bars: Keys, count: int) -> Keys:
    """So many of the eligible keys as have the highest scores, in no order. Of equal ones, the first."""
    found, heap = np.full(count, -1, np.int32), np.full(count, -np.inf, np.float32)
    for n, score in enumerate(scores):
        if score > heap[0] and open_[keys[n]] and not _is_marked(keys[n], bars):
            place = 0
            while 2 * place + 1 < count:
                child = 2 * place + 1
                child += child + 1 < count and heap[child + 1] < heap[child]
                if heap[child] >= score:
                    break
                heap[place], found[place], place = heap[child], found[child], child
            heap[place], found[place] = score, keys[n]
    return found[found >= 0]
