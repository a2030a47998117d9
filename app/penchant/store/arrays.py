"""Reads stored data into the arrays that models take."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import Connection, bindparam, select, text

from penchant.store import revisions
from penchant.store.database import Database
from penchant.store.dialects import Among, from_json, to_json
from penchant.store.items import ItemRow
from penchant.store.revisions import Revision
from penchant.store.tables import events, items, users
from penchant_models.data import Array, Attributes, Item, Snapshot
from penchant_models.feedback import Log, Signals

_CHUNK = 50_000
_LOG_DTYPES = (np.int32, np.int32, np.float64, np.int32, np.float32)
_LOG = select(*events.c["user_key", "item_key", "time", "type", "value"]).where(
    events.c.seq > bindparam("after"), events.c.seq <= bindparam("until")
)
_LOG_IN_ORDER = _LOG.order_by(events.c.seq)
_HISTORY_COLUMNS = "user_key, item_key, time, e.type, e.value, seq, stamp"
_POSTGRES_HISTORIES = text(f"""
    SELECT {_HISTORY_COLUMNS} FROM json_each_text(CAST(:since AS json)) AS asked, LATERAL (
        SELECT * FROM {events.name}
        WHERE user_key = CAST(asked.key AS bigint) AND seq >= CAST(asked.value AS bigint) OFFSET 0
    ) AS e
""")
_SQLITE_HISTORIES = text(f"""
    SELECT {_HISTORY_COLUMNS} FROM json_each(:since) AS asked CROSS JOIN {events.name} AS e
    ON user_key = CAST(asked.key AS integer) AND seq >= asked.value
""")
_ATTRIBUTES = select(users.c.key, users.c.attributes).where(users.c.attributes.is_not(None))
_SOME_ATTRIBUTES = _ATTRIBUTES.where(Among(users.c.key, "keys"))
_CHANGED = select(items).where(items.c.revision > bindparam("after"))
_LISTINGS = select(*list(items.c)[: ItemRow._fields.index("category") + 1])


class Histories(NamedTuple):
    """Some users' events, by user and then in order of arrival."""

    log: Log
    seq: Array
    stamp: Array

    def of(self, key: int) -> Self:
        rows = slice(*np.searchsorted(self.log.user, [key, key + 1]))
        return type(self)(self.log.rows(rows), self.seq[rows], self.stamp[rows])


def _columns(rows: Sequence[Sequence[Any]], codes: dict[str, int], *more: type) -> list[Array]:
    dtypes = (*_LOG_DTYPES, *more)
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True)) or [()] * len(dtypes)
    for name in dict.fromkeys(columns[3]):
        codes.setdefault(name, len(codes))
    columns[3] = list(map(codes.__getitem__, columns[3]))
    arrays: list[Array] = [np.array(column, dtype) for column, dtype in zip(columns, dtypes, strict=True)]
    arrays[2] /= 1e6
    return arrays


def log(connection: Connection, after: int, until: int) -> Log:
    """The events numbered from after + 1 to until, in order of arrival."""
    codes: dict[str, int] = {}
    whole: list[Array] = [np.empty(max(0, until - after), dtype) for dtype in _LOG_DTYPES]
    filled = 0
    for start in range(after, until, _CHUNK):
        rows = connection.execute(_LOG_IN_ORDER, {"after": start, "until": min(start + _CHUNK, until)}).all()
        for column, part in zip(whole, _columns(rows, codes), strict=True):
            column[filled : filled + len(rows)] = part
        filled += len(rows)
    user, item, time, type_, value = (column[:filled] for column in whole)
    return Log(user, item, time, type_, value, list(codes))


def histories(connection: Connection, since: Mapping[int, int], head: int) -> Histories:
    """For each user key, their events from the given number up to `head`."""
    query = _POSTGRES_HISTORIES if connection.dialect.name == "postgresql" else _SQLITE_HISTORIES
    codes: dict[str, int] = {}
    rows = connection.execute(query, {"since": to_json(since)}).all()
    user, item, time, type_, value, seq, stamp = _columns(rows, codes, np.int64, np.int64)
    order = np.lexsort((seq, user))
    order = order[seq[order] <= head]
    return Histories(Log(user, item, time, type_, value, list(codes)).rows(order), seq[order], stamp[order])


def attributes(connection: Connection, keys: Collection[int]) -> dict[int, str]:
    """As JSON, for those of these users that have any."""
    return dict(connection.execute(_SOME_ATTRIBUTES, {"keys": list(keys)}).all())


def listings(connection: Connection) -> list[ItemRow]:
    """Every item, without the fields that only models read."""
    return [ItemRow(*row) for row in connection.execute(_LISTINGS)]


def changed_items(connection: Connection, after: int) -> list[ItemRow]:
    return list(map(ItemRow._make, connection.execute(_CHANGED, {"after": after})))


def described(row: ItemRow) -> Item:
    tags, labels = from_json(row.tags), from_json(row.attributes)
    return Item(row.key, row.title, row.text, row.category, row.subcategory, tags, labels)


def snapshot(db: Database, weights: Mapping[str, float]) -> tuple[Snapshot, Signals, Revision]:
    with db.snapshot() as connection:
        revision = revisions.latest(connection)
        stored = log(connection, 0, revision.head)
        people: list[Attributes] = [{}] * revision.users
        for key, labels in connection.execute(_ATTRIBUTES):
            people[key] = from_json(labels)
        catalogue = [described(row) for row in sorted(changed_items(connection, 0))]
    signals = Signals.of(stored, weights)
    in_order = stored.rows(np.argsort(stored.time, kind="stable"))
    return Snapshot(signals.weigh(in_order), people, catalogue), signals, revision
