"""Some members side by side, whose features make one table."""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise

import numpy as np

from penchant_models.auto import live_members, trained_members
from penchant_models.auto.member import Asked, Member, Search
from penchant_models.auto.parts import Parts
from penchant_models.auto.recent import Recent
from penchant_models.data import Array, Arrays, Floats, Keys, User, distinct
from penchant_models.index.scope import LARGE
from penchant_models.world import World

MEMBERS: tuple[type[Member], ...] = (
    live_members.Trending,
    live_members.Occasion,
    live_members.Aversion,
    trained_members.Attributes,
    live_members.Own,
    live_members.Trail,
    trained_members.Factors,
    trained_members.Follows,
    trained_members.Together,
    trained_members.Ease,
    trained_members.Content,
    trained_members.Network,
)


def is_large(world: World) -> bool:
    """Whether members should `nominate` candidates, as a `scan` would take too long."""
    return len(world.shelf) >= LARGE


class Panel:
    def __init__(self, parts: Parts, names: Collection[str]) -> None:
        self.members = [kind(parts) for kind in MEMBERS if kind.required or kind.name in names]
        self.features = [feature for member in self.members for feature in member.features]
        edges = pairwise(accumulate((len(member.features) for member in self.members), initial=0))
        self.columns = {member.name: slice(*edge) for member, edge in zip(self.members, edges, strict=True)}

    def encode(self, user: User, world: World) -> dict[str, Array]:
        recent = Recent.of(state := Recent.brief(user.history))
        for member in self.members:
            state |= member.encode(user, recent, world)
        return state

    def prepare(self, state: Arrays, at: float, world: World) -> Arrays:
        prepared = {**state, **Recent.of(state)._asdict()}
        for member in self.members:
            member.prepare(prepared, at, world)
        return prepared

    def scan(self, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> Floats:
        """Every item's rough score."""
        rows = np.zeros((len(states), len(world.shelf)), np.float32)
        for member in self.members:
            member.lift(rows, states, at, weights[self.columns[member.name]], world)
        return rows

    def nominate(self, search: Search, weights: Floats, depth: float, world: World) -> list[Keys]:
        """For each state, the sorted items that any member names, with `depth` times its quota."""
        named = [
            member.nominate(search, weights[self.columns[member.name]], int(depth * member.quota), world)
            for member in self.members
            if member.quota
        ]
        return [distinct(np.concatenate(own)) for own in zip(*named, strict=True)]

    def describe(self, states: Sequence[Arrays], at: float, items: Sequence[Keys], world: World) -> Floats:
        """One row a feature, and one column for each of each state's items."""
        asked = Asked.of(states, items, at)
        table = np.zeros((len(self.features), len(asked.items)), np.float32)
        for member in self.members:
            member.describe(asked, world, table[self.columns[member.name]])
        return table
