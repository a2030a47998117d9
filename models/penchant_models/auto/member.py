"""What a member of the blend does: it describes any pair of a user and an item by a few numbers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np

from penchant_models.auto.parts import Parts
from penchant_models.auto.recent import Recent
from penchant_models.compiled import serving_kernel
from penchant_models.data import Array, Arrays, Floats, Keys, User
from penchant_models.index.scope import Scope
from penchant_models.tallies import Tally, add_totals, totals
from penchant_models.world import World


class Feature(NamedTuple):
    """Its weights are in log-odds."""

    name: str
    prior: float = 0  # its weight until a replay shows better
    retrieves: bool = False  # whether it helps to pick candidates from the whole catalogue
    floor: float | None = None  # if set, the least weight. The feature then counts only by that weight.


class Search(NamedTuple):
    """Some users' prepared states, each with the items that their list may hold."""

    states: Sequence[Arrays]
    scopes: Sequence[Scope]
    at: float


class Asked(NamedTuple):
    """Some users' prepared states, each with its own stretch of `items`."""

    states: Sequence[Arrays]
    spans: Sequence[slice]
    items: Keys
    at: float

    @classmethod
    def of(cls, states: Sequence[Arrays], items: Sequence[Keys], at: float) -> Self:
        spans = [slice(*edge) for edge in pairwise(accumulate(map(len, items), initial=0))]
        return cls(states, spans, np.concatenate(items, dtype=np.int32), at)

    def having(self, name: str) -> Iterator[tuple[Arrays, slice]]:
        return ((state, span) for state, span in zip(self.states, self.spans, strict=True) if name in state)


class Member(ABC):
    """A state is one dictionary for all members, so each starts its keys with its own name.

    Once prepared, it holds the fields of `Recent` too.
    """

    name: ClassVar[str]
    features: ClassVar[Sequence[Feature]]
    required: ClassVar[bool] = False
    quota: ClassVar[int] = 0  # the candidates that it names for a top 10 from a large catalogue

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        """What it adds to the state that is cached."""
        return {}

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        """Adds what is too large to cache, or depends on the moment."""
        return

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        """Adds the weighed sum of its features that retrieve, or something near, to every item's score."""
        return

    def nominate(self, search: Search, weights: Floats, count: int, world: World) -> Iterable[Keys]:
        """For each state, about so many of the items that `lift` would raise most."""
        raise NotImplementedError

    @abstractmethod
    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        """Writes a row for each feature, with a column for each item. `out` starts as zeros."""


class TalliedMember(Member):
    """Its features all retrieve, and are zero for all but a few items."""

    @abstractmethod
    def tally(self, state: Arrays, at: float, world: World) -> Tally: ...

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        state |= self.tally(state, at, world).named(self.name)

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        for row, state in zip(rows, states, strict=True):
            add_totals(*Tally.within(state, self.name)[:2], weights, row)

    def nominate(self, search: Search, weights: Floats, count: int, world: World) -> Iterable[Keys]:
        for state, scope in zip(search.states, search.scopes, strict=True):
            keys, values, _ = Tally.within(state, self.name)
            yield scope.foremost(keys, totals(values, weights), count)

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        for state, span in zip(asked.states, asked.spans, strict=True):
            out[:, span] = Tally.within(state, self.name).pick(asked.items[span]).T


def softened(values: Floats) -> Floats:
    """log(1 + x) in place. `log1p` is five times slower, for digits that no score shows."""
    values += 1
    return np.log(values, out=values)


def signed(values: Floats) -> Floats:
    """arcsinh in place, likewise."""
    _exp_of_arcsinh(values.reshape(-1))
    return np.log(values, out=values)


@serving_kernel("f1!")
def _exp_of_arcsinh(values: Floats) -> None:
    for n in range(len(values)):
        size = abs(values[n]) + np.sqrt(values[n] * values[n] + np.float32(1))
        values[n] = size if values[n] >= 0 else np.float32(1) / size


def halved(vectors: Floats) -> Floats:
    """In half precision for the cache, with a power of two in a last column that keeps them in range."""
    powers = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))[1]
    return np.hstack([np.ldexp(vectors, -powers), powers]).astype(np.float16)


def restored(halves: Floats) -> Floats:
    full = halves.astype(np.float32)
    vectors: Floats = full[:, :-1] * np.exp2(full[:, -1:])
    return vectors
