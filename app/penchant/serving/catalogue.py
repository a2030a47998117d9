"""This process's copy of the items: their ids, and the columns that filters read."""

from collections.abc import Iterable, Sequence

import numpy as np

from penchant.serving.facets import Facets
from penchant.store.items import ItemRow
from penchant_models.data import UNKNOWN, Column, Keys
from penchant_models.shelf import Listing, Shelf


class Catalogue:
    def __init__(self, rows: Sequence[ItemRow] = ()) -> None:
        self.ids: list[str] = []
        self.shelf, self.facets = Shelf(), Facets()
        self.deleted: dict[str, int] = {}
        self._keys: dict[str, int] = {}
        self._revisions = Column(np.zeros(0, np.int64))
        self.put(rows)

    def put(self, rows: Sequence[ItemRow]) -> None:
        self.shelf.put([_listing(row) for row in rows])
        self.facets.put(rows)
        self.ids += [""] * (len(self.shelf) - len(self.ids))
        self._revisions.grow(len(self.shelf))
        self._revisions.rows[[row.key for row in rows]] = [row.revision for row in rows]
        for row in rows:
            self.ids[row.key] = row.id
            into, out_of = (self.deleted, self._keys) if row.deleted else (self._keys, self.deleted)
            into[row.id] = row.key
            out_of.pop(row.id, None)

    def keys(self, ids: Iterable[str]) -> Keys:
        """`UNKNOWN` for an id that is not stored, or deleted."""
        return np.array([self._keys.get(id_, UNKNOWN) for id_ in ids], np.int32)

    def known_keys(self, ids: Iterable[str]) -> Keys:
        return np.array([self._keys[id_] for id_ in ids if id_ in self._keys], np.int32)

    def revision(self, key: int) -> int:
        return int(self._revisions.rows[key])


def _listing(row: ItemRow) -> Listing:
    expires = np.inf if row.expires_at is None else row.expires_at / 1e6
    return Listing(row.key, not (row.hidden or row.deleted), row.published / 1e6, expires, row.category)
