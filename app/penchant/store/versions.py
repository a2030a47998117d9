"""Trained versions, and which one of each model is live."""

import logging
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, func, insert, select, update

from penchant.errors import NotFound, shown
from penchant.records.admin import Order, Version
from penchant.scalars import now
from penchant.store import jobs
from penchant.store.database import Database
from penchant.store.revisions import Revision
from penchant.store.tables import versions

MOST_SUPERSEDED = 10  # of each model
_WRITING_GRACE = timedelta(hours=6)
_WHOLE = versions.c.checksum.is_not(None)
_OVERTAKEN = "Another version was made live while it trained, so it was kept but not made live."

log = logging.getLogger(__name__)


class Bundle(NamedTuple):
    """A version's file, and how much of the data it saw."""

    version: str
    model: str
    revision: int
    head: int
    checksum: str
    size: int


_BUNDLES = select(*versions.c[Bundle._fields]).where(_WHOLE)
_LIVE = _BUNDLES.where(versions.c.live)


def reserve(
    db: Database,
    lease: jobs.Lease,
    params: Mapping[str, Any],
    saw: Revision,
    curves: Mapping[str, list[float]],
) -> str:
    """Names a version before its bundle is written, so that a half-written one can be found and deleted."""
    values = {"version": lease.token, "model": lease.job.model, "params": params, "metrics": {}, "size": 0}
    values |= {
        "revision": saw.number,
        "head": saw.head,
        "live": False,
        "rolled_back": False,
        "curves": curves,
    }
    with db.write() as connection:
        connection.execute(insert(versions).values(values | {"trained_at": now(), "switched_at": now()}))
    return lease.token


def publish(
    db: Database,
    lease: jobs.Lease,
    checksum: str,
    size: int,
    device: str,
    metrics: Mapping[str, float],
    objection: str | None,
) -> None:
    """Ends the job and makes its version live in one commit, if the lease holds and nothing objects."""
    job, version = lease.job, lease.token
    with db.write() as connection:
        old = connection.execute(
            select(*versions.c["switched_at", "rolled_back"]).where(_live(job.model))
        ).first()
        if job.scheduled and old and old.switched_at > job.created_at:
            objection = _OVERTAKEN
        outcome = {"progress": 1, "device": device, "version": version, "metrics": metrics}
        if jobs.finish(
            connection, lease, "rejected" if objection else "succeeded", error=objection, **outcome
        ):
            whole = {"checksum": checksum, "size": size, "metrics": metrics}
            connection.execute(update(versions).where(versions.c.version == version).values(whole))
            if not objection:
                _switch(
                    connection, job.model, version, rolled_back=bool(job.repair and old and old.rolled_back)
                )


def repair(db: Database, bundle: Bundle) -> None:
    """Queues a training in place of a live version whose bundle is lost, unless one is on its way."""
    with db.write() as connection:
        version = live_version(connection, bundle.model)
        if version and version.version == bundle.version and jobs.may_repair(connection, bundle.model):
            jobs.enqueue(connection, Order(bundle.model, version.params), scheduled=True, repair=True)
            log.warning(
                "The bundle of the live %s is missing or damaged, so a training is queued.", bundle.model
            )


def activate(db: Database, version: str) -> Version:
    with db.write() as connection:
        chosen = _get(connection, version)
        rivals = versions.c.live | (versions.c.version == version) | versions.c.version.not_in(jobs.REJECTED)
        newest = connection.scalar(
            select(func.max(versions.c.trained_at)).where(versions.c.model == chosen.model, _WHOLE, rivals)
        )
        _switch(connection, chosen.model, version, rolled_back=chosen.trained_at < newest)
        return _get(connection, version)


def bundle(db: Database, version: str) -> Bundle:
    with db.read() as connection:
        _get(connection, version)
        return Bundle(*connection.execute(_BUNDLES.where(versions.c.version == version)).one())


def live(connection: Connection) -> dict[str, Bundle]:
    return {row.model: Bundle(*row) for row in connection.execute(_LIVE)}


def live_version(connection: Connection, model: str) -> Version | None:
    row = connection.execute(select(versions).where(_live(model))).first()
    return None if row is None else Version.model_validate(row._asdict())


def listed(connection: Connection) -> list[Version]:
    """Newest first."""
    rows = connection.execute(select(versions).where(_WHOLE).order_by(versions.c.trained_at.desc()))
    return [Version.model_validate(row._asdict()) for row in rows]


def retire(db: Database, keep: timedelta) -> dict[str, int]:
    """Takes old versions off the list, and gives the size of each bundle that can now be deleted."""
    retired, superseded = {}, Counter[str]()
    with db.write() as connection:
        query = select(versions).where(~versions.c.live).order_by(versions.c.switched_at.desc())
        for row in connection.execute(query).all():
            age = now() - row.switched_at
            if row.checksum is None:
                expired = row.size > 0 or age > _WRITING_GRACE
            else:
                superseded[row.model] += 1
                expired = age >= keep or superseded[row.model] > MOST_SUPERSEDED
            if expired:
                retired[row.version] = row.size
        connection.execute(update(versions).where(versions.c.version.in_(retired)).values(checksum=None))
    return retired


def forget(db: Database, version: str) -> None:
    with db.write() as connection:
        connection.execute(delete(versions).where(versions.c.version == version, ~_WHOLE))


def _live(model: str) -> ColumnElement[bool]:
    return and_(versions.c.model == model, versions.c.live)


def _switch(connection: Connection, model: str, version: str, *, rolled_back: bool) -> None:
    switch = update(versions).values(switched_at=now())
    connection.execute(switch.where(_live(model)).values(live=False, rolled_back=False))
    connection.execute(switch.where(versions.c.version == version).values(live=True, rolled_back=rolled_back))


def _get(connection: Connection, version: str) -> Version:
    row = connection.execute(select(versions).where(versions.c.version == version, _WHOLE)).first()
    if row is None:
        raise NotFound(f'There is no version "{shown(version)}". GET /v1/admin/models lists them.')
    return Version.model_validate(row._asdict())
