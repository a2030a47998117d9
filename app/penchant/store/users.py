"""Users. Every write to a user or their events gives them a new stamp."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from penchant.errors import Invalid, NotFound, shown
from penchant.records.data import Paging, StoredUser, User, UserPage
from penchant.scalars import MOST_ATTRIBUTES
from penchant.store.database import Database
from penchant.store.dialects import Among, from_json, insert_rows, to_json
from penchant.store.revisions import Change, change
from penchant.store.tables import events, users

_NAMED = Among(users.c.id, "ids")
_STAMP = update(users).where(_NAMED).values(stamp=bindparam("new")).returning(users.c.id, users.c.key)


def merged(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None, owner: str) -> dict[str, Any]:
    """Attributes changed key by key. A null removes one."""
    attributes = {name: value for name, value in {**(old or {}), **(new or {})}.items() if value is not None}
    if len(attributes) > MOST_ATTRIBUTES:
        raise Invalid(f'attributes: "{shown(owner)}" would have more than {MOST_ATTRIBUTES}. Remove some.')
    return attributes


def touch(write: Change, ids: Collection[str]) -> dict[str, int]:
    """Stamps these distinct users, creates those that are new, and gives their keys."""
    revision = write.revision
    keys: dict[str, int] = dict(
        write.connection.execute(_STAMP, {"ids": list(ids), "new": revision.stamp}).all()
    )
    if new := {id_: key for key, id_ in enumerate((id_ for id_ in ids if id_ not in keys), revision.users)}:
        insert_rows(write.connection, users, ((key, id_, revision.stamp, None) for id_, key in new.items()))
        revision.users += len(new)
    return keys | new


def put(db: Database, records: Sequence[User]) -> None:
    """Creates or replaces users."""
    attributes = {user.id: to_json(merged(None, user.attributes, user.id)) for user in records}
    with change(db) as write:
        gone = delete(users).where(_NAMED).returning(users.c.id, users.c.key)
        keys: dict[str, int] = dict(write.connection.execute(gone, {"ids": list(attributes)}).all())
        for id_ in attributes:
            if id_ not in keys:
                keys[id_] = write.revision.users
                write.revision.users += 1
        rows = ((keys[id_], id_, write.revision.stamp, text) for id_, text in attributes.items())
        insert_rows(write.connection, users, rows)


def patch(db: Database, user: User) -> StoredUser:
    with change(db) as write:
        old = _get(write.connection, user.id).attributes
        cleared = user.attributes is None and "attributes" in user.model_fields_set
        attributes = {} if cleared else merged(old, user.attributes, user.id)
        values = {"attributes": to_json(attributes), "stamp": write.revision.stamp}
        write.connection.execute(update(users).where(users.c.id == user.id).values(values))
    return StoredUser(id=user.id, attributes=attributes)


def erase(db: Database, id_: str) -> None:
    """Removes a user and their events. Their key is never used again."""
    with change(db) as write:
        key = write.connection.scalar(delete(users).where(users.c.id == id_).returning(users.c.key))
        if key is not None:
            write.connection.execute(delete(events).where(events.c.user_key == key))
            write.revision.erasure = write.revision.number


def get(db: Database, id_: str) -> StoredUser:
    with db.read() as connection:
        return _get(connection, id_)


def page(connection: Connection, paging: Paging) -> UserPage:
    after = paging.after[0] if paging.after else -1
    query = select(users).where(users.c.key > after).order_by(users.c.key).limit(paging.limit + 1)
    rows = connection.execute(query).all()
    found = [
        StoredUser(id=row.id, attributes=from_json(row.attributes) or {}) for row in rows[: paging.limit]
    ]
    return UserPage(users=found, cursor=str(rows[-2].key) if len(rows) > paging.limit else None)


def _get(connection: Connection, id_: str) -> StoredUser:
    row = connection.execute(select(users).where(users.c.id == id_)).first()
    if row is None:
        raise NotFound(f'There is no user "{shown(id_)}". Post them to /v1/users first.')
    return StoredUser(id=id_, attributes=from_json(row.attributes) or {})
