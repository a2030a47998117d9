"""What is made at random on first start and then shared by every replica: a name and the keys."""

import secrets

from sqlalchemy import insert, select

from penchant.store.database import Database
from penchant.store.tables import identity

_KINDS = ("admin", "api")


def load(db: Database) -> tuple[str, dict[str, str]]:
    """The deployment's name, which keeps its cache and bundles apart from others', and its keys by kind."""
    with db.read() as connection:
        values: dict[str, str] = dict(connection.execute(select(identity)).all())
    if not values:
        made = {"deployment": secrets.token_hex(6)} | {
            kind: f"{kind}_{secrets.token_hex(24)}" for kind in _KINDS
        }
        with db.write() as connection:
            if not (values := dict(connection.execute(select(identity)).all())):
                connection.execute(insert(identity), [{"name": n, "value": v} for n, v in made.items()])
                values = made
    return values["deployment"], {kind: values[kind] for kind in _KINDS}
