"""Which training workers are alive."""

from datetime import timedelta

from sqlalchemy import Connection, delete, func, insert, select

from penchant.scalars import now
from penchant.store.database import Database
from penchant.store.tables import workers

BEAT = timedelta(seconds=10)
_SILENCE = 3 * BEAT


def report(db: Database, name: str, *, alive: bool) -> None:
    with db.write() as connection:
        connection.execute(
            delete(workers).where((workers.c.name == name) | (workers.c.seen_at < now() - _SILENCE))
        )
        if alive:
            connection.execute(insert(workers).values(name=name, seen_at=now()))


def alive(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(workers.c.seen_at >= now() - _SILENCE)).scalar_one()
