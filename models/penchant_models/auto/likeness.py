"""Which items are alike, and which go together."""

from collections.abc import Sequence

import numpy as np

from penchant_models.auto.parts import Parts
from penchant_models.data import Arrays, Floats, Keys, distinct
from penchant_models.index.scope import Scope
from penchant_models.tallies import Tally
from penchant_models.world import Basis, World

# The weights of three cosines: between als's vectors, between contents, and of being had together.
ALIKE, TOGETHER = (0.45, 0.35, 0.2), (0.004, 0.002, 1.0)


class Likeness:
    """An item's likeness to some anchors, at most about 1."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def prepare(self, anchors: Keys, mixes: Floats, weights: Sequence[float], world: World) -> Arrays:
        """Each column of `mixes` weighs the anchors for one likeness."""
        parts, mixes = self._parts, mixes.astype(np.float32)
        directions = parts.als.directions(anchors, world.parts["als"])
        profile = parts.contents.profile(anchors, weights[1] * mixes, world.parts["contents"].items)
        together = parts.links["together"].spread(anchors, weights[2] * mixes)
        return {
            "vectors": weights[0] * mixes.T @ directions,
            **profile.named("profile"),
            **together.named("together"),
        }

    def scan(self, state: Arrays, world: World) -> Floats:
        """For a state of one likeness, as `nominate` is."""
        table, together = world.parts["als"].items, Tally.within(state, "together")
        row: Floats = table.dot("vector", state["vectors"])[0] * (table.basis != Basis.NOTHING)
        row *= table.dot("shortness", np.ones((1, 1), np.float32))[0]
        self._parts.contents.scan(Tally.within(state, "profile"), row, world.parts["contents"].items)
        row[together.keys] += together.values[:, 0]
        return row

    def nominate(self, state: Arrays, scope: Scope, count: int, world: World) -> Keys:
        """The sorted items that are among so many best by any of the three cosines."""
        parts, together = self._parts, Tally.within(state, "together")
        named = (
            *parts.als.nearest(state["vectors"], [scope], count, world.parts["als"], similar=True),
            parts.contents.nominate(
                Tally.within(state, "profile"), scope, count, world.parts["contents"].items
            ),
            scope.foremost(together.keys, together.values.ravel(), count),
        )
        return distinct(np.concatenate(named))

    def score(self, state: Arrays, items: Keys, world: World) -> Floats:
        """One row an item, and one column a likeness."""
        table, contents = world.parts["als"].items, world.parts["contents"].items
        products = table.products("vector", state["vectors"], items) * table.placed(items)
        scores: Floats = products.T * table.take("shortness", items)
        scores += self._parts.contents.cosines(Tally.within(state, "profile"), items, contents)
        scores += Tally.within(state, "together").pick(items)
        return scores
