"""The formula that turns the members' features into a score."""

from typing import Any, NamedTuple

import numpy as np

from penchant_models.compiled import kernel, serving_kernel
from penchant_models.data import Floats

_TILE = 64  # items


class Blend(NamedTuple):
    """A weighed sum, plus a small network. Its fields are arrays when serving and tensors in training.

    What was learned applies only within the range that the replay showed. Beyond it, `fixed` goes on alone.
    """

    fixed: Any
    low: Any
    high: Any
    learned: Any
    first: Any
    first_bias: Any
    second: Any
    second_bias: Any
    last: Any

    def __call__(self, table: Floats) -> Floats:
        """For one row a feature: `fixed` times the features, plus `within` of them held to their range."""
        return _scores(table, *self)

    def within(self, features: Any) -> Any:
        """For one column a feature. This is what torch trains."""
        hidden = (features @ self.first + self.first_bias).clip(min=0)
        return features @ self.learned + (hidden @ self.second + self.second_bias).clip(min=0) @ self.last


@kernel
def _add(rows: Floats, weights: Floats, out: Floats) -> None:
    """Four rows at a time, which spares most of the writing."""
    fours = len(rows) // 4 * 4
    for row in range(0, fours, 4):
        a, b, c, d = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        p, q, r, s = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
        for n in range(len(out)):
            out[n] += a * p[n] + b * q[n] + c * r[n] + d * s[n]
    for row in range(fours, len(rows)):
        a, p = weights[row], rows[row]
        for n in range(len(out)):
            out[n] += a * p[n]


@kernel
def _layer(rows: Floats, weights: Floats, biases: Floats, out: Floats) -> None:
    for unit in range(len(out)):
        own = out[unit]
        own[:] = biases[unit]
        _add(rows, weights[:, unit], own)
        for n in range(len(own)):
            own[n] = max(own[n], np.float32(0))


@serving_kernel("f2 f1 f1 f1 f1 f2 f1 f2 f1 f1")
def _scores(
    table: Floats,
    fixed: Floats,
    low: Floats,
    high: Floats,
    learned: Floats,
    first: Floats,
    first_bias: Floats,
    second: Floats,
    second_bias: Floats,
    last: Floats,
) -> Floats:
    """In whole tiles, so that every item takes the same steps and its score does not depend on the others."""
    count = table.shape[1]
    scores, tile = np.zeros(count + _TILE, np.float32), np.zeros((len(table), _TILE), np.float32)
    hidden, top = np.empty((len(first_bias), _TILE), np.float32), np.empty((len(last), _TILE), np.float32)
    for start in range(0, count, _TILE):
        out = scores[start : start + _TILE]
        for row in range(len(tile)):
            source, own = table[row, start : start + _TILE], tile[row]
            for n in range(len(source)):
                own[n] = source[n]
        _add(tile, fixed, out)
        for row in range(len(tile)):
            own, least, most = tile[row], low[row], high[row]
            for n in range(len(own)):
                own[n] = min(max(own[n], least), most)
        _add(tile, learned, out)
        _layer(tile, first, first_bias, hidden)
        _layer(hidden, second, second_bias, top)
        _add(top, last, out)
    return scores[:count]
