"""Which items are alike, and which go together."""

from collections.abc import Sequence

import numpy as np

from penchant_models.auto.member import products
from penchant_models.auto.parts import Parts
from penchant_models.data import Arrays, Floats, Keys
from penchant_models.tallies import pick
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
        features, values = parts.contents.profile(anchors, weights[1] * mixes, world.parts["contents"].items)
        keys, cosines = parts.links["together"].spread(anchors, weights[2] * mixes)
        vectors = weights[0] * mixes.T @ directions
        return {"vectors": vectors, "features": features, "values": values, "keys": keys, "cosines": cosines}

    def scan(self, state: Arrays, world: World) -> Floats:
        """For a state of one likeness."""
        table = world.parts["als"].items
        row: Floats = table.dot("vector", state["vectors"])[0] * (table.basis != Basis.NOTHING)
        row *= table.dot("shortness", np.ones((1, 1), np.float32))[0]
        self._parts.contents.scan(state["features"], state["values"], row, world.parts["contents"].items)
        row[state["keys"]] += state["cosines"][:, 0]
        return row

    def score(self, state: Arrays, items: Keys, world: World) -> Floats:
        """One row an item, and one column a likeness."""
        table, contents = world.parts["als"].items, world.parts["contents"].items
        scores: Floats = products(table, "vector", state["vectors"], items).T * table.take("shortness", items)
        scores += self._parts.contents.cosines(state["features"], state["values"], items, contents)
        scores += pick(state["keys"], state["cosines"], items)
        return scores
