"""Promotes or rolls back a version."""

from penchant.deployment import Deployment
from penchant.errors import Conflict, Unavailable
from penchant.records.admin import Version
from penchant.store import versions


def activate(deployment: Deployment, version: str) -> Version:
    """Refuses one whose bundle would not load."""
    bundle = versions.bundle(deployment.db, version)
    try:
        deployment.bundles.load(bundle)
    except Unavailable as error:
        raise Conflict(str(error)) from error
    return versions.activate(deployment.db, version)
