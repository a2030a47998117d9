"""What a member of the blend does: it describes any pair of a user and an item by a few numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from penchant_models.auto.parts import Parts
from penchant_models.auto.recent import Recent
from penchant_models.data import Array, Arrays, Floats, Keys, User
from penchant_models.tallies import pick
from penchant_models.world import Basis, ItemTable, World


class Feature(NamedTuple):
    """Its weights are in log-odds."""

    name: str
    prior: float = 0  # its weight until a replay shows better
    retrieves: bool = False  # whether it helps to pick candidates from the whole catalogue
    floor: float | None = None  # if set, the least weight. The feature then counts only by that weight.


def products(table: ItemTable, name: str, vectors: Floats, items: Keys) -> Floats:
    """One by one, so that none depends on what else is asked. An item that is not placed gets 0."""
    found: Floats = np.vecdot(table.take(name, items), vectors[:, None]) * (
        table.basis[items] != Basis.NOTHING
    )
    return found


class Member(ABC):
    """A state is one dictionary for all members, so each starts its keys with its own name.

    It always holds `items` and `weights` as in `Recent`.
    """

    name: ClassVar[str]
    features: ClassVar[Sequence[Feature]]
    required: ClassVar[bool] = False

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        """What it adds to the state that is cached."""
        return {}

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        """Adds what is too large to cache, or depends on the moment."""
        return

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        """Adds the weighed sum of its features that retrieve, or something near, to every item's score."""
        return

    @abstractmethod
    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        """Writes a row for each feature, with a column for each item. `out` starts as zeros."""


class TalliedMember(Member):
    """Its features all retrieve, and are zero for all but a few items."""

    @abstractmethod
    def tally(self, state: Arrays, at: float, world: World) -> tuple[Keys, Floats]: ...

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        state[f"{self.name}.keys"], state[f"{self.name}.values"] = self.tally(state, at, world)

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        for row, state in zip(rows, states, strict=True):
            row[state[f"{self.name}.keys"]] += state[f"{self.name}.values"] @ weights

    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        out[:] = pick(state[f"{self.name}.keys"], state[f"{self.name}.values"], items).T
