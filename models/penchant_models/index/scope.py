"""The items that one list may hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penchant_models.data import NO_KEYS, Array, Flags, Floats, Keys
from penchant_models.index.top import shortlist

LARGE = 20_000  # items, from which a list no longer looks at them all
_MOST_SCORES_AT_ONCE = 8_000_000


@dataclass
class Scope:
    """`open` is shared between lists and never written to, so making one takes no time."""

    open: Flags
    barred: Sequence[Keys] = ()
    shut: Keys | None = None  # where `open` is false, if that is known

    def flags(self) -> Flags:
        flags = self.open.copy()
        for keys in self.barred:
            flags[keys] = False
        return flags

    def shortlist(self, row: Floats, k: int) -> Keys:
        """Of a score for every item, which it spoils."""
        if self.shut is None:
            keys: Keys = self.flags().nonzero()[0]
            return keys[shortlist(row[keys], k)]
        for keys in (self.shut, *self.barred):
            row[keys] = -np.inf
        return shortlist(row, k)

    def foremost(self, keys: Keys, scores: Floats, count: int) -> Keys:
        """So many of these as it holds and have the highest scores, in no order."""
        from penchant_models.index.loops import foremost

        return foremost(keys, scores, self.open, self.bars, count)

    @cached_property
    def bars(self) -> Array:
        """`barred`, as one bit an item."""
        from penchant_models.index.loops import mark

        bits = np.zeros(len(self.open) // 32 + 1, np.int32)
        mark(np.concatenate([NO_KEYS, *self.barred], dtype=np.int32), bits)
        return bits


def scan_in_turns(scan: Callable[[slice], Floats], scopes: Sequence[Scope], k: int) -> list[Keys]:
    """Each scope's shortlist. `scan` gives every item's score for some of them."""
    step = max(1, _MOST_SCORES_AT_ONCE // max(1, len(scopes[0].open)))
    parts = (slice(start, start + step) for start in range(0, len(scopes), step))
    return [
        scope.shortlist(row, k) for part in parts for scope, row in zip(scopes[part], scan(part), strict=True)
    ]
