"""Top-10 requests a second from one API process on Postgres and Redis, beside a plain service. Needs wrk.

python -m benchmarks.serving [ITEMS ...]
"""

import re
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import redis

from tests.support import servers
from tests.support.client import API_KEY

USERS, EVENTS, GROUPS = 10_000, 1_000_000, 40


def clicks(items):
    """Skewed towards popular items, with two in three from the user's own group."""
    dice = np.random.default_rng(0)
    user = dice.integers(USERS, size=EVENTS)
    group = np.where(dice.random(EVENTS) < 2 / 3, user, dice.integers(GROUPS, size=EVENTS)) % GROUPS
    rank = (dice.power(0.4, EVENTS) * (items // GROUPS)).astype(int)
    return pl.DataFrame(
        {"user": user, "item": rank * GROUPS + group, "time": 1_750_000_000 + np.arange(EVENTS)}
    )


def load(url, script, seconds):
    """Requests a second, and the 99th percentile in milliseconds."""
    command = [
        "wrk",
        "-t1",
        "-c32",
        f"-d{seconds}",
        "--latency",
        "-s",
        script,
        "-H",
        f"Authorization: Bearer {API_KEY}",
    ]
    report = subprocess.check_output([*command, url], text=True)
    assert "Non-2xx" not in report, report
    slow, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), float(slow) * {
        "us": 1e-3,
        "ms": 1,
        "s": 1e3,
    }[unit]


def compare(items, folder, database_url, redis_url):
    settings = {"data_dir": folder, "database_url": database_url, "redis_url": redis_url, "api_key": API_KEY}
    env, port, script = servers.environment(settings), servers.free_port(), folder / "users.lua"
    path = f'"/v1/recommendations?model=als&user=" .. math.random({USERS}) - 1'
    script.write_text(f"function request() return wrk.format(nil, {path}) end")
    clicks(items).write_parquet(folder / "clicks.parquet")
    for words in (["import", "events", folder / "clicks.parquet"], ["train", "als"]):
        subprocess.run([*servers.PENCHANT, *words], env=env, check=True, stdout=subprocess.DEVNULL)
    vectors = np.random.default_rng(1).normal(size=(USERS, 64)).astype(np.float32)
    redis.from_url(redis_url).mset({f"plain:{user}": vector.tobytes() for user, vector in enumerate(vectors)})
    plain = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.plain_service:app",
        "--port",
        port,
        "--log-level",
        "error",
    ]
    plain_env = env | {"REDIS_URL": redis_url, "ITEMS": str(items), "OPENBLAS_NUM_THREADS": "1"}
    with servers.serving(settings, "--no-worker") as (url, process), servers.background(plain, env=plain_env):
        urls = {"Penchant": url, "plain": f"http://127.0.0.1:{port}"}
        servers.eventually(lambda: httpx.get(f"{urls['plain']}/docs", trust_env=False).is_success)
        load(url, script, 30)
        rounds = [{name: load(target, script, 5) for name, target in urls.items()} for _ in range(3)]
        memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
    for name in urls:
        rate, slow = (median(one[name][n] for one in rounds) for n in (0, 1))
        print(f"{items:,} items, {name}: {rate:,.0f} requests/s, p99 {slow:.0f} ms")
    print(f"{median(one['Penchant'][0] / one['plain'][0] for one in rounds):.1f}x, in {memory:.0f} MB")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["4000", "100000"]):
        with (
            TemporaryDirectory() as scratch,
            servers.postgres_server() as database,
            servers.redis_server() as (cache, _),
        ):
            compare(size, Path(scratch), database, cache)
