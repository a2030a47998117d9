"""The training queue. A job is held on a lease, so a dead worker's job is taken again."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Row, Select, and_, delete, insert, or_, select, update

from penchant.errors import Conflict, NotFound, shown
from penchant.records.admin import Job, Order, Status
from penchant.scalars import now
from penchant.store import revisions, tallies
from penchant.store.database import Database
from penchant.store.tables import jobs

LEASE = timedelta(seconds=20)
MOST_ATTEMPTS = 3
REJECTED = select(jobs.c.version).where(jobs.c.status == "rejected")
_KEPT = 1_000
_MOST_REPAIRS_AN_HOUR = 3
_OPEN = jobs.c.status.in_(["queued", "running"])
_NEWEST_FIRST = select(jobs).order_by(jobs.c.created_at.desc())


class Lease(NamedTuple):
    job: Job
    token: str

    def holds(self) -> ColumnElement[bool]:
        return and_(jobs.c.id == self.job.id, jobs.c.lease == self.token, jobs.c.status == "running")


class LastJob(NamedTuple):
    """A model's newest job, and where the data stood when it was queued."""

    revision: int
    head: int
    version: str | None
    status: Status
    finished_at: datetime | None


def enqueue(connection: Connection, order: Order, *, scheduled: bool = False, repair: bool = False) -> Job:
    revision = revisions.latest(connection)
    values = {
        "id": str(uuid4()),
        **order._asdict(),
        "scheduled": scheduled,
        "repair": repair,
        "created_at": now(),
    }
    values |= {
        "status": "queued",
        "progress": 0,
        "attempts": 0,
        "revision": revision.number,
        "head": revision.head,
    }
    oldest_kept = _NEWEST_FIRST.with_only_columns(jobs.c.created_at).offset(_KEPT).limit(1).scalar_subquery()
    connection.execute(delete(jobs).where(jobs.c.created_at <= oldest_kept, ~_OPEN))
    return _job(connection.execute(insert(jobs).values(values).returning(jobs)).one())


def start(db: Database, order: Order) -> Lease:
    """A new job that the caller runs itself."""
    with db.write() as connection:
        return _lease(connection, enqueue(connection, order).id)


def claim(db: Database) -> Lease | None:
    """The oldest job that waits or was abandoned. Each model trains one job at a time."""
    with db.read() as connection:
        if connection.execute(_claimable()).first() is None:
            return None
    with db.write() as connection:
        while (row := connection.execute(_claimable()).first()) is not None:
            if row.attempts < MOST_ATTEMPTS:
                return _lease(connection, row.id)
            error = f"Its worker stopped {MOST_ATTEMPTS} times while running it. Check the worker's memory."
            _end(connection, jobs.c.id == row.id, "failed", error=error)
    return None


def renew(db: Database, lease: Lease, **news: Any) -> bool:
    """Extends the lease. False if the job was cancelled or taken by another worker."""
    with db.write() as connection:
        renewal = update(jobs).where(lease.holds()).values(lease_until=now() + LEASE, **news)
        return connection.execute(renewal).rowcount == 1


def finish(connection: Connection, lease: Lease, status: Status, **outcome: Any) -> bool:
    return _end(connection, lease.holds(), status, **outcome)


def hand_back(db: Database, lease: Lease) -> None:
    with db.write() as connection:
        waiting = {"status": "queued", "progress": 0, "attempts": jobs.c.attempts - 1}
        connection.execute(update(jobs).where(lease.holds()).values(waiting))


def cancel(db: Database, id_: str) -> Job:
    with db.write() as connection:
        _end(connection, and_(jobs.c.id == id_, _OPEN), "cancelled")
        job = _get(connection, id_)
    if job.status != "cancelled":
        raise Conflict(f"The job has already ended as {job.status}, so there is nothing to cancel.")
    return job


def get(db: Database, id_: str) -> Job:
    with db.read() as connection:
        return _get(connection, id_)


def recent(connection: Connection, limit: int, status: Status | None = None) -> list[Job]:
    query = _NEWEST_FIRST if status is None else _NEWEST_FIRST.where(jobs.c.status == status)
    return [_job(row) for row in connection.execute(query.limit(limit))]


def last(connection: Connection, model: str) -> LastJob | None:
    query = _NEWEST_FIRST.with_only_columns(*jobs.c[LastJob._fields]).where(jobs.c.model == model)
    row = connection.execute(query.limit(1)).first()
    return None if row is None else LastJob(*row)


def is_queued(connection: Connection, order: Order) -> bool:
    waiting = select(*jobs.c[Order._fields]).where(jobs.c.status == "queued", ~jobs.c.scheduled)
    return order in map(Order._make, connection.execute(waiting).all())


def may_repair(connection: Connection, model: str) -> bool:
    """Repairs are limited, as a model store that is not shared would lose each new bundle too."""
    lately = jobs.c.repair & (jobs.c.created_at > now() - timedelta(hours=1))
    statuses = connection.scalars(select(jobs.c.status).where(jobs.c.model == model, _OPEN | lately)).all()
    return len(statuses) < _MOST_REPAIRS_AN_HOUR and not {"queued", "running"} & set(statuses)


def _claimable() -> Select[Any]:
    other = jobs.alias()
    busy = select(other.c.model).where(other.c.status == "running", other.c.lease_until >= now())
    free = or_(jobs.c.status == "queued", and_(jobs.c.status == "running", jobs.c.lease_until < now()))
    return select(jobs).where(free, jobs.c.model.not_in(busy)).order_by(jobs.c.created_at).limit(1)


def _lease(connection: Connection, id_: str) -> Lease:
    token = str(uuid4())
    taken = {
        "status": "running",
        "lease": token,
        "lease_until": now() + LEASE,
        "attempts": jobs.c.attempts + 1,
    }
    row = connection.execute(update(jobs).where(jobs.c.id == id_).values(taken).returning(jobs)).one()
    return Lease(_job(row), token)


def _end(connection: Connection, which: ColumnElement[bool], status: Status, **outcome: Any) -> bool:
    ending = update(jobs).where(which).values(status=status, finished_at=now(), **outcome)
    if (model := connection.scalar(ending.returning(jobs.c.model))) is not None:
        tallies.count_job(connection, model, status)
    return model is not None


def _get(connection: Connection, id_: str) -> Job:
    row = connection.execute(select(jobs).where(jobs.c.id == id_)).first()
    if row is None:
        raise NotFound(f'There is no job "{shown(id_)}". GET /v1/admin/jobs lists them.')
    return _job(row)


def _job(row: Row[Any]) -> Job:
    return Job.model_validate(row._asdict())
