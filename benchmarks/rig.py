"""A deployment to measure: its servers, its commands, and load on it from wrk."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np
import redis

from benchmarks import generated
from tests.support import servers
from tests.support.client import ADMIN_KEY, Client

FACTORS = 64  # of the plain service, as of als
_MILLISECONDS = {"us": 1e-3, "ms": 1, "s": 1e3}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:,.1f} s and {self.megabytes:,.0f} MB"


class Rate(NamedTuple):
    per_second: float
    p99: float  # milliseconds

    def __str__(self):
        return f"{self.per_second:,.0f} a second, p99 {self.p99:.0f} ms"


class Rig:
    def __init__(self, settings):
        self.settings, self.folder = settings, Path(settings["data_dir"])

    @classmethod
    @contextmanager
    def empty(cls, *, postgres=True):
        with ExitStack() as stack:
            settings = {"admin_key": ADMIN_KEY, "auto_retrain": False}
            settings["data_dir"] = stack.enter_context(TemporaryDirectory())
            if postgres:
                settings["database_url"] = stack.enter_context(servers.postgres_server())
                settings["redis_url"] = stack.enter_context(servers.redis_server())[0]
            yield cls(settings)

    def run(self, *words):
        began, command = time.perf_counter(), [*servers.PENCHANT, *map(str, words)]
        process = subprocess.Popen(command, env=servers.environment(self.settings), stdout=subprocess.DEVNULL)
        peak = 0
        # The peak that the system reports at its end would include this process's own.
        while process.poll() is None:
            found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.03)
        assert process.returncode == 0, words
        return Cost(time.perf_counter() - began, peak / 1024)

    def fill(self, size, events=None):
        """Imports a generated shop, and gives the cost of its events."""
        generated.items(size).write_csv(self.folder / "items.csv")
        (generated.events(size) if events is None else events).write_csv(self.folder / "events.csv")
        print(
            f"Importing {size.items:,} items took {self.run('import', 'items', self.folder / 'items.csv')}."
        )
        return self.run("import", "events", self.folder / "events.csv")

    def train(self, label):
        """For MODEL or MODEL:NAME=VALUE,..."""
        name, _, given = label.partition(":")
        cost = self.run("train", name, *(f"--param={pair}" for pair in given.split(",") if pair))
        print(f"Training {label} took {cost}.", flush=True)
        return name

    def serving(self, *flags):
        return servers.serving(self.settings, "--no-worker", *flags)


@contextmanager
def plain_service(users, items):
    """Gives its URL."""
    with servers.redis_server() as (cache, _):
        vectors = np.random.default_rng(1).standard_normal((users, FACTORS), np.float32)
        redis.from_url(cache).mset({f"plain:{user}": vector.tobytes() for user, vector in enumerate(vectors)})
        port, env = (
            servers.free_port(),
            {"REDIS_URL": cache, "ITEMS": str(items), "FACTORS": str(FACTORS), "OPENBLAS_NUM_THREADS": "1"},
        )
        command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_service:app", "--log-level=error"]
        with servers.background([*command, "--port", port], env=os.environ | env):
            url = f"http://127.0.0.1:{port}"
            servers.eventually(lambda: httpx.get(f"{url}/nothing", trust_env=False).is_success)
            yield url


def lists(model, users):
    """A request in Lua, as are the next two."""
    return f'wrk.format("GET", "/v1/recommendations?model={model}&user=" .. math.random({users}) - 1)'


def clicks(users, items):
    event = (
        f"""{{"user": "' .. math.random({users}) - 1 .. '", "item": "' .. math.random({items}) - 1 .. '"}}"""
    )
    return f"""wrk.format("POST", "/v1/events", nil, '{{"events": [{event}]}}')"""


def mixed(usual, tenth):
    return f"math.random(10) == 1 and {tenth} or {usual}"


def hammer(url, request, seconds, connections=32):
    with NamedTemporaryFile("w") as script:
        script.write(f"math.randomseed({time.time_ns() % 10**9}) function request() return {request} end")
        script.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--latency", "--timeout=20", "-s", script.name]
        key = ["-H", f"Authorization: Bearer {ADMIN_KEY}"]
        report = subprocess.check_output(["wrk", *options, *key, url], text=True)
    assert not re.search("Non-2xx|Socket errors", report), report
    slow, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return Rate(float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), float(slow) * _MILLISECONDS[unit])


def warm(url, model, users):
    """Brings these users' cached state up to date."""
    with Client.of(url) as api:
        for some in np.array_split(np.arange(users), 1 + users // 250):
            pairs = [{"user": str(user), "item": "0"} for user in some]
            api.call("POST", "/v1/scores", {"pairs": pairs, "model": model})


def race(contenders, seconds=4, rounds=3):
    """Each one's median, from turns at its URL and request."""
    turns = [{name: hammer(*target, seconds) for name, target in contenders.items()} for _ in range(rounds)]
    return {
        name: Rate(*map(median, zip(*(turn[name] for turn in turns), strict=True))) for name in contenders
    }
