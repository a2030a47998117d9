"""Stored requests and their variants."""

import json
import secrets

from sqlalchemy import Connection, delete, insert, select

from penchant.errors import Invalid, NotFound, shown
from penchant.records.scenarios import Scenario, StoredScenario
from penchant.scalars import now
from penchant.store.database import Database
from penchant.store.revisions import Change, change
from penchant.store.tables import scenarios, seats


def listed(connection: Connection) -> dict[str, StoredScenario]:
    rows = connection.execute(select(scenarios).order_by(scenarios.c.name))
    return {row.name: StoredScenario(**row._asdict()) for row in rows}


def get(connection: Connection, name: str) -> StoredScenario:
    if (row := connection.execute(select(scenarios).where(scenarios.c.name == name)).first()) is None:
        raise no_such_scenario(name)
    return StoredScenario(**row._asdict())


def put(db: Database, name: str, scenario: Scenario) -> StoredScenario:
    """Starts a new run, unless the variants are the ones that are stored."""
    if "/" in name or name in (".", ".."):
        raise Invalid("name: it is part of a URL, so it cannot hold a slash or be only dots.")
    variants = scenario.model_dump(mode="json")["variants"]
    with change(db) as write:
        old = write.connection.scalar(select(scenarios.c.variants).where(scenarios.c.name == name))
        if json.dumps(old, sort_keys=True) != json.dumps(variants, sort_keys=True):
            _clear(write, name)
            new = {"name": name, "run": secrets.token_hex(5), "variants": variants, "started_at": now()}
            write.connection.execute(insert(scenarios).values(new))
        else:
            # Their order decides the control.
            write.connection.execute(
                scenarios.update().where(scenarios.c.name == name).values(variants=variants)
            )
        write.revision.config = write.revision.number
        return get(write.connection, name)


def remove(db: Database, name: str) -> None:
    with change(db) as write:
        _clear(write, name)
        write.revision.config = write.revision.number


def no_such_scenario(name: str) -> NotFound:
    return NotFound(f'There is no scenario "{shown(name)}". PUT it to /v1/admin/scenarios/NAME first.')


def _clear(write: Change, name: str) -> None:
    run = write.connection.scalar(
        delete(scenarios).where(scenarios.c.name == name).returning(scenarios.c.run)
    )
    write.connection.execute(delete(seats).where(seats.c.run == run))
