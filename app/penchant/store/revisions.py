"""Numbers every change to the data, keys and scenarios, so that a replica can tell what it has missed."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Select, bindparam, delete, insert, select

from penchant.scalars import now, to_micros
from penchant.store.database import Database
from penchant.store.dialects import Among
from penchant.store.tables import events, revisions, users

_KEPT = 10_000  # a replica that is further behind than this loads everything again


@dataclass(slots=True)
class Revision:
    number: int = 0
    stamp: int = 0  # random, so that a restored database cannot pass for the one it replaced
    head: int = 0  # the newest event's number
    users: int = 0  # how many user keys have been handed out
    items: int = 0
    catalogue: int = 0  # the last revision that changed an item
    erasure: int = 0  # the last revision that removed a user
    config: int = 0  # the last revision that changed a key or a scenario


class Change(NamedTuple):
    """A write in progress. It brings `revision` up to date as it goes."""

    connection: Connection
    revision: Revision
    time: int


class UserMark(NamedTuple):
    id: str  # their own, if they were asked for by an alias
    key: int
    stamp: int  # of their row and their last event together
    merged: int  # the last revision that merged another user into them
    row_stamp: int  # of their row alone, which holds their attributes


class Pulse(NamedTuple):
    revision: Revision
    continuous: bool  # whether it grew out of the revision that the caller knew
    users: dict[str, UserMark]


def newest_first(column: Column[Any], user_key: object) -> Select[Any]:
    """Of one user's events. Only their index gives this order, so no planner walks the whole log."""
    own = events.c.user_key.between(user_key, user_key)
    return select(column).where(own).order_by(events.c.user_key.desc(), events.c.seq.desc())


_LATEST = select(revisions).order_by(revisions.c.number.desc()).limit(1)
_INSERT = insert(revisions)
_newest = _LATEST.subquery()
_PULSE = select(
    _newest,
    select(revisions.c.stamp).where(revisions.c.number == bindparam("known")).scalar_subquery(),
    *users.c["alias_of", "id", "key", "stamp", "merged"],
    newest_first(events.c.stamp, users.c.key).limit(1).correlate(users).scalar_subquery(),
).outerjoin(users, Among(users.c.id, "ids"))


def latest(connection: Connection) -> Revision:
    return Revision(*(connection.execute(_LATEST).first() or ()))


@contextmanager
def change(db: Database) -> Iterator[Change]:
    with db.write() as connection:
        last = latest(connection)
        revision = replace(last, number=last.number + 1, stamp=secrets.randbits(63))
        yield Change(connection, revision, to_micros(now()))
        connection.execute(_INSERT, {name: getattr(revision, name) for name in Revision.__slots__})
        if revision.number % (_KEPT // 10) == 0:
            connection.execute(delete(revisions).where(revisions.c.number < revision.number - _KEPT))


def pulse(connection: Connection, known: Revision, user_ids: Sequence[str]) -> Pulse:
    """Where the data stands, and these users' stamps, in one statement."""
    rows = connection.execute(_PULSE, {"known": known.number, "ids": user_ids}).all()
    if not rows:
        return Pulse(Revision(), known.number == 0, {})
    *newest, known_stamp = rows[0][:-6]
    marks, aliases = {}, {}
    for alias_of, id_, key, stamp, merged, last in (row[-6:] for row in rows):
        if alias_of is not None:
            aliases[id_] = alias_of
        elif id_ is not None:
            marks[id_] = UserMark(id_, key, (3 * stamp + (last or 0)) % 2**63, merged, stamp)
    if aliases and (unasked := set(aliases.values()).difference(user_ids)):
        return pulse(connection, known, [*user_ids, *unasked])
    marks |= {alias: marks[own] for alias, own in aliases.items()}
    return Pulse(Revision(*newest), (known_stamp or 0) == known.stamp, marks)
