"""Top-10 requests a second from one API process, beside a plain service. Needs wrk.

python -m benchmarks.serving SIZE [sqlite] [MODEL[:NAME=VALUE,...] ...]
"""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import redis

from benchmarks import controls, dashboard, generated
from benchmarks.recall import report_recall
from benchmarks.rig import Rig, clicks, hammer, lists, mixed, plain_service, race, warm
from penchant.cache import user_key
from tests.support.client import Client

ACTIVE, EXPORTED = 5_000, 2_000  # users


def report_rates(url, size, models):
    with plain_service(ACTIVE, size.items) as plain:
        for model in models:
            warm(url, model, ACTIVE)
        rates = race({"plain": (plain, lists("", ACTIVE))} | {m: (url, lists(m, ACTIVE)) for m in models})
    for name, rate in rates.items():
        print(f"{name}: {rate}, {rate.per_second / rates['plain'].per_second:.2f}x", flush=True)
    for model in models:
        warm(url, model, ACTIVE)
        rate = hammer(url, mixed(lists(model, ACTIVE), clicks(ACTIVE, size.items)), 10)
        print(f"{model}, with events: {rate}, {rate.per_second / rates[model].per_second:.2f} of its rate")


def report_memory(rig, process, models):
    maps = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{process.pid}/smaps").read_text())

    def megabytes(field, among):
        return sum(int(re.search(rf"^{field}: +(\d+)", one, re.M)[1]) for one in among) / 1024

    bundles = [one for one in maps if ".safetensors" in one]
    assert megabytes("Anonymous", bundles) == 0
    print(f"The API process has {megabytes('Anonymous', maps):,.0f} MB of its own.", end=" ")
    print(f"It shares {megabytes('Size', bundles):,.0f} MB of bundles.")
    if "redis_url" in rig.settings:
        client = redis.from_url(rig.settings["redis_url"])
        prefix = next(client.scan_iter("*:user:*")).decode().partition("user:")[0]
        for model in models:
            names = [prefix + user_key(str(user)) for user in range(1_000)]
            sizes = [client.memory_usage(name) + client.memory_usage(f"{name}:{model}") for name in names]
            print(f"{model}: a user's bytes in Redis, by quartile: {np.quantile(sizes, [0.25, 0.5, 0.75])}")


def train_while_serving(rig, label, serving):
    """Meanwhile a click is sent and a list of the model `serving` is asked for, ten times a second."""
    with rig.serving() as (url, _), Client.of(url) as api, ThreadPoolExecutor() as pool:
        training, times = pool.submit(rig.train, label), []
        while wait([training], 0.1).not_done:
            api.click(user := str(len(times) % ACTIVE), str(len(times) % 4_000))
            began = time.perf_counter()
            assert "degraded" not in api.answer(user=user, model=serving)
            times.append(1e3 * (time.perf_counter() - began))
    print(
        f"{len(times):,} lists meanwhile. Median, p99, slowest: {np.quantile(times, [0.5, 0.99, 1]).round()}"
    )
    return training.result()


def measure(rig, size, models):
    report_recall(rig, models)
    with rig.serving() as (url, process):
        for model in models:
            warm(url, model, 1_000)
        report_memory(rig, process, models)
        report_rates(url, size, models)
        controls.report(url, size, models)
        dashboard.measure(url)
    (users := rig.folder / "users.csv").write_text("\n".join(["user", *map(str, range(EXPORTED))]))
    print(f"status: {rig.run('status')}")
    for model in models:
        print(f"recommend, {model}: {rig.run('recommend', 0, '--model', model)}")
        words = "export", "recommendations", rig.folder / f"{model}.csv", "--users", users, "--model", model
        print(f"export of {EXPORTED:,} lists, {model}: {rig.run(*words)}", flush=True)


if __name__ == "__main__":
    size, labels = generated.SIZES[sys.argv[1]], [word for word in sys.argv[2:] if word != "sqlite"]
    with Rig.empty(postgres="sqlite" not in sys.argv) as rig:
        print(f"Importing {size.events:,} events took {rig.fill(size)}.")
        first, *others = labels or ["als", "auto"]
        models = [rig.train(first)]
        measure(rig, size, models + [train_while_serving(rig, label, models[0]) for label in others])
