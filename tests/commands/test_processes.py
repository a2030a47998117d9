"""The real commands, as separate processes."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from penchant.store import jobs
from tests.support import hobbies
from tests.support.client import Client
from tests.support.servers import PENCHANT, background, descendants, environment, eventually, serving

ENDLESS = {"model": "bpr", "params": {"iterations": 10_000, "factors": 1_000}}
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def until(api, job, **wanted):
    eventually(lambda: api.get(f"/v1/admin/jobs/{job['id']}").items() >= wanted.items())


@needs_proc
@pytest.mark.parametrize("storage", ["sqlite"], indirect=True)
@pytest.mark.slow
def test_serve_trains_by_itself_and_acknowledged_events_survive_kill_9(site):
    with serving(site.values | {"auto_retrain": True}) as (url, process), Client.of(url) as api:
        hobbies.populate(api)
        eventually(lambda: api.sources(user="baking:fan1") == {"personal"})
        for model in ("bpr", "mf"):
            until(api, api.call("POST", "/v1/admin/retrain", {"model": model}), status="succeeded")
            assert api.sources(user="baking:fan1", model=model) == {"personal"}
        libraries = Path(f"/proc/{process.pid}/maps").read_text()
        assert not re.search("/(torch|implicit|_?polars[a-z0-9_]*)/", libraries)
        api.click("last", "sailing:1", "sailing:2")
        family = descendants(process.pid)
        process.kill()
        eventually(lambda: not any(map(is_running, family)))
    with serving(site.values, "--no-worker", "--workers", 2) as (url, _), Client.of(url) as api:
        assert hobbies.hobbies_in(api.ids(user="last")) == {"sailing"}


@needs_proc
@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
@pytest.mark.slow
def test_a_worker_reports_progress_and_survives_a_cancel_a_crash_and_a_stop(site, api):
    def start():
        job = api.call("POST", "/v1/admin/retrain", ENDLESS)
        eventually(lambda: jobs.get(site.db, job["id"]).progress > 0.1)
        return job

    hobbies.populate(api)
    with background([*PENCHANT, "worker"], env=environment(site.values)) as worker:
        api.call("POST", f"/v1/admin/jobs/{start()['id']}/cancel")
        job = start()
        subprocess.run(["kill", "-9", str(descendants(worker.pid)[-1])], check=True)
        until(api, job, status="failed")
        job = start()
        worker.terminate()
        assert worker.wait(30) == 0
    assert jobs.claim(site.db).job.id == job["id"]


def test_the_demos_own_curl_lines_work_and_real_data_is_left_alone(tmp_path):
    real = {"data_dir": tmp_path, "database_url": f"sqlite:///{tmp_path}/real.db"}
    with (log := tmp_path / "log").open("w") as file, serving(real, command=(*PENCHANT, "demo"), stdout=file):
        ask, click = (shlex.split(line) for line in log.read_text().splitlines() if line.startswith("  curl"))
        before, receipt, after = (
            subprocess.check_output([*words, "-s", "--noproxy", "*"], text=True)
            for words in (ask, click, ask)
        )
    assert (before.count('"personal"'), receipt) == (5, '{"stored":1,"duplicates":0}')
    assert before.partition('"items"')[2] != after.partition('"items"')[2]
    assert not (tmp_path / "real.db").exists()
