"""Prepares a pretrained encoder's vectors for the models."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from penchant_models.data import Arrays, Floats
from penchant_models.features import Description

_MOST_COMPONENTS = 128
_MOST_SAMPLED = 50_000


class Meanings:
    """A pretrained encoder's vectors, cut down to their main directions. Without any, it has no columns."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @property
    def width(self) -> int:
        width: int = self.arrays["axes"].shape[1]
        return width

    @classmethod
    def fit(cls, described: Sequence[Description]) -> Self:
        known = [one.meaning for one in described if one.meaning is not None]
        if len(known) < 2:
            return cls({"mean": np.zeros(0, np.float32), "axes": np.zeros((0, 0), np.float32)})
        sample = np.array(known[:: 1 + len(known) // _MOST_SAMPLED], np.float32)
        sample -= (mean := sample.mean(axis=0))
        return cls({"mean": mean, "axes": np.linalg.eigh(sample.T @ sample)[1][:, -_MOST_COMPONENTS:].copy()})

    def rows(self, described: Sequence[Description]) -> Floats:
        """Of length one, or zero for those that have no text."""
        rows = np.zeros((len(described), self.width), np.float32)
        for row, one in zip(rows, described, strict=True):
            if self.width and one.meaning is not None:
                row[:] = (one.meaning - self.arrays["mean"]) @ self.arrays["axes"]
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
        return rows
