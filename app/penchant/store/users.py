"""Users and their aliases. Every change to a user's row gives them a new stamp.

An alias is a row that names its user, who is never an alias. It stands for them wherever an id is taken.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from penchant.errors import Invalid, NotFound, shown
from penchant.records.data import Paging, StoredUser, User, UserPage
from penchant.scalars import MOST_ATTRIBUTES
from penchant.store.database import Database
from penchant.store.dialects import Among, from_json, insert_rows, to_json
from penchant.store.revisions import Change, change
from penchant.store.tables import users

_NAMED = Among(users.c.id, "ids")
_KEYS = select(users.c.id, users.c.key, users.c.alias_of).where(_NAMED)
_ALIASES = select(users.c.id, users.c.alias_of).where(_NAMED, users.c.alias_of.is_not(None))
_OWNED = select(users.c.id, users.c.alias_of).where(Among(users.c.alias_of, "ids")).order_by(users.c.key)


class _Row(NamedTuple):
    key: int
    id: str
    stamp: int
    attributes: str | None = None
    merged: int = 0
    alias_of: str | None = None


def merged(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None, owner: str) -> dict[str, Any]:
    """Attributes changed key by key. A null removes one."""
    attributes = {name: value for name, value in {**(old or {}), **(new or {})}.items() if value is not None}
    if len(attributes) > MOST_ATTRIBUTES:
        raise Invalid(f'attributes: "{shown(owner)}" would have more than {MOST_ATTRIBUTES}. Remove some.')
    return attributes


def aliases(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    """Those of these ids that are aliases, each with its user's own."""
    return dict(connection.execute(_ALIASES, {"ids": list(ids)}).all())


def own_id(connection: Connection, id_: str) -> str:
    return aliases(connection, [id_]).get(id_, id_)


def touch(write: Change, ids: Collection[str]) -> dict[str, int]:
    """Gives these distinct users' keys, and creates those that are new."""
    rows = write.connection.execute(_KEYS, {"ids": list(ids)}).all()
    keys = {id_: key for id_, key, _ in rows}
    if named := {id_: own for id_, _, own in rows if own is not None}:
        own_keys = touch(write, set(named.values()))
        keys |= {alias: own_keys[own] for alias, own in named.items()}
    if new := [_new_row(write, id_) for id_ in ids if id_ not in keys]:
        insert_rows(write.connection, users, new)
    return keys | {row.id: row.key for row in new}


def put(db: Database, records: Sequence[User]) -> None:
    """Creates or replaces users."""
    given = [(user.id, to_json(merged(None, user.attributes, user.id))) for user in records]
    with change(db) as write:
        own = aliases(write.connection, [id_ for id_, _ in given])
        attributes = {own.get(id_, id_): text for id_, text in given}
        gone = write.connection.execute(
            delete(users).where(_NAMED).returning(users), {"ids": list(attributes)}
        )
        old = {row.id: row for row in map(_Row._make, gone)}
        rows = [
            (old.get(id_) or _new_row(write, id_))._replace(stamp=write.revision.stamp, attributes=text)
            for id_, text in attributes.items()
        ]
        insert_rows(write.connection, users, rows)


def add_aliases(write: Change, owners: Mapping[str, str]) -> list[str]:
    """Gives the ids that were new."""
    taken = set(write.connection.scalars(_KEYS, {"ids": list(owners)}))
    own = aliases(write.connection, set(owners.values()))
    rows = [
        _new_row(write, alias)._replace(alias_of=own.get(owner, owner))
        for alias, owner in owners.items()
        if alias not in taken
    ]
    insert_rows(write.connection, users, rows)
    return [row.id for row in rows]


def aliases_by_user(connection: Connection, ids: Collection[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for alias, own in connection.execute(_OWNED, {"ids": list(ids)}):
        found.setdefault(own, []).append(alias)
    return found


def patch(db: Database, user: User) -> StoredUser:
    with change(db) as write:
        old = find(write.connection, user.id)
        cleared = user.attributes is None and "attributes" in user.model_fields_set
        attributes = {} if cleared else merged(old.attributes, user.attributes, user.id)
        values = {"attributes": to_json(attributes), "stamp": write.revision.stamp}
        write.connection.execute(update(users).where(users.c.id == old.id).values(values))
    return StoredUser(id=old.id, attributes=attributes)


def get(db: Database, id_: str) -> StoredUser:
    with db.read() as connection:
        return find(connection, id_)


def is_stored(db: Database, id_: str) -> bool:
    with db.read() as connection:
        return connection.scalar(select(users.c.key).where(users.c.id == id_)) is not None


def page(connection: Connection, paging: Paging) -> UserPage:
    after = paging.after[0] if paging.after else -1
    query = select(users).where(users.c.key > after, users.c.alias_of.is_(None)).order_by(users.c.key)
    rows = connection.execute(query.limit(paging.limit + 1)).all()
    found = [
        StoredUser(id=row.id, attributes=from_json(row.attributes) or {}) for row in rows[: paging.limit]
    ]
    return UserPage(users=found, cursor=str(rows[-2].key) if len(rows) > paging.limit else None)


def find(connection: Connection, id_: str) -> StoredUser:
    row = connection.execute(select(users).where(users.c.id == id_)).first()
    if row is None:
        raise NotFound(f'There is no user "{shown(id_)}". Post them to /v1/users first.')
    if row.alias_of is not None:
        return find(connection, row.alias_of)
    return StoredUser(id=id_, attributes=from_json(row.attributes) or {})


def _new_row(write: Change, id_: str) -> _Row:
    write.revision.users += 1
    return _Row(write.revision.users - 1, id_, write.revision.stamp)
