"""Reads stored data into the arrays that models take."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import Connection, Select, bindparam, literal_column, null, select, text
from xxhash import xxh32_intdigest

from penchant.store import revisions
from penchant.store.database import Database
from penchant.store.dialects import Among, Gathered, entries, from_json, to_json
from penchant.store.items import ItemRow
from penchant.store.revisions import Revision
from penchant.store.tables import events, items, users
from penchant_models.data import Array, Attributes, Item, Snapshot
from penchant_models.feedback import Log, Signals

_CHUNK, _ITEMS_A_CHUNK = 50_000, 20_000
_DTYPES: dict[str, type] = {
    "user_key": np.int32,
    "item_key": np.int32,
    "time": np.float64,
    "type": np.int32,
    "value": np.float32,
}
_DTYPES |= {"seq": np.int64, "stamp": np.int64}
_LOG = select(*map(Gathered, events.c[tuple(_DTYPES)[:6]])).where(
    events.c.seq > bindparam("after"), events.c.seq <= bindparam("until")
)
_LOG_WITH_LISTS = _LOG.add_columns(Gathered(events.c.recommendation_id))
# Both spellings make the planner go user by user through the index, whatever its statistics say.
_HISTORY_SOURCES = {
    "postgresql": f"""{entries("postgresql", "since")} AS asked, LATERAL (
        SELECT * FROM {events.name}
        WHERE user_key = CAST(asked.key AS bigint) AND seq >= CAST(asked.value AS bigint) OFFSET 0) AS e""",
    "sqlite": f"""{entries("sqlite", "since")} AS asked CROSS JOIN {events.name} AS e
        ON user_key = CAST(asked.key AS integer) AND seq >= asked.value""",
}
_HISTORIES = {
    dialect: select(*(Gathered(literal_column(f"e.{name}")) for name in _DTYPES)).select_from(text(source))
    for dialect, source in _HISTORY_SOURCES.items()
}
_ATTRIBUTES = select(users.c.key, users.c.attributes).where(users.c.attributes.is_not(None))
_SOME_ATTRIBUTES = _ATTRIBUTES.where(Among(users.c.key, "keys"))
_CHANGED = select(items).where(items.c.revision > bindparam("after"))
_LISTINGS = select(*(null() if column.name == "text" else column for column in items.c))


class Histories(NamedTuple):
    """Some users' events, by user and then in order of arrival."""

    log: Log
    seq: Array
    stamp: Array

    def of(self, key: int) -> Self:
        rows = slice(*np.searchsorted(self.log.user, [key, key + 1]))
        return type(self)(self.log.rows(rows), self.seq[rows], self.stamp[rows])


def _columns(gathered: Sequence[list[Any] | None], codes: dict[str, int]) -> list[Array]:
    """Arrays in the order of `_DTYPES`, with types as numbers from `codes` and times as seconds."""
    columns = [column or [] for column in gathered]
    for name in dict.fromkeys(columns[3]):
        codes.setdefault(name, len(codes))
    columns[3] = list(map(codes.__getitem__, columns[3]))
    arrays: list[Array] = [
        np.array(column, dtype) for column, dtype in zip(columns, _DTYPES.values(), strict=False)
    ]
    arrays[2] /= 1e6
    return arrays


def _shown_in(ids: Sequence[str | None]) -> Array:
    hashes = {id_: xxh32_intdigest(id_.encode()) | 1 if id_ else 0 for id_ in set(ids)}
    return np.array(list(map(hashes.__getitem__, ids)), np.uint32)


def log(connection: Connection, after: int, until: int, *, lists: bool = False) -> Log:
    """The events numbered from after + 1 to until, in order of arrival. `lists` asks for `shown_in` too."""
    codes: dict[str, int] = {}
    query, dtypes = _LOG_WITH_LISTS if lists else _LOG, [*_DTYPES.values()][:5] + [np.uint32] * lists
    whole: list[Array] = [np.empty(max(0, until - after), dtype) for dtype in dtypes]
    filled = 0
    for start in range(after, until, _CHUNK):
        gathered = connection.execute(query, {"after": start, "until": min(start + _CHUNK, until)}).one()
        *parts, seq = _columns(gathered[:6], codes)
        parts += [_shown_in(ids or []) for ids in gathered[6:]]
        order = np.argsort(seq, kind="stable")
        for column, part in zip(whole, parts, strict=True):
            column[filled : filled + len(seq)] = part[order]
        filled += len(seq)
    user, item, time, type_, value, *shown_in = (column[:filled] for column in whole)
    return Log(user, item, time, type_, value, list(codes), *shown_in)


def histories(connection: Connection, since: Mapping[int, int], head: int) -> Histories:
    """For each user key, their events from the given number up to `head`."""
    codes: dict[str, int] = {}
    gathered = connection.execute(_HISTORIES[connection.dialect.name], {"since": to_json(since)}).one()
    user, item, time, type_, value, seq, stamp = _columns(gathered, codes)
    order = np.lexsort((seq, user))
    order = order[seq[order] <= head]
    return Histories(Log(user, item, time, type_, value, list(codes)).rows(order), seq[order], stamp[order])


def attributes(connection: Connection, keys: Collection[int]) -> dict[int, str]:
    """As JSON, for those of these users that have any."""
    return dict(connection.execute(_SOME_ATTRIBUTES, {"keys": list(keys)}).all())


def listings(connection: Connection, revision: Revision) -> Iterator[list[ItemRow]]:
    """Every item without its text, in chunks."""
    return _in_chunks(connection, revision, _LISTINGS)


def _in_chunks(
    connection: Connection, revision: Revision, query: Select[*tuple[Any, ...]]
) -> Iterator[list[ItemRow]]:
    for start in range(0, revision.items, _ITEMS_A_CHUNK):
        chunk = query.where(items.c.key.between(start, start + _ITEMS_A_CHUNK - 1)).order_by(items.c.key)
        yield list(map(ItemRow._make, connection.execute(chunk).all()))


def changed_items(connection: Connection, after: int) -> list[ItemRow]:
    return list(map(ItemRow._make, connection.execute(_CHANGED, {"after": after})))


def described(row: ItemRow) -> Item:
    tags, labels = from_json(row.tags), from_json(row.attributes)
    return Item(
        row.key, row.title, row.text, row.category, row.subcategory, tags, labels, None, row.published / 1e6
    )


def snapshot(
    db: Database, weights: Mapping[str, float], spare: Callable[[int], int] = lambda head: 0
) -> tuple[Snapshot, Signals, Revision, int]:
    """Given the log's head, `spare` says how many of the latest arrivals to set apart.

    These come last, the revision's head stops short of them, and their number is given too.
    """
    with db.snapshot() as connection:
        revision = revisions.latest(connection)
        stored = log(connection, 0, revision.head, lists=True)
        head = revision.head - spare(revision.head)
        spared = len(log(connection, head, revision.head).time)
        people: list[Attributes] = [{}] * revision.users
        for key, labels in connection.execute(_ATTRIBUTES):
            people[key] = from_json(labels)
        catalogue = [
            described(row) for rows in _in_chunks(connection, revision, select(items)) for row in rows
        ]
    signals = Signals.of(stored, weights)
    first = len(stored.time) - spared
    order = np.append(
        *(
            start + np.argsort(stored.time[start:stop], kind="stable")
            for start, stop in ((0, first), (first, None))
        )
    )
    data = Snapshot(signals.weigh(stored.rows(order)), people, catalogue)
    return data, signals, replace(revision, head=head), spared
