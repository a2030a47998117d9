"""Items' words and labels as weighed features, and the cosines between them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Array, Arrays, Floats, Item, Keys, distinct, nest, unnest
from penchant_models.features import Description, Vocabulary
from penchant_models.index.scope import Scope
from penchant_models.meanings import Meanings
from penchant_models.neighbours.links import Links
from penchant_models.tallies import Tally, scatter
from penchant_models.world import Basis, ItemTable

_MOST_FEATURES, _SPARE_FEATURES = 32, 4  # of one item
_LEAST_BUCKETS, _MOST_BUCKETS = 2**14, 2**21
_AT_ONCE = 50_000
_MOST_SAMPLED = 200_000
_MOST_HOLDERS, _MOST_READ = 1_000, 3_000  # items, for one feature and for all
_COMMON_READ = 3  # features


class Contents:
    """TF-IDF over hashed features, so that words that training never saw still match between new items.

    Words have even numbers and labels odd ones. An item keeps its 32 weightiest, at 16 bytes each.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._vocabulary, self._meanings = Vocabulary(arrays), Meanings(unnest("meanings", arrays))

    @classmethod
    def fit(cls, items: Sequence[Item]) -> Self:
        sample = list(map(Description.of_item, items[:: 1 + len(items) // _MOST_SAMPLED]))
        vocabulary, meanings = Vocabulary.open(sample), Meanings.fit(sample)
        rows, hashes, _ = _tokens(vocabulary, sample)
        buckets = int(np.clip(32 * len(np.unique(hashes)), _LEAST_BUCKETS, _MOST_BUCKETS))
        holders = np.bincount((hashes % buckets).astype(int), minlength=buckets)
        width = min(_MOST_FEATURES, int(np.bincount(rows, minlength=1).max()) + _SPARE_FEATURES)
        arrays = {**vocabulary.arrays, **nest("meanings", meanings.arrays), "width": np.array(width)}
        arrays["rarity"] = np.log((len(sample) + 2) / (holders + 1)).astype(np.float16)
        encode = cls(arrays).encode_items
        parts = [encode(items[start : start + _AT_ONCE]) for start in range(0, len(items) or 1, _AT_ONCE)]
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        places = np.arange(len(items) + 1) * width
        postings = sp.csr_array(
            (table["weights"].ravel(), table["features"].ravel(), places), (len(items), buckets)
        ).tocsc()
        postings.eliminate_zeros()
        index = Links.of_rows(np.diff(postings.indptr), postings.indices, postings.data)
        return cls(arrays | nest("item", table) | nest("index", index._asdict()))

    @cached_property
    def _index(self) -> Links:
        """From each feature to the trained items that have it."""
        return Links.of(unnest("index", self.arrays))

    @property
    def is_empty(self) -> bool:
        return not self.arrays["item.basis"].any()

    @property
    def has_meanings(self) -> bool:
        return self._meanings.width > 0

    def item_table(self) -> ItemTable:
        return ItemTable(unnest("item", self.arrays))

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        described, rarity = list(map(Description.of_item, items)), self.arrays["rarity"]
        rows, hashes, weights = _tokens(self._vocabulary, described)
        features = (hashes % len(rarity)).astype(np.int32)
        weights = weights * rarity[features]
        order = np.lexsort((features, -weights, rows))
        rows, places = rows[order], np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        kept, shape = places < self.arrays["width"], (len(items), int(self.arrays["width"]))
        table: dict[str, Array] = {
            "features": np.zeros(shape, np.int32),
            "weights": np.zeros(shape, np.float32),
        }
        for name, column in (("features", features), ("weights", weights)):
            table[name][rows[kept], places[kept]] = column[order][kept]
        table["weights"] /= np.linalg.norm(table["weights"], axis=1, keepdims=True) + 1e-9
        table["meaning"] = self._meanings.rows(described)
        return table | {
            "basis": np.where(table["weights"].any(1), Basis.FIELDS, Basis.NOTHING).astype(np.int8)
        }

    @staticmethod
    def profile(items: Keys, weights: Floats, table: ItemTable) -> Tally:
        """The tally of these items' features, once for each column of weights."""
        features, own = table.take("features", items), table.take_or_zeros("weights", items)
        rows, places = np.nonzero(own)
        return Tally.of(features[rows, places], (own[rows, places, None] * weights[rows]).astype(np.float32))

    @staticmethod
    def cosines(profile: Tally, items: Keys, table: ItemTable) -> Floats:
        return profile.match(table.take("features", items), table.take_or_zeros("weights", items))

    def scan(self, profile: Tally, row: Floats, table: ItemTable) -> None:
        """Adds every item's product with a profile of one column."""
        if len(added := table.added):
            changed = row[added] + self.cosines(profile, added, table)[:, 0]
        scatter(*self._index, profile.keys, profile.values.ravel(), row)
        if len(added):
            row[added] = changed

    def nominate(self, profile: Tally, scope: Scope, count: int, table: ItemTable) -> Keys:
        """Items that match a profile of one column.

        It reads the holders of weighty features that are rare, the latest holders of the weightiest
        common ones, and all items that are not as they were trained.
        """
        order, (starts, targets, _) = np.argsort(-profile.values[:, 0], kind="stable"), self._index
        ends = starts[profile.keys[order] + 1]
        holders = ends - starts[profile.keys[order]]
        is_rare = holders <= _MOST_HOLDERS
        kept = order[is_rare & (np.cumsum(holders * is_rare) <= _MOST_READ)]
        keys, sums, _ = self._index.spread(profile.keys[kept], profile.values[kept], len(table.basis))
        found = scope.foremost(keys, sums.ravel(), count)
        common = [targets[end - min(4 * count, _MOST_HOLDERS) : end] for end in ends[~is_rare][:_COMMON_READ]]
        if len(others := distinct(np.concatenate([table.added, *common]))):
            return np.append(
                found, scope.foremost(others, self.cosines(profile, others, table).ravel(), count)
            )
        return found


def _tokens(vocabulary: Vocabulary, described: Sequence[Description]) -> tuple[Array, Array, Array]:
    texts = vocabulary.tokens([Description(one.texts, {}) for one in described])
    labels = vocabulary.tokens([Description((), one.labels) for one in described])
    return (
        np.append(texts[0], labels[0]),
        np.append(texts[1] << np.uint64(1), labels[1] << np.uint64(1) | np.uint64(1)),
        np.append(texts[2], labels[2]),
    )
