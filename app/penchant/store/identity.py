"""What is made at random on first start and then shared by every replica: a name, a secret and the keys."""

import math
import secrets
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select, update

from penchant.access import KEY_KINDS, SIGNING, Key
from penchant.scalars import now
from penchant.store.database import Database
from penchant.store.revisions import change
from penchant.store.tables import identity, keys


class Identity(NamedTuple):
    deployment: str  # keeps its cache and bundles apart from others'
    secret: str  # signs cursors


def load(db: Database) -> Identity:
    with db.read() as connection:
        values: dict[str, str] = dict(connection.execute(select(identity)).all())
    if not values:
        with db.write() as connection:
            if not (values := dict(connection.execute(select(identity)).all())):
                values = Identity(secrets.token_hex(6), secrets.token_hex(24))._asdict()
                connection.execute(insert(identity), [{"name": n, "value": v} for n, v in values.items()])
                connection.execute(insert(keys), [_new_key(kind) for kind in (*KEY_KINDS, SIGNING)])
    return Identity(**values)


def stored_keys(connection: Connection) -> list[Key]:
    rows = connection.execute(select(keys).where(or_(keys.c.expires_at.is_(None), keys.c.expires_at > now())))
    return [
        Key(row.kind, row.text, row.expires_at.timestamp() if row.expires_at else math.inf) for row in rows
    ]


def rotate(db: Database, kind: str, grace: timedelta) -> str:
    """Makes a new key. No earlier one of its kind outlasts the grace period."""
    new, end = _new_key(kind), now() + grace
    with change(db) as write:
        lasting = or_(keys.c.expires_at.is_(None), keys.c.expires_at > end)
        write.connection.execute(update(keys).where(keys.c.kind == kind, lasting).values(expires_at=end))
        write.connection.execute(delete(keys).where(keys.c.expires_at <= now()))
        write.connection.execute(insert(keys).values(new))
        write.revision.config = write.revision.number
    return new["text"]


def _new_key(kind: str) -> dict[str, str]:
    return {"kind": kind, "text": f"{kind}_{secrets.token_hex(24)}"}
