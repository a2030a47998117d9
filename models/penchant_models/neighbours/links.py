"""Weighed links from item to item."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Arrays, Floats, Keys
from penchant_models.tallies import Tally, spread


class Links(NamedTuple):
    """A sparse matrix by rows. It takes 8 bytes for each link and each item."""

    starts: Keys
    targets: Keys
    strengths: Floats

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[name] for name in cls._fields))

    @classmethod
    def of_rows(cls, lengths: Keys, targets: Keys, strengths: Floats) -> Self:
        starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
        return cls(starts, targets.astype(np.int32, copy=False), strengths.astype(np.float32, copy=False))

    def spread(self, items: Keys, weights: Floats, columns: int | None = None) -> Tally:
        """The tally of these items' links, once for each column of weights. It is square unless told."""
        items, weights = items.astype(np.int32, copy=False), np.ascontiguousarray(weights, np.float32)
        return Tally(*spread(*self, items, weights, columns or len(self.starts)))
