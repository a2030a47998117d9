"""Routes for training jobs and versions."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from penchant.api.gate import ADMIN_PREFIX
from penchant.api.wiring import Db, Running, strict_router
from penchant.records.admin import Job, JobList, TrainRequest, Version, VersionList
from penchant.records.base import Record
from penchant.scalars import Id
from penchant.serving.activation import activate
from penchant.store import jobs, versions

router = strict_router("Administration", ADMIN_PREFIX)


class Newest(Record):
    limit: int = Field(100, ge=1, le=1_000)


@router.post("/retrain", status_code=202)
def retrain(db: Db, request: TrainRequest | None = None) -> Job:
    """Queue a training. Its version goes live when it succeeds."""
    order = (request or TrainRequest()).checked()
    with db.write() as connection:
        return jobs.enqueue(connection, order)


@router.get("/jobs")
def list_jobs(newest: Annotated[Newest, Query()], db: Db) -> JobList:
    """Newest first."""
    with db.read() as connection:
        return JobList(jobs=jobs.recent(connection, newest.limit))


@router.get("/jobs/{id}")
def get_job(id: Id, db: Db) -> Job:
    return jobs.get(db, id)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Id, db: Db) -> Job:
    return jobs.cancel(db, id)


@router.get("/models")
def list_versions(db: Db) -> VersionList:
    """Every version that is kept, newest first."""
    with db.read() as connection:
        return VersionList(models=versions.listed(connection))


@router.post("/models/{version}/activate")
def activate_version(version: Id, service: Running) -> Version:
    """Make a version live. Rolling back pauses automatic retraining until a newer version is made live."""
    return activate(service.deployment, version)
