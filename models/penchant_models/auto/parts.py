"""The trained things that `auto` is made of, as they lie in its arrays."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from penchant_models import registry
from penchant_models.data import Array, Arrays, Floats, Item, nest, unnest
from penchant_models.factorization.als import Als
from penchant_models.model import Model
from penchant_models.neighbours.contents import Contents
from penchant_models.neighbours.links import Links
from penchant_models.world import Basis, ItemTable

RATERS = ("bayesian", "mf")
_LONGEST = 1_024  # items


def packed(name: str, model: Model[Any]) -> dict[str, Array]:
    params = np.frombuffer(model.params.model_dump_json().encode(), np.uint8)
    return nest(name, {**model.arrays, "params": params})


class Parts:
    """`als`, `contents` and the links `together` are always there, as cold start and `similar` need them."""

    def __init__(self, arrays: Arrays) -> None:
        self.models: dict[str, Model[Any]] = {}
        for name in ("als", "lstur", *RATERS):
            if own := unnest(name, arrays):
                self.models[name] = registry.restore(name, json.loads(own["params"].tobytes()), own)
        als = self.models["als"]
        assert isinstance(als, Als)
        self.als, self.contents = als, Contents(unnest("contents", arrays))
        self.links = {
            name: Links.of(own) for name in ("together", "ease", "follows") if (own := unnest(name, arrays))
        }
        self.rater = next((name for name in RATERS if name in self.models), None)

    def item_table(self) -> ItemTable:
        tables = {name: part.item_table() for name, part in self._placing.items()}
        return ItemTable({"basis": _basis({name: table.basis for name, table in tables.items()})}, tables)

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        rows: dict[str, Array] = {}
        for name, part in self._placing.items():
            rows |= nest(name, part.encode_items(items))
        return rows | {"basis": _basis({name: rows[f"{name}.basis"] for name in self._placing})}

    def peaks(self, vectors: Floats) -> Floats:
        """About the largest score that `als` gives for each of these users' vectors."""
        peaks: Floats = np.abs(self._longest @ vectors.T).max(axis=0) + 1e-9
        return peaks

    @cached_property
    def _longest(self) -> Floats:
        order = np.argsort(self.als.arrays["item.shortness"][:, 0], kind="stable")
        vectors: Floats = self.als.arrays["item.vector"][order[:_LONGEST]]
        return vectors

    @property
    def _placing(self) -> dict[str, Model[Any] | Contents]:
        return {**self.models, "contents": self.contents}


def _basis(of_parts: Arrays) -> Array:
    """Every item is placed, if only by its live counts."""
    best = np.maximum(of_parts["als"], of_parts["contents"])
    return np.where(best == Basis.NOTHING, Basis.COUNTS, best).astype(np.int8)
