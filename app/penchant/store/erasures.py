"""Erases users, and remembers a hash of each id for as long as one of their tokens could last."""

from collections.abc import Collection
from datetime import timedelta
from hashlib import blake2b

from sqlalchemy import Connection, delete, or_, select

from penchant.access import ANONYMOUS_SECONDS, Token
from penchant.scalars import now, to_micros
from penchant.store import tables, users
from penchant.store.database import Database
from penchant.store.dialects import Among, insert_rows
from penchant.store.revisions import change
from penchant.store.tables import erasures, events, seats

_REMEMBERED = timedelta(days=1, seconds=ANONYMOUS_SECONDS)
_NAMED = Among(erasures.c.digest, "digests")
_STAMPS = select(erasures.c.digest, erasures.c.stamp).where(_NAMED)


def erase(db: Database, id_: str) -> set[str]:
    """Removes a user with their events and aliases, and gives every id they had. No key is used again."""
    with change(db) as write:
        connection, people = write.connection, tables.users
        own = users.own_id(connection, id_)
        gone = delete(people).where(or_(people.c.id == own, people.c.alias_of == own))
        keys: dict[str, int] = dict(connection.execute(gone.returning(people.c.id, people.c.key)).all())
        if keys:
            connection.execute(delete(events).where(events.c.user_key == keys[own]))
            write.revision.erasure = write.revision.number
        connection.execute(delete(seats).where(seats.c.user_id == own))
        digests = list(map(_digest, ids := {own, *keys}))
        connection.execute(delete(erasures).where(_NAMED), {"digests": digests})
        insert_rows(connection, erasures, [(digest, write.revision.stamp, write.time) for digest in digests])
    return ids


def epoch(connection: Connection, user: str) -> int:
    """What a new token for this user has to carry."""
    row = connection.execute(_STAMPS, {"digests": [_digest(user)]}).first()
    return row.stamp if row else 0


def ended(connection: Connection, tokens: Collection[Token]) -> set[Token]:
    """Those that were issued before their user was erased."""
    if not tokens:
        return set()
    digests = {token: _digest(token.user) for token in tokens}
    stamps: dict[str, int] = dict(connection.execute(_STAMPS, {"digests": list(digests.values())}).all())
    return {token for token, digest in digests.items() if stamps.get(digest, token.epoch) != token.epoch}


def forget_old(db: Database) -> None:
    with db.write() as connection:
        connection.execute(delete(erasures).where(erasures.c.time < to_micros(now() - _REMEMBERED)))


def _digest(user: str) -> str:
    return blake2b(user.encode(), digest_size=16, person=b"erasure").hexdigest()
