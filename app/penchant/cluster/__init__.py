"""All Ray. Nothing imports it unless a cluster's address is set."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from penchant.errors import Conflict, Invalid
from penchant.settings import Settings

if TYPE_CHECKING:
    from penchant.cluster.tasks import RayCluster

_CONNECT_SECONDS = 3
# Ray reads these as it is imported. By default it tries for minutes to reach a head that is not one.
_IMPATIENCE = {
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "5",
    "RAY_gcs_rpc_server_connect_timeout_s": "5",
}


@contextmanager
def joined(settings: Settings) -> Iterator[RayCluster | None]:
    """The cluster, if one is set. Whatever still runs on it ends with this block, or with this process."""
    if (address := settings.ray_address) is None:
        yield None
        return
    if find_spec("ray") is None:
        raise Invalid('PENCHANT_RAY_ADDRESS is set, but Ray is missing. Install Penchant\'s "ray" extra.')
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Conflict(
            f"Nothing answers at {address} ({error}). Start the Ray cluster, or unset PENCHANT_RAY_ADDRESS."
        ) from error
    os.environ.update(_IMPATIENCE | dict(os.environ) | {"RAY_USAGE_STATS_ENABLED": "0"})
    from penchant.cluster.tasks import RayCluster

    with RayCluster.connected(address, settings.ray_workers) as cluster:
        yield cluster
