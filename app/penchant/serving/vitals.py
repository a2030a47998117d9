"""How the parts of a deployment are, as one API process sees them."""

from contextlib import suppress
from dataclasses import dataclass, field

from penchant.errors import Unavailable
from penchant.records.admin import Job, Version
from penchant.serving.service import Service
from penchant.store import jobs, tallies, versions, workers

_MOST_JOBS = 100


@dataclass
class Vitals:
    """All after `database` is empty while that is down."""

    redis: bool | None  # None if there is none
    database: bool = False
    workers: int = 0
    versions: list[Version] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)  # newest first
    ended: dict[tuple[str, str], int] = field(default_factory=dict)

    @property
    def live(self) -> list[Version]:
        return [version for version in self.versions if version.live]

    @property
    def open_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.finished_at is None]


def vitals(service: Service) -> Vitals:
    db, cache = service.deployment.db, service.deployment.cache
    redis = cache.redis_answers() if cache.has_redis else None
    if service.engine.database_answers:
        with suppress(Unavailable):
            recent = jobs.recent(db, _MOST_JOBS)
            with db.read() as connection:
                kept, ended = versions.listed(connection), tallies.jobs(connection)
                return Vitals(redis, True, workers.alive(connection), kept, recent, ended)
    return Vitals(redis)
