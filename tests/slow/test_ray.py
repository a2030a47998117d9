"""Trainings and exports on two nodes, held to what one process gives. -rP shows the figures."""

import json
import socket
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest

from penchant import cluster
from penchant.errors import Conflict
from penchant.records.admin import Order
from penchant.records.requests import RecommendationRequest
from penchant.serving import mailing
from penchant.settings import Settings
from penchant.store import jobs
from penchant.training.runner import run_job
from penchant_models import registry
from penchant_models.auto.budget import Budget
from penchant_models.auto.fitting import fit_parts
from penchant_models.auto.params import AutoParams
from penchant_models.evaluation import tuning
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.run import Run, TrainingError
from tests.support import hobbies, servers
from tests.support.arrays import Hobbies, fit
from tests.support.client import Site
from tests.support.visits import visits

PLAN = Plan("replay", test_share=0.2, most_lists=1_000)


@pytest.fixture
def joined(nodes):
    with cluster.joined(Settings(ray_address=nodes.address, ray_workers=2)) as found:
        yield found


@pytest.fixture
def site(nodes, postgres_url, tmp_path):
    with (
        servers.fresh_database(postgres_url) as url,
        Site(data_dir=tmp_path, database_url=url, ray_address=nodes.address, ray_workers=2) as site,
    ):
        hobbies.populate(site.replica())
        yield site


def free_cores():
    import ray

    return ray.available_resources().get("CPU", 0)


def measured(name, data, run, **params):
    return Exam(data, PLAN).give(fit(name, PLAN.training_part(data), run, **params), lambda done: None)


def penchant(values, *words):
    command = [*servers.PENCHANT, *map(str, words)]
    return subprocess.run(command, env=servers.environment(values), capture_output=True, text=True)


def test_members_run_side_by_side_and_come_out_the_same_though_a_node_is_lost(nodes, joined):
    data, members, cores = Hobbies().data, {"follows", "ease"}, []
    budget = Budget(data, AutoParams(), Run())

    def lose_when_both_work(done):
        cores.append(free_cores())
        if nodes.second and cores[-1] == 0:
            nodes.lose()

    here, there = (
        fit_parts(data, members, {}, budget, 0, run, rater=True)
        for run in (Run(), Run(report=lose_when_both_work, cluster=joined))
    )
    assert nodes.second is None
    assert {name.partition(".")[0] for name in there} == {"als", "together", "follows", "ease", "bayesian"}
    assert here.keys() == there.keys()
    for name in here:
        np.testing.assert_array_equal(here[name], there[name], name)


def test_a_log_and_its_stretches_are_stored_once(joined, monkeypatch):
    import ray

    from penchant.cluster.parcels import Packer

    data, packer, put, stored = Hobbies().data, Packer(), ray.put, []
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    for rows in (slice(100, 900), slice(None), slice(50)):
        opened = packer.pack(replace(data, events=data.events[rows])).opened()
        assert (opened.events.time == data.events.time[rows]).all()
    assert len(stored) == len(data.events.__slots__) + 2
    assert (
        packer.pack(replace(data, events=data.events[::2])).opened().events.item == data.events.item[::2]
    ).all()


@pytest.mark.parametrize(("name", "measure"), [("lstur", "ndcg"), ("cclfm", "rmse")])
def test_a_network_on_two_nodes_learns_as_well_as_in_one_process(joined, name, measure):
    data, progress = visits() if name == "lstur" else Hobbies().data, []
    alone, shared = Run(), Run(report=progress.append, cluster=joined)
    here, there = (measured(name, data, run, epochs=12)[measure] for run in (alone, shared))
    print(f"{name} {measure}: {here:.4f} in one process, {there:.4f} on two nodes")
    assert there == pytest.approx(here, rel=0.05)
    assert alone.curves[name] != shared.curves[name]
    assert min(shared.curves[name]) == pytest.approx(min(alone.curves[name]), rel=0.1)
    assert progress == sorted(progress)
    assert len(set(progress)) > 3


def test_a_network_starts_again_on_the_node_that_is_left(nodes, joined):
    def lose_midway(done):
        if nodes.second and done > 0.1:
            nodes.lose()

    runs = Run(), Run(report=lose_midway, cluster=joined)
    here, there = (measured("lstur", visits(), run, epochs=12)["ndcg"] for run in runs)
    print(f"lstur ndcg: {here:.4f} in one process, {there:.4f} with a node lost")
    assert nodes.second is None
    assert there == here


def test_the_blend_with_its_network_does_as_well_though_a_node_is_lost_in_the_final_fit(nodes, joined):
    def lose_in_the_final_fit(done):
        if nodes.second and done > 0.8:
            nodes.lose()

    data, runs = visits(2_600), (Run(), Run(report=lose_in_the_final_fit, cluster=joined))
    here, there = (measured("auto", data, run, seconds=30)["ndcg"] for run in runs)
    print(f"auto ndcg: {here:.4f} in one process, {there:.4f} on two nodes with one lost")
    assert nodes.second is None
    assert runs[0].curves.keys() == runs[1].curves.keys() >= {"lstur"}
    assert there == pytest.approx(here, rel=0.03)


def test_a_network_resumes_on_two_nodes(joined):
    data = visits()
    earlier = fit("lstur", replace(data, events=data.events[:-1_000]), epochs=2)
    here, there = (
        fit("lstur", data, run).arrays["item.vector"].ravel()
        for run in (Run(earlier=earlier), Run(earlier=earlier, cluster=joined))
    )
    assert np.corrcoef(here, there)[0, 1] > 0.95


