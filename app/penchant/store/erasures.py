"""Erases a user from every table."""

from sqlalchemy import delete, or_

from penchant.store import endings, tables, tallies, users
from penchant.store.database import Database
from penchant.store.revisions import change
from penchant.store.tables import events, seats


def erase(db: Database, id_: str) -> set[str]:
    """Removes a user with their events and aliases, and gives every id they had. No key is used again."""
    with change(db) as write:
        connection, people = write.connection, tables.users
        own = users.own_id(connection, id_)
        gone = delete(people).where(or_(people.c.id == own, people.c.alias_of == own))
        keys: dict[str, int] = dict(connection.execute(gone.returning(people.c.id, people.c.key)).all())
        if keys:
            tallies.discount_user(connection, keys[own], write.revision.head)
            connection.execute(delete(events).where(events.c.user_key == keys[own]))
            write.revision.erasure = write.revision.number
        connection.execute(delete(seats).where(seats.c.user_id == own))
        endings.end_tokens(write, ids := {own, *keys})
    return ids
