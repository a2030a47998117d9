"""A Ray cluster and an S3 server of the tests' own, on loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.servers import background, eventually, free_port


class Nodes:
    """A head and a second node, with one core each as far as Ray knows."""

    def __init__(self, cluster):
        self._cluster, self.address, self.second = cluster, cluster.address, None

    def restore(self):
        self.second = self.second or self._cluster.add_node(num_cpus=1)

    def lose(self):
        """With SIGKILL, so that the others must find out for themselves."""
        self._cluster.remove_node(self.second, allow_graceful=False)
        self.second = None


@pytest.fixture(scope="module")
def ray_cluster():
    if not find_spec("ray"):
        pytest.skip('Install the "ray" extra.')
    # The paths of Ray's sockets must be short.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes it use loopback
            "GLOO_SOCKET_IFNAME": "lo0" if os.uname().sysname == "Darwin" else "lo",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": folder,
            "PENCHANT_DATA_DIR": f"{folder}/data",
        }.items():
            patch.setenv(name, value)
        from ray.cluster_utils import Cluster

        # Even with the dashboard and statistics off, that process asks cloud metadata addresses where it
        # is, and reports that statistics are off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
        try:
            yield Nodes(cluster)
        finally:
            cluster.shutdown()


@pytest.fixture
def nodes(ray_cluster):
    ray_cluster.restore()
    return ray_cluster


class S3(NamedTuple):
    process: subprocess.Popen
    files: object


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    if not (shutil.which("weed") and find_spec("s3fs")):
        pytest.skip('Install SeaweedFS and the "s3" extra.')
    import s3fs

    folder, key, secret = tmp_path_factory.mktemp("s3"), "tests", secrets.token_hex()
    identity = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder, "master.telemetry": "false"}
    flags |= {"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "volume.max": 100}
    flags |= {"master.volumeSizeLimitMB": 256, "filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
    command = ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]
    with (
        pytest.MonkeyPatch.context() as patch,
        Path(folder, "log").open("w") as log,
        background(command, signal.SIGKILL, cwd=folder, stdout=log, stderr=log) as process,
    ):
        for name in [name for name in os.environ if name.upper().startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        files = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)

        def takes_files():
            with suppress(Exception):
                files.makedirs("models", exist_ok=True)
                return files.pipe_file("models/ready", b"yes" * 1_000)

        eventually(takes_files, 120)
        yield S3(process, files)


@pytest.fixture
def s3(s3_server):
    """The test may freeze it."""
    yield s3_server
    s3_server.process.send_signal(signal.SIGCONT)
