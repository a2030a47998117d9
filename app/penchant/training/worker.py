"""The worker's loop. Each job runs in a child process, which can be killed and takes its memory with it."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from penchant import logs
from penchant.deployment import Deployment, open_deployment
from penchant.errors import Unavailable
from penchant.processes import collect_seldom, spawning, when_orphaned
from penchant.settings import Settings
from penchant.store import jobs, workers
from penchant.store.jobs import Lease
from penchant.training import upkeep
from penchant.training.runner import fail, run_job

_POLL_SECONDS = 0.25
_SCHEDULE_SECONDS = 1.0
_PRUNE_SECONDS = 60.0
_OUTAGE_SECONDS = 2.0
_NICENESS = 10

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    """Runs jobs until SIGINT or SIGTERM, and then hands back the one it has."""
    logs.set_up(settings)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    when_orphaned(stop.set)
    with open_deployment(settings) as deployment, _present(deployment):
        log.info("Waiting for training jobs.")
        next_schedule = next_prune = 0.0
        while not stop.is_set():
            try:
                if settings.auto_retrain and time.monotonic() >= next_schedule:
                    next_schedule = time.monotonic() + _SCHEDULE_SECONDS
                    upkeep.schedule(deployment.db)
                if lease := jobs.claim(deployment.db):
                    _supervise(deployment, lease, stop)
                if lease or time.monotonic() >= next_prune:
                    next_prune = time.monotonic() + _PRUNE_SECONDS
                    upkeep.prune(deployment)
                    upkeep.repair(deployment)
            except (Unavailable, OSError) as error:
                log.warning("%s", error)
                time.sleep(_OUTAGE_SECONDS)
            time.sleep(_POLL_SECONDS)


@contextmanager
def _present(deployment: Deployment) -> Iterator[None]:
    """Meanwhile keeps telling the database that this worker is alive."""
    name, over = uuid4().hex, threading.Event()

    def report() -> None:
        while True:
            is_over = over.is_set()
            with suppress(Unavailable):
                workers.report(deployment.db, name, alive=not is_over)
            if is_over:
                return
            over.wait(workers.BEAT.total_seconds())

    (thread := threading.Thread(target=report, name="presence", daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join(_OUTAGE_SECONDS)


def _supervise(deployment: Deployment, lease: Lease, stop: threading.Event) -> None:
    db, job = deployment.db, lease.job
    log.info("Training %s (job %s).", job.model, job.id)
    child = spawning.Process(target=_run_alone, args=(deployment.settings, lease), name="training")
    child.start()
    try:
        while child.is_alive() and not stop.is_set() and not _is_cancelled(deployment, lease):
            child.join(_POLL_SECONDS)
        crash = child.exitcode
    finally:
        child.kill()
        child.join()
    if crash and not stop.is_set():
        fail(db, lease, f"The training process ended with status {crash}. It may have run out of memory.")
    else:
        jobs.hand_back(db, lease)
    ended = jobs.get(db, job.id)
    log.info("Job %s: %s. %s", job.id, ended.status, ended.error or "")


def _is_cancelled(deployment: Deployment, lease: Lease) -> bool:
    with suppress(Unavailable):
        return jobs.get(deployment.db, lease.job.id).status == "cancelled"
    return False


def _run_alone(settings: Settings, lease: Lease) -> None:
    logs.set_up(settings)
    logs.context.set({"job": lease.job.id})
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    when_orphaned(lambda: os._exit(1))
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with suppress(Unavailable), open_deployment(settings) as deployment:
        run_job(deployment, lease)
