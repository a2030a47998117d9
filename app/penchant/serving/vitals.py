"""How the parts of a deployment are, as one API process sees them."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from penchant.deployment import Deployment
from penchant.errors import Unavailable
from penchant.records.admin import Job, Version
from penchant.scalars import now
from penchant.serving.link import QUICK_SECONDS, Link
from penchant.store import jobs, tallies, versions, workers
from penchant.store.database import Connection
from penchant_models.registry import DEFAULT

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

    @property
    def failures(self) -> list[Job]:
        """Each model's last outcome, if it is a failure. Only the default's is kept for over a day."""
        last = {
            job.model: job for job in reversed(self.jobs) if job.finished_at and job.status != "cancelled"
        }
        since = now() - timedelta(days=1)
        return [
            job
            for job in last.values()
            if job.status == "failed" and (job.model == DEFAULT or job.created_at > since)
        ]


class Probe:
    """Takes the vitals, and does not wait long for a database that is silent."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._lock = deployment, threading.Lock()
        self._link = Link(deployment.db, "Reporting the database as down.")

    def vitals(self) -> Vitals:
        cache = self._deployment.cache
        redis = cache.redis_answers() if cache.has_redis else None

        def read(connection: Connection) -> Vitals:
            recent, ended = jobs.recent(connection, _MOST_JOBS), tallies.jobs(connection)
            return Vitals(redis, True, workers.alive(connection), versions.listed(connection), recent, ended)

        with self._lock, suppress(Unavailable):
            return self._link.read(read, QUICK_SECONDS)
        return Vitals(redis)

    def close(self) -> None:
        self._link.close()
