"""Which items are alike, and which go together."""

from collections.abc import Sequence

import numpy as np

from penchant_models.auto.parts import Parts
from penchant_models.data import Arrays, Floats, Keys
from penchant_models.model import Taste
from penchant_models.tallies import pick
from penchant_models.world import World

# The weights of three cosines: between als's vectors, between contents, and of being had together.
ALIKE, TOGETHER = (0.45, 0.35, 0.2), (0.004, 0.002, 1.0)


class Likeness:
    """An item's mean likeness to some anchors, at most about 1."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def prepare(self, anchors: Keys, weights: Sequence[float], world: World) -> Arrays:
        parts, each = self._parts, np.full((len(anchors), 1), 1 / len(anchors), np.float32)
        alike = parts.als.encode_similar(anchors, world.parts["als"])
        vector = alike.arrays["vector"] if alike else np.zeros(parts.als.params.factors, np.float32)
        features, values = parts.contents.profile(anchors, weights[1] * each, world.parts["contents"].items)
        keys, cosines = parts.links["together"].spread(anchors, weights[2] * each)
        return {
            "vector": weights[0] * vector,
            "features": features,
            "values": values,
            "keys": keys,
            "cosines": cosines,
        }

    def scan(self, state: Arrays, world: World) -> Floats:
        row: Floats = self._parts.als.scan([Taste("similar", state)], [0], world.parts["als"])[0]
        row *= world.parts["als"].items.basis != 0
        self._parts.contents.scan(state["features"], state["values"], row, world.parts["contents"].items)
        row[state["keys"]] += state["cosines"][:, 0]
        return row

    def score(self, state: Arrays, items: Keys, world: World) -> Floats:
        parts, als = self._parts, world.parts["als"]
        scores = parts.als.score([Taste("similar", state)], [0], [items], als)[0] * als.items.placed(items)
        scores += parts.contents.cosines(
            state["features"], state["values"], items, world.parts["contents"].items
        )[:, 0]
        total: Floats = scores + pick(state["keys"], state["cosines"], items)[:, 0]
        return total
