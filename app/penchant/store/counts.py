"""How much is stored."""

from sqlalchemy import func, select

from penchant.store.database import Database
from penchant.store.tables import events, items, users


def counts(db: Database) -> dict[str, int]:
    count = select(func.count())
    queries = {
        "events": count.select_from(events),
        "items": count.select_from(items).where(~items.c.deleted),
        "users": count.select_from(users).where(users.c.alias_of.is_(None)),
    }
    with db.snapshot() as connection:
        return {kind: connection.execute(query).scalar_one() for kind, query in queries.items()}
