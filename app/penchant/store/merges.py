"""Makes two users one, as when a visitor logs in."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import islice

from sqlalchemy import or_, update

from penchant.errors import Conflict, shown
from penchant.records.visitors import MergeReceipt
from penchant.scalars import MOST_ATTRIBUTES
from penchant.store import endings, seats, tables, users
from penchant.store.database import Database
from penchant.store.dialects import to_json
from penchant.store.revisions import Change, change
from penchant.store.tables import events

_LATE_EVENTS = timedelta(minutes=10)


def merge(write: Change, source: str, into: str) -> MergeReceipt:
    """Doing it again changes nothing."""
    connection, people = write.connection, tables.users
    own, into = users.own_id(connection, source), users.own_id(connection, into)
    if own == into:
        return MergeReceipt(user=into, moved=0)
    if own != source:
        # Two people have logged in on one browser, and must not become one.
        raise Conflict(f'"{shown(source)}" was merged into another user. Start a new visitor at each logout.')
    keys = users.touch(write, [source, into])
    kept, offered = (users.find(connection, id_).attributes for id_ in (into, source))
    attributes = dict(islice((kept | offered | kept).items(), MOST_ATTRIBUTES))
    connection.execute(
        update(people)
        .where(people.c.id == into)
        .values(attributes=to_json(attributes), merged=write.revision.number, stamp=write.revision.stamp)
    )
    names = or_(people.c.id == source, people.c.alias_of == source)
    connection.execute(update(people).where(names).values(alias_of=into, attributes=None))
    # Whoever else holds the visitor's token must not keep a way into the account.
    endings.end_tokens(write, [source], _LATE_EVENTS)
    seats.hand_over(connection, source, into)
    moved = connection.execute(
        update(events).where(events.c.user_key == keys[source]).values(user_key=keys[into])
    )
    return MergeReceipt(user=into, moved=moved.rowcount)


def add_aliases(db: Database, owners: Mapping[str, str]) -> None:
    """Only of ids that are not stored, so that no file can make two users one."""
    if owners:
        with change(db) as write:
            endings.end_tokens(write, users.add_aliases(write, owners), _LATE_EVENTS)
