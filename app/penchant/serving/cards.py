"""Items' fields for answers that show them, read when first needed and kept while the item is unchanged."""

from collections.abc import Collection
from contextlib import suppress

from cachetools import LRUCache

from penchant.errors import Unavailable
from penchant.records.data import StoredItem
from penchant.serving.catalogue import Catalogue
from penchant.serving.link import QUICK_SECONDS, Link
from penchant.store import items

_MOST_BYTES = 32 * 2**20
_OVERHEAD = 1_000


class Cards:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._kept = LRUCache[str, tuple[int, StoredItem, int]](_MOST_BYTES, getsizeof=lambda kept: kept[2])

    def of(self, ids: Collection[str], link: Link) -> dict[str, StoredItem]:
        """While the database is down, only those that are kept."""
        found = {}
        for id_, key in zip(ids, self._catalogue.keys(ids).tolist(), strict=True):
            if (kept := self._kept.get(id_)) and kept[0] >= self._catalogue.revision(key):
                found[id_] = kept[1]
        if (missing := [id_ for id_ in ids if id_ not in found]) and link.is_up:
            with suppress(Unavailable):
                for id_, row in link.read(lambda db: items.named(db, missing), QUICK_SECONDS).items():
                    found[id_] = row.stored()
                    size = _OVERHEAD + 2 * sum(len(field) for field in row if isinstance(field, str))
                    if size <= _MOST_BYTES:
                        self._kept[id_] = (row.revision, found[id_], size)
        return found
