"""Replicas and workers with a data folder each, on one Postgres, one Redis and an S3 server."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import redis

from penchant.bundles import StoreDown
from penchant.records.admin import Order
from penchant.store import jobs, versions
from penchant.store.versions import Bundle
from penchant.training import upkeep
from penchant.training.runner import run_job
from penchant_models.bundle import Manifest
from penchant_models.feedback import Signals
from tests.support import hobbies, servers
from tests.support.client import Client, Site
from tests.support.servers import eventually


@pytest.fixture
def site(s3, postgres_url, own_redis, tmp_path):
    values = {"data_dir": tmp_path / "first", "redis_url": own_redis[0], "keep_days": 0}
    with (
        servers.fresh_database(postgres_url) as url,
        Site(**values, database_url=url, model_store=f"s3://models/{uuid4().hex}") as site,
    ):
        hobbies.populate(site.replica())
        yield site


def elsewhere(site, **changes):
    """The settings of another machine."""
    return site.values | {"data_dir": site.settings.data_dir.with_name(uuid4().hex)} | changes


def flush(site):
    with redis.from_url(site.values["redis_url"]) as client:
        client.flushall()


def stored(site, s3):
    return {Path(path).stem for path in s3.files.find(site.settings.store)}


def test_what_any_worker_trains_every_replica_serves_and_old_versions_are_deleted(site, s3):
    with ExitStack() as stack:
        for _ in range(2):
            env = servers.environment(elsewhere(site))
            stack.enter_context(servers.background([*servers.PENCHANT, "worker"], env=env))
        urls = [stack.enter_context(servers.serving(elsewhere(site), "--no-worker"))[0] for _ in range(2)]
        replicas = [stack.enter_context(Client.of(url)) for url in urls]
        for api in replicas:
            job = api.call("POST", "/v1/admin/retrain", {"model": "als"})["id"]
            version = eventually(lambda job=job: jobs.get(site.db, job).version, 180)
            for one in replicas:
                eventually(lambda one=one, version=version: one.answer(model="als")["version"] == version)
        first, second = (api.ids(user="baking:fan1", model="als", k=3) for api in replicas)
        assert (first, hobbies.hobbies_in(first)) == (second, {"baking"})
        eventually(lambda: stored(site, s3) == {version})


def test_a_replica_warms_from_the_store_and_the_next_from_redis(site, s3):
    version = site.train("als").version
    flush(site)
    assert site.replica(**elsewhere(site)).answer(model="als")["version"] == version
    s3.process.send_signal(signal.SIGSTOP)
    assert site.replica(**elsewhere(site)).answer(model="als")["version"] == version


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_the_processes_of_one_machine_map_one_file(site):
    with servers.serving(values := elsewhere(site), "--no-worker", "--workers", 3) as (_, process):
        version = site.train("als").version

        def mapped():
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            maps = (Path(f"/proc/{child}/maps").read_text().splitlines() for child in children)
            found = [line.split()[4:] for lines in maps for line in lines if version in line]
            return len(found) == 3 and found

        (copy,) = eventually(lambda: list(values["data_dir"].glob("copies/*/*.safetensors")))
        assert eventually(mapped, 180) == [[str(copy.stat().st_ino), str(copy)]] * 3


def test_a_bundle_too_large_for_redis_goes_through_the_store_once_for_each_machine(site, monkeypatch):
    vectors = np.random.default_rng(0).random(75 * 2**20, np.float32)
    manifest = Manifest(model="als", params={}, signals=Signals())
    bundle = Bundle("large", "als", 0, 0, *site.deployment.bundles.save("large", manifest, {"all": vectors}))
    with Site(**elsewhere(site)) as other, ThreadPoolExecutor() as pool:
        store = other.deployment.bundles._store
        get_file, fetched = store.get_file, []
        monkeypatch.setattr(store, "get_file", lambda *args: fetched.append(get_file(*args)))
        for _, arrays in pool.map(other.deployment.bundles.load, [bundle] * 4):
            assert (arrays["all"] == vectors).all()
    assert len(fetched) == 1
    with redis.from_url(site.values["redis_url"]) as client:
        assert client.keys("*:bundle:*") == []


def test_a_frozen_store_stops_no_reads_and_is_not_taken_for_a_loss(site, s3):
    old, new = site.train("als").version, site.train("als").version
    versions.activate(site.db, old)
    flush(site)
    api = site.replica(**elsewhere(site))
    s3.process.send_signal(signal.SIGSTOP)
    versions.activate(site.db, new)
    with ThreadPoolExecutor() as pool:
        began, waits, check = time.monotonic(), [], pool.submit(upkeep.repair, site.deployment)
        while not (check.done() and api.service.engine.unloadable):
            asked = time.monotonic()
            assert api.answer(user="baking:fan1", model="als")["version"] == old
            waits.append(time.monotonic() - asked)
            time.sleep(0.05)
    print(
        f"Gave up after {time.monotonic() - began:.0f} s. Slowest of {len(waits)} lists: {max(waits):.2f} s."
    )
    assert isinstance(check.exception(), StoreDown)
    assert (max(waits) < 3, jobs.claim(site.db)) == (True, None)
    s3.process.send_signal(signal.SIGCONT)
    eventually(lambda: api.answer(model="als")["version"] == new)


def test_no_request_waits_for_a_frozen_store_to_give_a_models_first_version(site, s3):
    api = site.replica(**elsewhere(site, redis_url=None))
    with api.service.engine._lock:  # so that it cannot fetch the version before the store freezes
        run_job(site.deployment, jobs.start(site.db, Order("als", {})))
        s3.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    detail = api.problem("POST", "/v1/recommendations", 503, json={"model": "als"})["detail"]
    assert ("being fetched" in detail, time.monotonic() - began < 3) == (True, True)


@pytest.mark.parametrize("fault", ["endpoint", "secret", "bucket"])
def test_a_store_that_is_set_up_wrongly_fails_jobs_plainly_and_repairs_nothing(site, s3, monkeypatch, fault):
    kept, _ = site.train("als").version, site.train("als")
    flush(site)
    if fault == "endpoint":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{servers.free_port()}")
    elif fault == "secret":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken")
    with Site(**elsewhere(site, **{"model_store": "s3://absent"} if fault == "bucket" else {})) as wrong:
        assert (
            "model store cannot be used"
            in wrong.replica().problem("POST", "/v1/recommendations", 503, json={"model": "als"})["detail"]
        )
        with pytest.raises(StoreDown):
            upkeep.repair(wrong.deployment)
        assert jobs.claim(site.db) is None
        if fault != "bucket":  # which SeaweedFS makes for an administrator who writes to it
            assert wrong.train("trending").error.startswith("The model store cannot be used")
            with pytest.raises(StoreDown):
                upkeep.prune(wrong.deployment)
    assert kept in stored(site, s3)
    upkeep.prune(site.deployment)
    assert kept not in stored(site, s3)


def test_a_bundle_that_is_gone_from_the_store_is_trained_again(site, s3):
    site.train("als")
    upkeep.repair(site.deployment)
    assert jobs.claim(site.db) is None
    s3.files.rm(site.settings.store, recursive=True)
    upkeep.repair(site.deployment)
    job = site.run(jobs.claim(site.db))
    assert (job.repair, stored(site, s3)) == (True, {job.version})
