"""The catalogue. A deleted item keeps its key and id, so that a late event cannot bring it back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, text

from penchant.errors import NotFound, shown
from penchant.records.data import Item, ItemPage, Paging, StoredItem
from penchant.scalars import from_micros, to_micros
from penchant.store.database import Database
from penchant.store.dialects import Among, Gathered, entries, from_json, insert_rows, to_json
from penchant.store.revisions import Change, change
from penchant.store.tables import items
from penchant.store.users import merged


class ItemRow(NamedTuple):
    key: int
    id: str
    revision: int
    first_seen: int  # its arrival, or its earliest event if that is earlier
    deleted: bool = False
    hidden: bool = False
    published_at: int | None = None
    expires_at: int | None = None
    category: str | None = None
    subcategory: str | None = None
    title: str | None = None
    text: str | None = None
    tags: str | None = None
    attributes: str | None = None

    @property
    def published(self) -> int:
        return self.first_seen if self.published_at is None else self.published_at

    def blank(self) -> ItemRow:
        return ItemRow(self.key, self.id, self.revision, self.first_seen)

    def given(self, item: Item) -> ItemRow:
        """This row with the fields that the record sets."""
        fields: dict[str, Any] = {name: getattr(item, name) for name in item.model_fields_set}
        for name, value in fields.items():
            if name == "attributes" and value is not None:
                fields[name] = to_json(merged(from_json(self.attributes), value, self.id))
            elif name == "tags":
                fields[name] = to_json(value)
            elif name == "hidden":
                fields[name] = bool(value)
            elif isinstance(value, datetime):
                fields[name] = to_micros(value)
        return self._replace(**fields)

    def stored(self) -> StoredItem:
        return StoredItem(
            id=self.id,
            title=self.title,
            text=self.text,
            category=self.category,
            subcategory=self.subcategory,
            tags=from_json(self.tags) or [],
            attributes=from_json(self.attributes) or {},
            published_at=from_micros(self.published),
            expires_at=None if self.expires_at is None else from_micros(self.expires_at),
            hidden=self.hidden,
        )


# Items' keys and `first_seen` by id. As a key never changes and that time only falls, they can be kept.
Known = dict[str, tuple[int, int]]

_MOST_KNOWN = 1_000_000  # about 250 MB
_NAMED = Among(items.c.id, "ids")
_ROWS = select(items).where(_NAMED)
_DELETE = delete(items).where(_NAMED)
_SEEN = select(items.c.id).where(_NAMED)
_KNOWN = select(*map(Gathered, items.c["id", "key", "first_seen"])).where(_NAMED)
_BACKDATE = f"""UPDATE {items.name} SET first_seen = CAST(earlier.value AS bigint), revision = :revision
    FROM {{}} AS earlier WHERE {items.name}.key = CAST(earlier.key AS bigint)"""


def touch(write: Change, earliest: Mapping[str, int], known: Known) -> dict[str, int]:
    """Notes each item's earliest event in a batch, creates the items that are new, and gives their keys."""
    connection, revision = write.connection, write.revision
    if len(known) > _MOST_KNOWN:
        known.clear()
    if unsure := [id_ for id_, time in earliest.items() if id_ not in known or time < known[id_][1]]:
        columns = connection.execute(_KNOWN, {"ids": unsure}).one()
        found = list(zip(*(column or [] for column in columns), strict=True))
        known.update((id_, (key, min(seen, earliest[id_]))) for id_, key, seen in found)
        backdated = {key: earliest[id_] for id_, key, seen in found if earliest[id_] < seen}
        if backdated:
            statement = text(_BACKDATE.format(entries(connection.dialect.name, "times")))
            connection.execute(statement, {"times": to_json(backdated), "revision": revision.number})
        if new := [
            _new_row(write, id_, min(earliest[id_], write.time)) for id_ in unsure if id_ not in known
        ]:
            insert_rows(connection, items, new)
            known.update((row.id, (row.key, row.first_seen)) for row in new)
        if backdated or new:
            revision.catalogue = revision.number
    return {id_: known[id_][0] for id_ in earliest}


