"""The event log. It only grows, except when users are erased or merged."""

from collections.abc import Iterator, Sequence
from itertools import compress, count, repeat
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select, tuple_

from penchant.errors import Invalid
from penchant.records.data import DEFAULT_TYPE, Event, EventPage, EventPaging, StoredEvent
from penchant.scalars import from_micros, now, to_micros
from penchant.store import items, revisions, tables, tallies, users
from penchant.store.database import Database
from penchant.store.dialects import Among, insert_rows
from penchant.store.revisions import Change
from penchant.store.tables import events, imports

_CHUNK = 50_000
_MOST_SORTED = 2_000


class NewEvent(NamedTuple):
    user: str
    item: str
    time: int | None
    type: str
    value: float | None
    revenue: float | None
    id: str | None
    recommendation_id: str | None

    @classmethod
    def of(cls, e: Event) -> NewEvent:
        assert e.user is not None
        time = None if e.time is None else to_micros(e.time)
        return cls(
            e.user, e.item, time, e.type or DEFAULT_TYPE, e.value, e.revenue, e.id, e.recommendation_id
        )


_TAKEN_IDS = select(events.c.id).where(Among(events.c.id, "ids"), events.c.id.is_not(None))
_NAMED = (
    select(
        tables.users.c.id.label("user"),
        tables.items.c.id.label("item"),
        *events.c["time", "type", "value", "revenue", "id", "recommendation_id"],
    )
    .join_from(events, tables.users, tables.users.c.key == events.c.user_key)
    .join(tables.items, tables.items.c.key == events.c.item_key)
)


def append(db: Database, batch: Sequence[tuple[Any, ...]]) -> list[bool]:
    """Stores rows shaped like `NewEvent` in one commit, and tells for each whether it was new."""
    with revisions.change(db) as write:
        return add(write, list(zip(*batch, strict=True)))


def add(write: Change, columns: Sequence[Sequence[Any]], known: items.Known | None = None) -> list[bool]:
    """For the columns of `NewEvent`. A caller with many commits can pass the same `known` to each."""
    is_new = _unseen(write.connection, columns[6]) if columns else []
    if not any(is_new):
        return is_new
    if not all(is_new):
        columns = [list(compress(column, is_new)) for column in columns]
    user, item, times, *rest = columns
    if None in times:
        times = [write.time if time is None else time for time in times]
    earliest: dict[str, int] = {}
    for id_, time in zip(item, times, strict=True):
        if earliest.setdefault(id_, time) > time:
            earliest[id_] = time
    user_keys = users.touch(write, dict.fromkeys(user))
    item_keys = items.touch(write, earliest, {} if known is None else known)
    keys = map(user_keys.__getitem__, user), map(item_keys.__getitem__, item)
    head, write.revision.head = write.revision.head, write.revision.head + len(times)
    rows = zip(count(head + 1), repeat(write.revision.stamp), *keys, times, *rest, strict=False)
    insert_rows(write.connection, events, rows)
    tallies.count_events(write.connection, head, write.revision.head)
    return is_new


def _unseen(connection: Connection, ids: Sequence[str | None]) -> list[bool]:
    given = [id_ for id_ in ids if id_ is not None]
    if not given:
        return [True] * len(ids)
    taken, unseen = set(connection.scalars(_TAKEN_IDS, {"ids": given})), []
    for id_ in ids:
        unseen.append(id_ is None or id_ not in taken)
        taken.add(id_)
    return unseen


def page(connection: Connection, paging: EventPaging) -> EventPage:
    """One user's events in order of time; otherwise in order of arrival."""
    order = [events.c.seq] if paging.user is None else [events.c.time, events.c.seq]
    query = _NAMED.add_columns(events.c.seq).order_by(*order).limit(paging.limit + 1)
    if paging.user is not None:
        query = query.where(tables.users.c.id == users.own_id(connection, paging.user))
    if paging.item is not None:
        query = query.where(tables.items.c.id == paging.item)
    if paging.after:
        if len(paging.after) != len(order):
            raise Invalid("cursor: it belongs to another listing. Ask again with the same user and item.")
        query = query.where(
            tuple_(*order) > tuple_(*paging.after[::-1], types=[column.type for column in order])
        )
    rows = connection.execute(query).all()
    found = [StoredEvent(**row._asdict() | {"time": from_micros(row.time)}) for row in rows[: paging.limit]]
    if len(rows) <= paging.limit:
        return EventPage(events=found, cursor=None)
    return EventPage(events=found, cursor="_".join(map(str, (rows[-2].seq, rows[-2].time)[: len(order)])))


def latest(connection: Connection, limit: int, user: str | None = None) -> list[NewEvent]:
    """The newest by time among the last to arrive, of one user or of all."""
    last = select(events.c.seq).order_by(events.c.seq.desc()).limit(limit)
    if user is not None:
        key = connection.scalar(select(tables.users.c.key).where(tables.users.c.id == user))
        last = revisions.newest_first(events.c.seq, key).limit(_MOST_SORTED)
    query = _NAMED.where(Among(events.c.seq, "seqs")).order_by(events.c.time.desc(), events.c.seq.desc())
    return list(
        map(NewEvent._make, connection.execute(query.limit(limit), {"seqs": connection.scalars(last).all()}))
    )


def scan(db: Database, between: tuple[int, int] | None = None) -> Iterator[list[NewEvent]]:
    """The whole log at one moment, or its part between two times, in chunks."""
    query = _NAMED if between is None else _NAMED.where(events.c.time.between(*between))
    with db.snapshot() as connection:
        for start in range(0, revisions.latest(connection).head, _CHUNK):
            chunk = query.where(events.c.seq > start, events.c.seq <= start + _CHUNK).order_by(events.c.seq)
            if rows := connection.execute(chunk).all():
                yield list(map(NewEvent._make, rows))


def import_time(db: Database, digest: str) -> int:
    """When the file with this digest was first imported, which is now if it never was."""
    with db.write() as connection:
        time: int | None = connection.scalar(select(imports.c.time).where(imports.c.digest == digest))
        if time is None:
            time = to_micros(now())
            connection.execute(insert(imports).values(digest=digest, time=time))
    return time
