"""Real processes fail under traffic. Nothing acknowledged is lost, and nothing needs restarting."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis

from penchant.serving import profiles
from penchant.store import jobs
from penchant.store.counts import counts
from tests.support import hobbies, servers
from tests.support.backups import Backup
from tests.support.client import Client, Site
from tests.support.servers import PENCHANT, background, environment, eventually
from tests.support.traffic import Traffic

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")


class Fleet(ExitStack):
    """Two API processes that start at once on an empty database, and then get data and a model."""

    def start(self, **settings):
        self.values = Site.values_for(**settings)
        with ThreadPoolExecutor() as pool:
            self.urls, self.processes = map(list, zip(*pool.map(self.serve, [None, None]), strict=True))
        self.site, self.api = (
            self.enter_context(Site(**settings)),
            self.enter_context(Client.of(self.urls[0])),
        )
        hobbies.populate(self.api)
        self.serves(self.site.train("als").version)
        return self

    def serve(self, port):
        return self.enter_context(servers.serving(self.values, "--no-worker", port=port))

    def worker(self):
        return self.enter_context(background([*PENCHANT, "worker"], env=environment(self.values)))

    def serves(self, version):
        for url in self.urls:
            with Client.of(url) as api:
                eventually(lambda: f'"{version}"' in api.http.get("/v1/recommendations?model=als").text)

    def queue(self, **params):
        return self.api.call("POST", "/v1/admin/retrain", {"model": "als", "params": params})["id"]

    def outcome(self, job):
        eventually(lambda: jobs.get(self.site.db, job).finished_at, 120)
        return jobs.get(self.site.db, job)

    @contextmanager
    def traffic(self):
        with Traffic(self.urls).running() as traffic:
            yield traffic
        traffic.audit(self.api)
        assert [process.poll() for process in self.processes] == [None, None]


@pytest.fixture
def fleet(storage):
    with Fleet() as fleet:
        yield fleet.start(**storage)


@pytest.fixture
def small_disk():
    """An empty file system of 200 MB."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True, check=False).returncode:
            pytest.skip("Mounting a small disk needs root.")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(2**16))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


def test_an_api_process_is_killed_again_and_again(fleet):
    with fleet.traffic() as traffic:
        for n in (0, 1, 0):
            traffic.killed.add(fleet.urls[n])
            fleet.processes[n].kill()
            traffic.until("unanswered")
            traffic.until("fresh")
            fleet.processes[n] = fleet.serve(urlsplit(fleet.urls[n]).port)[1]


def test_redis_is_flushed_full_frozen_stopped_and_restored_from_an_old_copy(tmp_path):
    with (
        servers.redis_server(folder=tmp_path) as (url, process),
        redis.from_url(url) as cache,
        Fleet() as fleet,
    ):
        fleet.start(data_dir=tmp_path / "data", redis_url=url)
        request = {"user": "baking:fan1", "model": "als"}
        with fleet.traffic() as traffic:
            best = fleet.api.ids(**request)[0]
            cache.save()
            fleet.api.click("baking:fan1", best)
            for fault in (
                cache.flushall,
                lambda: cache.config_set("maxmemory", 1),
                lambda: process.send_signal(signal.SIGSTOP),
                process.kill,
            ):
                fault()
                traffic.until("fresh", 30)
            fleet.enter_context(servers.redis_server(urlsplit(url).port, tmp_path))
            eventually(lambda: fleet.api.get("/readyz")["redis"])
            assert cache.keys("*:user:*")
            assert best not in fleet.api.ids(**request)
        assert traffic.seen.keys() == {"fresh"}


@pytest.mark.parametrize("fault", ["crashes", "freezes"])
def test_postgres_fails_during_a_training(tmp_path, redis_url, fault):
    with servers.Postgres() as postgres, Fleet() as fleet:
        fleet.start(data_dir=tmp_path, database_url=postgres.url, redis_url=redis_url)
        worker = fleet.worker()
        with fleet.traffic() as traffic:
            job = fleet.queue()
            eventually(lambda: jobs.get(fleet.site.db, job).status != "queued")
            with ExitStack() as outage:
                if fault == "freezes":
                    outage.enter_context(postgres.frozen())
                else:
                    postgres.crash()
                    outage.callback(postgres.start)
                traffic.until("refused", 20)
                traffic.until("degraded")
                assert fleet.api.get("/readyz")["status"] == "degraded"
            fleet.serves(fleet.outcome(job).version)
        assert worker.poll() is None


def test_postgres_freezes_between_the_two_reads_of_a_request(tmp_path, monkeypatch):
    with (
        servers.Postgres() as postgres,
        Site(data_dir=tmp_path, database_url=postgres.url) as site,
        ExitStack() as outage,
    ):
        hobbies.populate(api := site.replica())
        site.train("als")
        load = profiles._load

        def freeze_and_load(*arguments):
            outage.enter_context(postgres.frozen())
            return load(*arguments)

        monkeypatch.setattr(profiles, "_load", freeze_and_load)
        asked = {"user": "baking:fan1", "model": "als"}
        assert api.http.get("/v1/recommendations", params=asked, timeout=20).json()["degraded"]


