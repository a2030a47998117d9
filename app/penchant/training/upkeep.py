"""What workers do unasked: queue retraining, and delete what has outlived its use."""

from datetime import timedelta

from penchant.deployment import Deployment
from penchant.records.admin import Order
from penchant.scalars import now
from penchant.store import endings, jobs, revisions, tallies, versions
from penchant.store.database import Connection, Database
from penchant_models.registry import DEFAULT

_GROWTH = 1.1
_LONGEST_WAIT = timedelta(hours=1)
_REST_AFTER_FAILURE = timedelta(minutes=10)
_SHORTEST_REST = timedelta(seconds=3)


def schedule(db: Database) -> None:
    """Queues the default model if it is due, with its live version's parameters."""
    with db.read() as connection:
        if not _is_due(connection):
            return
    # Half an import would only have to be learned again.
    with db.exclusive("import", wait=False) as no_import:
        if no_import:
            with db.write() as connection:
                if _is_due(connection):
                    live = versions.live_version(connection, DEFAULT)
                    params = live.params if live else {}
                    jobs.enqueue(connection, Order(DEFAULT, params), scheduled=True)


def _is_due(connection: Connection) -> bool:
    revision, last = revisions.latest(connection), jobs.last(connection, DEFAULT)
    if not revision.head or last is None:
        return revision.head > 0
    failed = last.status == "failed"  # perhaps for want of memory or disk space, which passes
    if last.revision == revision.number and not failed:
        # Nothing is new, but the last job may have spared some events to be judged on.
        bundle = versions.live(connection).get(DEFAULT)
        if not (bundle and bundle.version == last.version and bundle.head < revision.head):
            return False
    live = versions.live_version(connection, DEFAULT)
    if last.finished_at is None or (live and live.rolled_back):
        return False
    wait = _REST_AFTER_FAILURE if failed else _LONGEST_WAIT
    return now() - last.finished_at >= (_SHORTEST_REST if revision.head >= _GROWTH * last.head else wait)


def repair(deployment: Deployment) -> None:
    """Replicas go on from their copies of a lost bundle, so they may not notice before a restart."""
    with deployment.db.read() as connection:
        live = versions.live(connection)
    for bundle in live.values():
        if not deployment.bundles.is_stored(bundle):
            versions.repair(deployment.db, bundle)


def prune(deployment: Deployment) -> None:
    endings.forget_old(deployment.db)
    tallies.forget_old(deployment.db)
    with deployment.db.read() as connection:
        deployment.bundles.drop_copies(keep=[bundle.version for bundle in versions.live(connection).values()])
    keep = timedelta(days=deployment.settings.keep_days)
    for version, size in versions.retire(deployment.db, keep).items():
        deployment.bundles.delete(version, size)
        versions.forget(deployment.db, version)
