"""Runs one leased job from snapshot to published version."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from penchant import cluster
from penchant.bundles import StoreDown
from penchant.deployment import Deployment
from penchant.errors import Problem, Unavailable
from penchant.store import jobs, versions
from penchant.store.database import Database
from penchant.store.jobs import Lease
from penchant.training import judging, material
from penchant.training.incumbent import Incumbent
from penchant_models import registry
from penchant_models.bundle import Manifest
from penchant_models.run import Run, TrainingError

_BEAT_SECONDS = 0.5

log = logging.getLogger(__name__)


class _LeaseLost(Exception):
    """The job was cancelled, or another worker has it."""


def run_job(deployment: Deployment, lease: Lease, show: Callable[[float], None] = lambda done: None) -> None:
    """Records the outcome in the job. If the database is down it raises, and the job is taken again later."""
    run = Run(deployment.settings.device, clock=time.monotonic)
    try:
        with (
            _heartbeat(deployment.db, lease, run) as beat,
            cluster.joined(deployment.settings) as run.cluster,
        ):

            def report(done: float) -> None:
                beat(done)
                show(done)

            run.report = report
            _train(deployment, lease, run)
    except _LeaseLost:
        return
    except StoreDown as error:
        fail(deployment.db, lease, str(error))
    except Unavailable:
        raise
    except (TrainingError, Problem) as error:
        fail(deployment.db, lease, str(error))
    except MemoryError:
        fail(deployment.db, lease, "Training ran out of memory. Use fewer factors, or a larger machine.")
    except OSError as error:
        fail(deployment.db, lease, f"A file could not be written ({error}). Check the worker's data folder.")
    except Exception as error:
        log.exception("Training %s failed.", lease.job.model)
        fail(deployment.db, lease, f"Training failed unexpectedly ({error!r}). The worker's log has more.")


def fail(db: Database, lease: Lease, error: str) -> None:
    with db.write() as connection:
        jobs.finish(connection, lease, "failed", error=error)


def _train(deployment: Deployment, lease: Lease, run: Run) -> None:
    began, job = time.monotonic(), lease.job
    traits = registry.model_type(job.model).traits
    incumbent = Incumbent.load(deployment, job.model) if job.scheduled or traits.resumes else None
    spare = incumbent.spare if incumbent and job.scheduled and not job.repair else lambda head: 0
    whole, signals, revision, spared, encoder = material.gather(
        deployment, run.part(0, 0.05), meanings=traits.personal, spare=spare
    )
    if incumbent and (incumbent.encoder and incumbent.encoder.name) != (encoder and encoder.name):
        incumbent = None  # it cannot read these items
    data = replace(whole, events=whole.events[: len(whole.events) - spared])
    tuned = 0.7 if job.tune_seconds else 0.05
    params = judging.chosen(
        job.model, data, job.params, judging.AS_SERVED, job.tune_seconds, run.part(0.05, tuned)
    )
    fitting = replace(run.part(tuned, 0.85), earlier=incumbent.model if incumbent else None, curves={})
    fitting.report(0)
    model = registry.train(job.model, data, params, fitting)
    metrics = model.findings
    if incumbent and metrics.keys() == {"resumed"}:
        metrics = incumbent.bequest(len(data.events))
    metrics = metrics or judging.version_metrics(job.model, data, params, run.part(0.85, 0.95))
    objection = (
        incumbent.objection(model, whole, spared, run.part(0.95, 0.98)) if incumbent and spared else None
    )
    manifest = Manifest(model=job.model, params=model.params.model_dump(), signals=signals, encoder=encoder)
    version = versions.reserve(deployment.db, lease, manifest.params, revision, fitting.curves)
    checksum, size = deployment.bundles.save(version, manifest, model.arrays)
    metrics |= {"events": len(data.events), "seconds": round(time.monotonic() - began, 2)}
    versions.publish(deployment.db, lease, checksum, size, run.device, metrics, objection)


@contextmanager
def _heartbeat(db: Database, lease: Lease, run: Run) -> Iterator[Callable[[float], None]]:
    """Renews the lease meanwhile. Gives a function that notes progress, and raises once the lease is lost."""
    progress, over, lost = 0.0, threading.Event(), threading.Event()

    def renew() -> None:
        while not over.wait(_BEAT_SECONDS):
            with suppress(Unavailable):
                if not jobs.renew(db, lease, progress=progress, device=run.device):
                    return lost.set()
        return None

    def beat(done: float) -> None:
        nonlocal progress
        progress = done
        if lost.is_set():
            raise _LeaseLost

    threading.Thread(target=renew, name="heartbeat", daemon=True).start()
    try:
        yield beat
    finally:
        over.set()
