"""A version that is loaded and answering."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from penchant.cache import Cache
from penchant.deployment import Deployment
from penchant.encoder import Encoder, for_version
from penchant.serving import packing
from penchant.store.arrays import described
from penchant.store.items import ItemRow
from penchant.store.versions import Bundle
from penchant_models.data import Arrays, Column, Item, Keys
from penchant_models.feedback import Signals
from penchant_models.model import Model
from penchant_models.registry import model_type, restore
from penchant_models.world import ItemTable

_MOST_CACHED_ITEMS = 1_000  # more at once are quicker to encode than to look up
_MOST_READ_AT_ONCE = 16


@dataclass
class Live:
    name: str
    model: Model[Any]
    signals: Signals
    items: ItemTable
    bundle: Bundle | None = None  # None for a model that serves untrained
    encoder: Encoder | None = None
    unread: dict[int, Item] = field(default_factory=dict)
    _digests: Column = field(default_factory=lambda: Column(np.zeros(0, np.uint64)))

    @classmethod
    def load(cls, deployment: Deployment, bundle: Bundle) -> Self:
        manifest, arrays = deployment.bundles.load(bundle)
        model = restore(manifest.model, manifest.params, arrays)
        encoder = (
            for_version(manifest.encoder, deployment.settings.text_encoder) if manifest.encoder else None
        )
        return cls(bundle.model, model, manifest.signals, model.item_table(), bundle, encoder)

    @classmethod
    def untrained(cls, name: str) -> Self:
        """Answers under this name with trending, then the newest items."""
        kind = model_type("trending")
        model = kind(kind.params_type(), {})
        return cls(name, model, Signals(), model.item_table())

    @property
    def version(self) -> str | None:
        return self.bundle.version if self.bundle else None

    def take_in(self, rows: Sequence[ItemRow], cache: Cache) -> None:
        """Gives rows to the items that are new or changed since training.

        If there are too many for a request to wait for the encoder, they do without it and stay `unread`.
        """
        if self.bundle is None or not self.model.traits.needs_training:
            return
        items = [described(row) for row in rows if row.revision > self.bundle.revision]
        self.unread.update((item.key, item) for item in items)
        self._digests.grow(max((item.key + 1 for item in items), default=0))
        for item in items:
            self._digests.rows[item.key] = xxh3_64_intdigest(packing.encode(item))
        if self.encoder and len(items) > _MOST_READ_AT_ONCE:
            self.items.put(np.array([item.key for item in items]), self.model.encode_items(items))
        elif items:
            self.put(items, self.encode(items, cache))

    def digest(self, had: Sequence[Keys]) -> int:
        """Of what those items now say that have changed since training.

        A revision's number would not do, as a restored database gives it out again.
        """
        digests = self._digests.rows
        if not (had and len(digests)):
            return 0
        keys = np.concatenate(had)
        return int(digests[keys[keys < len(digests)]].sum())

    def put(self, items: Sequence[Item], encoded: Arrays) -> None:
        """Takes the rows of those unread items that have not changed meanwhile."""
        current = np.array([self.unread.get(item.key) is item for item in items])
        keys = np.array([item.key for item in items])[current]
        self.items.put(keys, {part: rows[current] for part, rows in encoded.items()})
        for key in keys.tolist():
            del self.unread[key]

    def encode(self, items: Sequence[Item], cache: Cache) -> Arrays:
        """Their rows, or another replica's work. It changes nothing here, so it needs no lock."""
        if len(items) > _MOST_CACHED_ITEMS or not cache.has_redis:
            return self._encode(items)
        names = [f"item:{self.version}:{xxh3_128_hexdigest(packing.encode(item))}" for item in items]
        found = {name: value for name, value in zip(names, cache.get(names), strict=True) if value}
        if missing := {name: item for name, item in zip(names, items, strict=True) if name not in found}:
            made = self._encode(list(missing.values()))
            rows = ({part: array[n : n + 1] for part, array in made.items()} for n in range(len(missing)))
            new = dict(zip(missing, map(packing.arrays_to_bytes, rows), strict=True))
            cache.put(new)
            found |= new
        parts = [packing.arrays_from_bytes(found[name]) for name in names]
        return {part: np.concatenate([one[part] for one in parts]) for part in parts[0]}

    def _encode(self, items: Sequence[Item]) -> Arrays:
        return self.model.encode_items(self.encoder.read(items) if self.encoder else items)
