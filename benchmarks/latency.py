"""Milliseconds for one top 10 over HTTP, with nothing else asked, on Postgres and Redis.

python -m benchmarks.latency ITEMS MODEL[:NAME=VALUE,...] ...
"""

import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import polars as pl

from benchmarks.serving import GROUPS, clicks
from tests.support import servers
from tests.support.client import ADMIN_KEY, Client, bearer

ASKED = 1_000


def load(items, events, labels, folder, settings):
    """Imports so many items and these events, and trains the models."""
    keys = np.arange(items)
    titles = [f"word{key % 997} word{key % 89} topic{key % GROUPS} word{key % 4001}" for key in keys]
    fields = {"title": titles, "category": keys % GROUPS, "price": keys * 7_919 % 10_000}
    pl.DataFrame({"id": keys, **fields}).write_csv(folder / "items.csv")
    events.write_parquet(folder / "events.parquet")
    commands = [["import", "items", folder / "items.csv"], ["import", "events", folder / "events.parquet"]]
    for name, _, given in (label.partition(":") for label in labels):
        commands.append(["train", name, *(f"--param={pair}" for pair in given.split(",") if pair)])
    for words in commands:
        env = servers.environment(settings)
        subprocess.run([*servers.PENCHANT, *words], env=env, check=True, stdout=subprocess.DEVNULL)
    print(
        f"The largest command took {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:,.0f} MB."
    )


def measure(url, api, model, items):
    connection, times = HTTPConnection(urlsplit(url).netloc), []

    def ask(user):
        began = time.perf_counter()
        connection.request("GET", f"/v1/recommendations?user={user}&model={model}", headers=bearer(ADMIN_KEY))
        response = connection.getresponse()
        assert b'"personal"' in response.read()
        return 1e3 * (time.perf_counter() - began)

    for user in range(ASKED):
        ask(user)
        cached = ask(user)
        api.click(str(user), str(user * 31 % items))
        times.append((cached, ask(user)))
    for name, column in zip(("cached", "after a click"), np.array(times).T, strict=True):
        print(f"{model}, {name}: median {np.median(column):.1f} ms, p99 {np.quantile(column, 0.99):.1f} ms")


@contextmanager
def prepared(size, labels):
    """A service with these models live. Gives its URL, a client and its process."""
    with (
        TemporaryDirectory() as scratch,
        servers.postgres_server() as db,
        servers.redis_server() as (cache, _),
    ):
        settings = {"data_dir": scratch, "database_url": db, "redis_url": cache, "admin_key": ADMIN_KEY}
        load(size, clicks(size), labels, Path(scratch), settings)
        with servers.serving(settings, "--no-worker") as (url, process), Client.of(url) as api:
            yield url, api, process


if __name__ == "__main__":
    size, labels = int(sys.argv[1]), sys.argv[2:]
    with prepared(size, labels) as (url, api, process):
        for label in labels:
            measure(url, api, label.partition(":")[0], size)
        memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
        print(f"The API process holds {memory:.0f} MB.")