def put(db: Database, records: Sequence[Item]) -> None:
    """Creates or replaces items, keeping `hidden` and `published_at` unless they are given."""

    def replace(write: Change, old: ItemRow | None, item: Item) -> ItemRow:
        old = old or _new_row(write, item.id, write.time)
        new = old.blank().given(item)
        return new._replace(
            hidden=old.hidden if item.hidden is None else new.hidden,
            published_at=old.published_at if item.published_at is None else new.published_at,
        )

    _rewrite(db, records, replace)


def patch(db: Database, records: Sequence[Item]) -> Collection[ItemRow]:
    return _rewrite(db, records, lambda _, old, item: _present(old, item.id).given(item))


def remove(db: Database, id_: str) -> None:
    def bury(write: Change, old: ItemRow | None, item: Item) -> ItemRow:
        return (old or _new_row(write, item.id, write.time)).blank()._replace(deleted=True)

    _rewrite(db, [Item(id=id_)], bury)


def add_deleted(db: Database, ids: Sequence[str]) -> None:
    """An item that is stored already stays as it is."""

    def bury(write: Change, old: ItemRow | None, item: Item) -> ItemRow:
        return old or _new_row(write, item.id, write.time)._replace(deleted=True)

    _rewrite(db, [Item(id=id_) for id_ in ids], bury)


def deleted_ids(db: Database) -> set[str]:
    with db.read() as connection:
        return set(connection.scalars(select(items.c.id).where(items.c.deleted)))


def get(db: Database, id_: str) -> StoredItem:
    with db.read() as connection:
        return _present(named(connection, [id_]).get(id_), id_).stored()


def named(connection: Connection, ids: Collection[str]) -> dict[str, ItemRow]:
    return {row.id: row for row in map(ItemRow._make, connection.execute(_ROWS, {"ids": list(ids)}))}


def seen(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of these ids that have a row, if only as deleted."""
    return set(connection.scalars(_SEEN, {"ids": list(ids)}))


def page(connection: Connection, paging: Paging) -> ItemPage:
    after = paging.after[0] if paging.after else -1
    query = select(items).where(items.c.key > after, ~items.c.deleted).order_by(items.c.key)
    rows = list(map(ItemRow._make, connection.execute(query.limit(paging.limit + 1))))
    cursor = str(rows[-2].key) if len(rows) > paging.limit else None
    return ItemPage(items=[row.stored() for row in rows[: paging.limit]], cursor=cursor)


def no_such_item(id_: str) -> NotFound:
    return NotFound(f'There is no item "{shown(id_)}". Post it to /v1/items first.')


def _present(row: ItemRow | None, id_: str) -> ItemRow:
    if row is None or row.deleted:
        raise no_such_item(id_)
    return row


def _new_row(write: Change, id_: str, first_seen: int) -> ItemRow:
    write.revision.items += 1
    return ItemRow(write.revision.items - 1, id_, write.revision.number, first_seen)


def _rewrite(
    db: Database, records: Sequence[Item], edit: Callable[[Change, ItemRow | None, Item], ItemRow]
) -> Collection[ItemRow]:
    """Applies the records in order. Rows that end as they were are left alone, so replicas skip them."""
    with change(db) as write:
        before = named(write.connection, {item.id for item in records})
        after = dict(before)
        for item in records:
            after[item.id] = edit(write, after.get(item.id), item)
        number = write.revision.number
        if changed := [row._replace(revision=number) for id_, row in after.items() if row != before.get(id_)]:
            write.connection.execute(_DELETE, {"ids": [row.id for row in changed if row.id in before]})
            insert_rows(write.connection, items, changed)
            write.revision.catalogue = number
    return after.values()