def test_a_backup_is_taken_and_restored_under_traffic(fleet, tmp_path):
    with fleet.traffic() as before:
        kept = set(before.acknowledged)
        backup = Backup(fleet.site, tmp_path)
        first = fleet.api.answer(model="als")["version"]
        fleet.serves(fleet.site.train("als", factors=4).version)
    # These visitors' clicks are undone by the restore, so their lists cannot be held to them.
    with Traffic(fleet.urls, trusting=False).running():
        backup.restore()
    with fleet.traffic() as after:
        after.acknowledged |= kept
        fleet.serves(first)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_disk_fills_up_and_is_cleared(small_disk, database):
    with ExitStack() as stack:
        settings = {"data_dir": small_disk / "data"}
        if database == "postgres":
            settings["database_url"] = stack.enter_context(servers.Postgres(within=small_disk)).url
        fleet = stack.enter_context(Fleet()).start(**settings)
        worker, live = fleet.worker(), fleet.api.answer(model="als")["version"]
        with fleet.traffic() as traffic:
            with filled(small_disk):
                traffic.until("refused", 20)
                fleet.serves(live)
            eventually(lambda: fleet.api.http.post("/v1/users", json={"users": [{"id": "u"}]}).is_success)
            fleet.serves(fleet.outcome(fleet.queue()).version)
        assert worker.poll() is None


def test_a_full_model_store_fails_the_job_and_leaves_no_part_of_a_bundle(small_disk, tmp_path):
    with Fleet() as fleet:
        fleet.start(data_dir=tmp_path, model_store=str(small_disk / "models"))
        with fleet.traffic(), filled(small_disk):
            job = fleet.site.train("als")
        assert (job.status, len([*small_disk.glob("models/*/*")])) == ("failed", 1)
        assert "No space left" in job.error


def test_the_live_bundle_is_cut_short_and_a_worker_makes_another(fleet):
    with fleet.traffic() as traffic:
        (bundle,) = fleet.site.settings.data_dir.glob("models/*/*")
        os.truncate(bundle, 100)
        traffic.until("fresh")
        fleet.worker()
        eventually(lambda: fleet.api.answer(model="als")["version"] != bundle.stem)


STAGES = [
    "penchant.training.material:gather",
    "penchant_models.registry:train",
    "penchant.store.versions:reserve",
    "penchant_models.bundle:write",
    "shutil:copyfile",
    "penchant.store.jobs:finish",
    "penchant.store.versions:publish",
]


def test_a_worker_is_killed_after_each_stage_and_one_of_two_others_finishes_the_job(fleet):
    with fleet.traffic():
        for stage in STAGES:
            job, before = fleet.queue(), fleet.api.answer(model="als")["version"]
            doomed = [sys.executable, "-m", "tests.support.doomed_worker", stage]
            assert subprocess.run(doomed, env=environment(fleet.values), check=False).returncode == -9
            if stage != STAGES[-1]:
                assert fleet.api.answer(model="als")["version"] == before
            workers = [fleet.worker(), fleet.worker()]
            ended = fleet.outcome(job)
            assert ended.status == "succeeded"
            fleet.serves(ended.version)
            for worker in workers:
                worker.kill()
    assert len(fleet.api.get("/v1/admin/models")["models"]) == 1 + len(STAGES)


def test_the_factor_count_changes_while_the_catalogue_grows(fleet):
    fleet.worker()
    with fleet.traffic():
        for factors in (8, 48, 16):
            job, added = fleet.queue(factors=factors), []
            while not jobs.get(fleet.site.db, job).finished_at and len(added) < 100:
                added.append(item := hobbies.gear(hobbies.HOBBIES[len(added) % 2], f"{factors}/{len(added)}"))
                fleet.api.post("items", item)
                assert item["id"] in fleet.api.ids(user="baking:fan1", model="als", k=500)
            fleet.serves(fleet.outcome(job).version)
            ranked = fleet.api.ids(user="baking:fan1", model="als", candidates=[item["id"] for item in added])
            assert hobbies.hobbies_in(ranked[:1]) == {"baking"}


def test_an_import_is_killed_midway_and_run_again(fleet, tmp_path):
    rows = [
        f"u{n % 997},{hobbies.HOBBIES[n % 997 % 2]}:{n % 7},{hobbies.START + n // 7_000}\n"
        for n in range(400_000)
    ]
    (path := tmp_path / "events.csv").write_text("".join(["user,item,time\n", *rows]))
    (temporary := tmp_path / "temporary").mkdir()
    command, env = (
        [*PENCHANT, "import", "events", path],
        environment(fleet.values) | {"TMPDIR": str(temporary)},
    )
    with fleet.traffic() as traffic:
        with background(command, env=env) as first:
            eventually(lambda: counts(fleet.site.db)["events"] > 50_000)
            first.kill()
        assert counts(fleet.site.db)["events"] < len(rows)
        subprocess.run(command, env=env, check=True)
    assert counts(fleet.site.db)["events"] == len(hobbies.events()) + len(rows) + 4 * len(
        traffic.acknowledged
    )
    assert [*temporary.iterdir()] == []
