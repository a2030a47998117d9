"""How much is stored."""

from sqlalchemy import func, select

from penchant.store import tallies
from penchant.store.database import Database
from penchant.store.tables import items, users


def counts(db: Database) -> dict[str, int]:
    count, days = select(func.count()), tallies.since(db, tallies.DAY, -tallies.DAY)
    queries = {"items": count.where(~items.c.deleted), "users": count.where(users.c.alias_of.is_(None))}
    with db.read() as connection:
        found = {kind: connection.execute(query).scalar_one() for kind, query in queries.items()}
    return {"events": sum(day.amount for day in days if day.kind in ("event", "listed")), **found}
