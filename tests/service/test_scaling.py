"""What can be checked of clusters and remote stores without either. tests/slow has the rest."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from penchant.errors import Invalid
from penchant.serving.engine import Engine
from penchant.settings import Settings
from penchant.store import jobs, versions
from penchant.training import upkeep
from tests.support.client import Site
from tests.support.servers import free_port


@pytest.fixture
def remote(tmp_path):
    """With `trending` live, in a model store that is not a folder."""
    with Site(data_dir=tmp_path, model_store=f"memory://{tmp_path.name}") as site:
        site.version = site.train("trending").version
        yield site


@pytest.mark.parametrize(
    ("installed", "said"), [(False, '"ray" extra'), (True, "Nothing answers at 127.0.0.1")]
)
def test_a_job_says_why_it_cannot_use_the_cluster(tmp_path, monkeypatch, installed, said):
    monkeypatch.setattr("penchant.cluster.find_spec", lambda name: installed or None)
    with Site(data_dir=tmp_path, ray_address=f"127.0.0.1:{free_port()}") as site:
        job = site.train("trending")
    assert (job.status, said in job.error) == ("failed", True)


@pytest.mark.parametrize("address", ["auto", "ray://head:10001", "head:0", ":6379"])
def test_a_clusters_address_is_a_host_and_a_port(monkeypatch, address):
    monkeypatch.setenv("PENCHANT_RAY_ADDRESS", address)
    with pytest.raises(Invalid, match="PENCHANT_RAY_ADDRESS: give the host and port"):
        Settings.load()


def test_without_an_address_a_job_does_not_import_ray(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with Site(data_dir=tmp_path) as site:
        assert site.train("trending").status == "succeeded"


def test_those_who_load_a_bundle_at_once_fetch_it_once(remote, monkeypatch):
    get_file, fetched = MemoryFileSystem.get_file, []
    monkeypatch.setattr(MemoryFileSystem, "get_file", lambda *args: fetched.append(get_file(*args)))
    with ThreadPoolExecutor(4) as pool:
        loaded = list(
            pool.map(remote.deployment.bundles.load, [versions.bundle(remote.db, remote.version)] * 4)
        )
    assert (len(fetched), len(loaded)) == (1, 4)


def test_a_store_that_is_down_fails_a_job_and_queues_no_repair(remote, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("no route")

    for method in ("get_file", "open"):
        monkeypatch.setattr(MemoryFileSystem, method, refuse)
    with closing(Engine(remote.deployment)) as engine:
        assert "cannot be used (no route)" in engine.unloadable["trending"]
    assert jobs.claim(remote.db) is None
    assert "cannot be used (no route)" in remote.train("trending").error


def test_a_worker_drops_its_old_copies_and_half_fetched_files(remote):
    for version in (remote.version, live := remote.train("trending").version):
        remote.deployment.bundles.load(versions.bundle(remote.db, version))
    (copies,) = remote.settings.data_dir.glob("copies/*")
    (copies / "abandoned.part").touch()
    for path in copies.iterdir():
        os.utime(path, (0, 0))
    upkeep.prune(remote.deployment)
    assert {path.stem for path in copies.iterdir()} == {live}
