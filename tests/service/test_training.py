from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from penchant.scalars import now
from penchant.serving.engine import Engine
from penchant.store import jobs, versions
from penchant.training import upkeep
from penchant.training.runner import fail
from tests.support import hobbies
from tests.support.client import Site
from tests.support.servers import eventually


@pytest.fixture
def api(api):
    hobbies.populate(api)
    return api


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock of the queue and the schedule on."""
    ahead = timedelta()
    for module in (jobs, versions, upkeep):
        monkeypatch.setattr(module, "now", lambda: now() + ahead)

    def move(**time):
        nonlocal ahead
        ahead += timedelta(**time)

    return move


def live(api):
    return [version["version"] for version in api.get("/v1/admin/models")["models"] if version["live"]]


def bundles(site):
    return sorted(path.stem for path in site.settings.data_dir.glob("models/*/*"))


def scheduled(site):
    upkeep.schedule(site.db)
    return jobs.claim(site.db)


def test_a_queued_job_trains_and_every_replica_swaps_by_itself(site, api):
    queued = api.call("POST", "/v1/admin/retrain", {"params": {"seconds": 8}})
    assert (queued["status"], queued["model"]) == ("queued", "auto")
    site.replicas.clear()
    site.run(jobs.claim(site.db))
    job = api.get(f"/v1/admin/jobs/{queued['id']}")
    assert (job["status"], job["progress"], job["device"], job["error"]) == ("succeeded", 1, "cpu", None)
    assert api.get("/v1/admin/jobs")["jobs"] == [job]
    (version,) = api.get("/v1/admin/models")["models"]
    assert (version["version"], version["live"], version["params"]["seconds"]) == (job["version"], True, 8)
    eventually(lambda: api.answer()["version"] == job["version"])


def test_a_rollback_brings_back_the_old_answers_though_the_catalogue_grew(site, api):
    first = site.train(seed=4).version
    before = api.scores("baking:fan1", "baking:1", at=hobbies.SOON)
    api.post("items", hobbies.gear("baking", "new"))
    second = site.train(seed=9).version
    assert api.answer()["version"] == second
    assert api.call("POST", f"/v1/admin/models/{first}/activate")["rolled_back"] is True
    api.catch_up()
    assert live(api) == [first]
    after = api.scores("baking:fan1", "baking:1", "baking:new", at=hobbies.SOON)
    assert (after[:1], after[1]["source"]) == (before, "attributes")
    api.problem("POST", "/v1/admin/models/nothing/activate", 404)


def test_a_failed_training_says_why_and_leaves_the_live_version_alone(site, api):
    good = site.train("mf").version
    job = site.train("mf", learning_rate=100)
    assert (job.status, "diverged" in job.error) == ("failed", True)
    assert live(api) == bundles(site) == [good]


def test_cuda_without_a_gpu_is_a_clear_error(storage, api, monkeypatch):
    monkeypatch.setattr("implicit.gpu.HAS_CUDA", False)
    with Site(**storage, device="cuda") as insisting:
        assert "no GPU" in insisting.train().error


@pytest.mark.parametrize("started", [False, True])
def test_a_cancelled_job_publishes_nothing(site, api, started):
    id_ = api.call("POST", "/v1/admin/retrain")["id"]
    lease = jobs.claim(site.db) if started else None
    assert api.call("POST", f"/v1/admin/jobs/{id_}/cancel")["status"] == "cancelled"
    if lease:
        assert site.run(lease).status == "cancelled"
    assert jobs.claim(site.db) is None
    assert api.get("/v1/admin/models")["models"] == []


def test_a_finished_job_cannot_be_cancelled(site, api):
    api.problem("POST", f"/v1/admin/jobs/{site.train().id}/cancel", 409)
    api.problem("POST", "/v1/admin/jobs/nothing/cancel", 404)


def test_of_many_workers_one_gets_a_job_and_a_model_trains_once_at_a_time(site, api):
    for model in ("als", "als", "mf"):
        api.call("POST", "/v1/admin/retrain", {"model": model})
    with ThreadPoolExecutor(6) as pool:
        leases = list(filter(None, pool.map(jobs.claim, [site.db] * 6)))
    assert sorted(lease.job.model for lease in leases) == ["als", "mf"]


def test_an_abandoned_job_is_taken_again_and_its_first_worker_cannot_publish(site, api, wait):
    api.call("POST", "/v1/admin/retrain")
    stale = jobs.claim(site.db)
    wait(seconds=21)
    fresh = jobs.claim(site.db)
    assert site.run(stale).status == "running"
    assert live(api) == []
    version = site.run(fresh).version
    wait(days=1)
    upkeep.prune(site.deployment)
    assert live(api) == bundles(site) == [version]


def test_a_job_that_keeps_killing_its_worker_fails(site, api, wait):
    id_ = api.call("POST", "/v1/admin/retrain")["id"]
    for _ in range(jobs.MOST_ATTEMPTS):
        assert jobs.claim(site.db).job.id == id_
        wait(seconds=21)
    assert jobs.claim(site.db) is None
    assert jobs.get(site.db, id_).status == "failed"


def test_old_versions_are_deleted_by_number_and_by_age(site, api, wait):
    made = [site.train("trending").version for _ in range(versions.MOST_SUPERSEDED + 2)]
    upkeep.prune(site.deployment)
    assert bundles(site) == sorted(made[1:])
    wait(days=8)
    upkeep.prune(site.deployment)
    assert (
        bundles(site)
        == [version["version"] for version in api.get("/v1/admin/models")["models"]]
        == made[-1:]
    )


def test_retraining_waits_for_data(site):
    assert scheduled(site) is None


@pytest.mark.slow
def test_retraining_follows_growth_and_the_hour_and_keeps_parameters(site, api, wait):
    assert site.run(scheduled(site)).status == "succeeded"
    site.train(seconds=5)
    wait(hours=2)
    assert scheduled(site) is None
    api.click("u", "baking:1")
    assert site.run(scheduled(site)).params["seconds"] == 5
    api.click("u", "baking:2")
    wait(minutes=1)
    assert scheduled(site) is None
    api.click("u", *["baking:3"] * (len(hobbies.events()) // 10))
    with site.db.exclusive("import"):
        assert scheduled(site) is None
    assert scheduled(site).job.scheduled


def test_a_scheduled_job_that_failed_is_tried_again_though_nothing_is_new(site, api, wait):
    fail(site.db, scheduled(site), "The disk is full.")
    wait(minutes=1)
    assert scheduled(site) is None
    wait(minutes=10)
    assert scheduled(site) is not None


def test_retraining_never_undoes_a_rollback(site, api, wait):
    first, _ = site.train().version, site.train().version
    api.click("u", "baking:1")
    wait(hours=2)
    under_way = scheduled(site)
    api.call("POST", f"/v1/admin/models/{first}/activate")
    assert site.run(under_way).status == "rejected"
    api.click("u", "baking:2")
    wait(hours=2)
    assert (scheduled(site), live(api)) == (None, [first])
    site.train()
    api.click("u", "baking:3")
    wait(hours=2)
    assert scheduled(site) is not None


def test_a_damaged_bundle_is_never_served(site, api):
    good, bad = site.train().version, site.train().version
    api.call("POST", f"/v1/admin/models/{good}/activate")
    api.catch_up()
    site.deployment.bundles.delete(bad, versions.bundle(site.db, bad).size)
    (next(site.settings.data_dir.glob("models/*")) / f"{bad}.safetensors").write_bytes(b"cut")
    assert "damaged" in api.problem("POST", f"/v1/admin/models/{bad}/activate", 409)["detail"]
    versions.activate(site.db, bad)
    api.catch_up()
    assert api.answer()["version"] == good
    assert site.replica().sources(user="baking:fan1") == {"trending"}
    assert [*api.service.engine.unloadable] == ["auto"]
    versions.activate(site.db, good)
    api.catch_up()
    assert api.service.engine.unloadable == {}


def test_bundles_hold_no_ids_or_attribute_text(site, api):
    for model in ("auto", "bpr", "mf"):
        site.train(model)
    contents = [path.read_bytes() for path in site.settings.data_dir.glob("models/*/*")]
    assert len(contents) == 3
    assert not any(word in content for content in contents for word in (b":fan", b"sailing"))


def test_the_model_store_can_be_any_fsspec_url(storage):
    storage.pop("redis_url", None)
    with Site(**storage, model_store="memory://penchant") as site:
        hobbies.populate(api := site.replica())
        assert site.train().version == api.answer()["version"]
        assert bundles(site) == []


@pytest.mark.parametrize("noticed_by", ["worker", "replica"])
def test_a_lost_bundle_is_trained_again_but_not_without_end(site, api, noticed_by):
    def lose():
        with site.db.read() as connection:
            bundle = versions.live(connection)["als"]
        site.deployment.bundles.delete(bundle.version, bundle.size)
        for _ in range(2):
            upkeep.repair(site.deployment) if noticed_by == "worker" else Engine(site.deployment).close()
        return jobs.claim(site.db)

    hobbies.populate(api)
    first, _ = site.train("als", factors=4), site.train("als")
    versions.activate(site.db, first.version)
    upkeep.repair(site.deployment)
    assert jobs.claim(site.db) is None
    for _ in range(3):
        job = site.run(lose())
        assert (job.status, job.repair, job.params["factors"]) == ("succeeded", True, 4)
        assert api.answer(model="als")["version"] == job.version
    assert api.get("/v1/admin/models")["models"][0]["rolled_back"]
    assert lose() is None
