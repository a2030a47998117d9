"""Turns what describes a user or an item into a network's inputs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Array, Arrays, Flags, Floats, nest, unnest
from penchant_models.features import Description, Sparse, Vocabulary, hashed
from penchant_models.meanings import Meanings

_MOST_SLOTS = 3
_LEAST_HOLDERS = 2  # a feature that one alone has would only be a second id


class Slots:
    """Gives the commonest fields a place each, and lets all others share the last."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays, self.vocabulary = arrays, Vocabulary(arrays)

    def __len__(self) -> int:
        return int(self.arrays["count"])

    @classmethod
    def fit(cls, described: Sequence[Description], first: Sequence[str]) -> tuple[Self, Sparse]:
        counts = Counter(name for one in described for name in one.labels)
        names = sorted(counts, key=lambda name: (name not in first, -counts[name], name))
        count = min(_MOST_SLOTS, len(names) + any(one.texts for one in described))
        own = np.array([hashed(name) for name in names[: max(0, count - 1)]], np.uint64)
        vocabulary, rows = Vocabulary.fit(_spread(described, own, count), _LEAST_HOLDERS)
        return cls({**vocabulary.arrays, "own": own, "count": np.array(count)}), rows

    def rows(self, described: Sequence[Description]) -> Sparse:
        """One row for each slot of each description."""
        return self.vocabulary.rows(_spread(described, self.arrays["own"], len(self)))


def _spread(described: Sequence[Description], own: Array, count: int) -> list[Description]:
    slots, spread = {name: slot for slot, name in enumerate(own.tolist())}, []
    for one in described if count else ():
        labels: list[dict[str, str | float | bool | Sequence[str]]] = [{} for _ in range(count)]
        for name, value in one.labels.items():
            labels[slots.get(hashed(name), -1)][name] = value
        spread += [*(Description((), part) for part in labels[:-1]), Description(one.texts, labels[-1])]
    return spread


class Inputs(NamedTuple):
    """What describes some users or items."""

    labels: Sparse
    slots: int
    meanings: Floats

    @property
    def filled(self) -> Flags:
        """Which have a feature that training saw."""
        labelled = np.diff(self.labels.indptr).reshape(len(self.meanings), self.slots).any(axis=1)
        filled: Flags = np.logical_or(labelled, self.meanings.any(axis=1))
        return filled


class Fields:
    """The slots and the meanings together."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._slots, self._meanings = Slots(unnest("slots", arrays)), Meanings(unnest("meanings", arrays))

    @classmethod
    def fit(cls, described: Sequence[Description], first: Sequence[str] = ()) -> tuple[Self, Inputs]:
        """Also gives the inputs of `described`. The fields named `first` get slots before commoner ones."""
        (slots, labels), meanings = Slots.fit(described, first), Meanings.fit(described)
        fields = cls(nest("slots", slots.arrays) | nest("meanings", meanings.arrays))
        return fields, Inputs(labels, len(slots), meanings.rows(described))

    def inputs(self, described: Sequence[Description]) -> Inputs:
        return Inputs(self._slots.rows(described), len(self._slots), self._meanings.rows(described))
