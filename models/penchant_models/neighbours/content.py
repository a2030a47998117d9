"""Items that read like those a user liked."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from penchant_models.data import Array, Arrays, Floats, Item, Keys, Snapshot, nest, unnest
from penchant_models.model import Tuned
from penchant_models.neighbours.base import MEMORY, TiedModel, TiedParams
from penchant_models.neighbours.contents import Contents
from penchant_models.run import Run, TrainingError
from penchant_models.tallies import Tally
from penchant_models.world import Basis, ItemTable, World

_NOTHING_DESCRIBED = "content needs items with a title, text, category, tags or attributes. Send those first."


class ContentParams(TiedParams, frozen=True):
    memory: Annotated[float, Tuned(0.3, 1)] = Field(0.9, gt=0, le=1, description=MEMORY)


class Content(TiedModel[ContentParams]):
    """The sum of an item's cosines with those that the user liked."""

    params_type = ContentParams

    def __init__(self, params: ContentParams, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._contents = Contents(unnest("ties", arrays))

    @classmethod
    def fit_ties(cls, data: Snapshot, params: ContentParams, run: Run) -> Arrays:
        if (contents := Contents.fit(data.items)).is_empty:
            raise TrainingError(_NOTHING_DESCRIBED)
        return contents.arrays

    def item_table(self) -> ItemTable:
        sketch, contents = super().item_table(), self._contents.item_table()
        return ItemTable(
            {"basis": _either(sketch.basis, contents.basis)}, {**sketch.parts, "contents": contents}
        )

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        sketch, rows = super().encode_items(items), self._contents.encode_items(items)
        return {**sketch, **nest("contents", rows), "basis": _either(sketch["basis"], rows["basis"])}

    def ties(self, items: Keys, weights: Floats, world: World) -> Tally:
        return self._contents.profile(items, weights, world.parts["contents"].items)

    def scan_ties(self, ties: Tally, row: Floats, world: World) -> None:
        self._contents.scan(ties, row, world.parts["contents"].items)

    def score_ties(self, ties: Tally, items: Keys, world: World) -> Floats:
        return self._contents.cosines(ties, items, world.parts["contents"].items)[:, 0]


def _either(first: Array, second: Array) -> Array:
    return np.where(first == Basis.NOTHING, second, first)
