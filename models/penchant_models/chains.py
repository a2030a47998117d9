"""The trail's compiled loops. A click points to its item's previous one, and to its user's neighbours."""

import numpy as np

from penchant_models.compiled import serving_kernel
from penchant_models.data import Floats, Keys
from penchant_models.tallies import add_up

_SAME_ITEM, _NEXT, _PREVIOUS = range(3)
_REACH = 4  # steps
_DOUBT = 3  # clicks, added to an item's own when its shares are taken


@serving_kernel("i2 i2! i1! i1! f2! f1 int")
def chain(
    pairs: Keys, chains: Keys, of_user: Keys, of_item: Keys, heat: Floats, spans: Floats, start: int
) -> None:
    for row in range(start, len(pairs)):
        user, item = pairs[row, 0], pairs[row, 1]
        same, previous = of_item[item], of_user[user]
        chains[row, _SAME_ITEM], chains[row, _NEXT], chains[row, _PREVIOUS] = same, -1, previous
        if previous >= 0:
            chains[previous, _NEXT] = row
        of_item[item] = of_user[user] = row
        for n, span in enumerate(spans):
            heat[row, n] = 1 + (heat[same, n] * np.exp2((same - row) / span) if same >= 0 else 0)


@serving_kernel("i2 i2! i1! i1! int int")
def unchain(pairs: Keys, chains: Keys, of_user: Keys, of_item: Keys, start: int, stop: int) -> None:
    for row in range(stop - 1, start - 1, -1):
        of_item[pairs[row, 1]] = chains[row, _SAME_ITEM]
        of_user[pairs[row, 0]] = previous = chains[row, _PREVIOUS]
        if previous >= 0:
            chains[previous, _NEXT] = -1


@serving_kernel("i2 i2 i1 int i1 f2 i1")
def around(
    pairs: Keys, chains: Keys, of_item: Keys, first: int, items: Keys, weights: Floats, most: Keys
) -> tuple[Keys, Floats, Keys]:
    room, width, count = 0, weights.shape[1], 0
    for limit in most:
        room += 2 * _REACH * limit
    keys, values = np.empty(room, np.int32), np.zeros((room, 2 * width), np.float32)
    for n, item in enumerate(items):
        row, seen, begun = of_item[item] if item < len(of_item) else -1, 0, count
        while row >= first and seen < most[n]:
            for side in range(2):
                other = row
                for step in range(1, _REACH + 1):
                    other = chains[other, _NEXT + side]
                    if other < first:
                        break
                    keys[count] = pairs[other, 1]
                    for column in range(width):
                        values[count, side * width + column] = weights[n, column] / step
                    count += 1
            row, seen = chains[row, _SAME_ITEM], seen + 1
        for entry in range(begun, count):
            for column in range(2 * width):
                values[entry, column] /= seen + _DOUBT
    return add_up(keys[:count], values[:count])


@serving_kernel("f2 i1 int f1 i1")
def heat_of(heat: Floats, of_item: Keys, first: int, spans: Floats, items: Keys) -> tuple[Floats, Keys]:
    found, since = np.zeros((len(items), len(spans)), np.float32), np.full(len(items), len(heat) - first)
    for n, item in enumerate(items):
        row = of_item[item] if item < len(of_item) else -1
        if row >= first:
            since[n] = len(heat) - 1 - row
            for column, span in enumerate(spans):
                found[n, column] = heat[row, column] * np.exp2(np.float32(-since[n]) / span)
    return found, since