def test_a_networks_refusal_arrives_as_it_is(joined):
    with pytest.raises(TrainingError, match=r"^With ids=false"):
        fit("lstur", visits(50), Run(cluster=joined), ids=False)


def test_trials_run_side_by_side_and_stop_when_the_time_is_up(joined, monkeypatch):
    import optuna

    data, plan, cores = Hobbies().data, Plan("random", most_lists=20), []
    tell, ended = optuna.study.Study.tell, []
    monkeypatch.setattr(optuna.study.Study, "tell", lambda *args: ended.append(tell(*args)))
    run = Run(report=lambda done: cores.append(free_cores()), cluster=joined)
    given, training = {"based_on": "users"}, plan.training_part(data)
    tuned = tuning.tune("knn", training, given, plan, lambda: len(ended) / 12, run)
    poor, mended = (
        Exam(data, plan).give(fit("knn", training, **params), lambda done: None)["rmse"]
        for params in (given, tuned.model_dump())
    )
    assert mended < poor
    assert min(cores) == 0
    servers.eventually(lambda: free_cores() == 2)


@pytest.mark.parametrize("name", [name for name in registry.MODELS if name not in ("auto", "cclfm", "lstur")])
def test_a_trial_of_any_model_can_read_the_shared_log(name):
    """The object store's arrays cannot be written to, which compiled loops take for another type."""
    data, plan = Hobbies().data, Plan("time", most_lists=5)
    for column in data.events.__slots__:
        getattr(data.events, column).flags.writeable = False
    assert tuning.tune(name, data, {}, plan, lambda: 1, Run()) == registry.model_type(name).params_type()


def test_a_job_on_the_cluster_measures_the_same_as_one_in_a_process(site):
    with Site(**site.values | {"ray_address": None}) as alone:
        here, there = (one.train(seconds=600, resume=False) for one in (alone, site))
    print({measure: (here.metrics[measure], there.metrics[measure]) for measure in ("ndcg", "hit_rate")})
    assert there.status == "succeeded"
    assert there.metrics | {"seconds": 0} == here.metrics | {"seconds": 0}
    assert hobbies.hobbies_in(site.replicas[0].ids(user="baking:fan1", k=3)) == {"baking"}


def test_an_evaluation_tunes_on_the_cluster_and_prints_only_its_result(site):
    said = penchant(site.values, "evaluate", "als", "--tune", "--tune-seconds", 10, "--lists", 50, "--json")
    assert json.loads(said.stdout)["models"][0]["metrics"]["ndcg"] > 0.1


@pytest.mark.parametrize("by", ["a worker", "a command"])
def test_a_cancelled_job_leaves_the_cluster_free(site, by):
    order = Order("cclfm", {"epochs": 200, "factors": 128})
    if by == "a worker":
        with site.db.write() as connection:
            job = jobs.enqueue(connection, order)
        with servers.background([*servers.PENCHANT, "worker"], env=servers.environment(site.values)):
            servers.eventually(lambda: jobs.get(site.db, job.id).progress > 0.1, 300)
            with cluster.joined(site.settings):
                assert free_cores() == 0
                jobs.cancel(site.db, job.id)
                servers.eventually(lambda: free_cores() == 2)
    else:
        job = (lease := jobs.start(site.db, order)).job
        run_job(site.deployment, lease, lambda done: done > 0.1 and jobs.cancel(site.db, job.id))
        with cluster.joined(site.settings):
            servers.eventually(lambda: free_cores() == 2)
    assert jobs.get(site.db, job.id).status == "cancelled"


def test_an_export_in_shards_has_the_same_rows_though_a_node_is_lost(nodes, site):
    api, alone = site.replicas[0], site.values | {"ray_address": ""}
    assert penchant(alone, "train", "als").returncode == 0
    for start in range(0, 3_000, 1_000):
        api.post(
            "events", *({"user": f"u{n}", "item": f"baking:{n % 30}"} for n in range(start, start + 1_000))
        )
    api.call("PUT", "/v1/admin/scenarios/mail", {"variants": {"a": {"request": {"model": "als"}}}})
    words = ("export", "recommendations", "--scenario", "mail")
    environment = servers.environment(site.values)
    with servers.background([*servers.PENCHANT, *words], env=environment, stdout=subprocess.PIPE) as export:
        there = [export.stdout.readline()]
        nodes.lose()
        there += export.stdout.readlines()
        assert export.wait() == 0
    assert api.get("/v1/admin/scenarios/mail/results")["variants"]["a"]["lists"] == len(there) == 3_240
    here = penchant(alone, *words).stdout.splitlines()
    here, there = ([json.loads(line) | {"recommendation_id": ""} for line in rows] for rows in (here, there))
    assert here == there


def test_an_export_is_refused_if_the_nodes_cannot_reach_the_model_store(nodes, postgres_url, tmp_path):
    values = {"data_dir": tmp_path, "ray_address": nodes.address, "model_store": "memory://here-alone"}
    with servers.fresh_database(postgres_url) as url, Site(**values, database_url=url) as apart:
        assert apart.train("trending").status == "succeeded"
        with pytest.raises(Conflict, match="cannot find the live trending"):
            list(mailing.lists(apart.deployment, RecommendationRequest(), ["baking:fan1"]))
        assert jobs.claim(apart.db) is None


def test_an_address_where_something_else_listens_is_told_so_soon(nodes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        began, address = time.monotonic(), f"127.0.0.1:{silent.getsockname()[1]}"
        said = penchant({"data_dir": tmp_path, "ray_address": address}, "train").stderr
    print(f"Refused after {time.monotonic() - began:.0f} s: {said}")
    assert f"Error: The Ray cluster at {address} cannot be joined" in said
    assert time.monotonic() - began < 60
