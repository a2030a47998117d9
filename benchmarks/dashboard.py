"""Milliseconds until Chromium has loaded each page of the dashboard, on a long generated log.

python -m benchmarks.dashboard EVENTS postgres|sqlite MODEL[:NAME=VALUE,...] ...
"""

import shutil
import sys
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from benchmarks.generated import Size
from benchmarks.rig import Rig
from penchant.records.scenarios import Scenario
from penchant.store import scenarios, seats
from tests.support import servers
from tests.support.client import ADMIN_KEY, Site

ITEMS, GROUPS, DAYS, LOADS = 100_000, 100, 365, 5
PAGES = [
    *("?period=day", "?period=month", "?period=all", "/models"),
    *("/explorer", "/explorer?q=word12", "/explorer?q=nothing"),
    *("/explorer/user?id=0", "/explorer/user?id=777&why=5", "/explorer/item?id=0"),
    *("/experiments", "/experiments/results?name=test", "/experiments/edit?name=test"),
]


def log(size):
    """A user has 20 events on average. The first has over a hundredth of them all."""
    dice = np.random.default_rng(0)
    user = (size // 20 * dice.random(size) ** 3).astype(int)
    item = (ITEMS // GROUPS * dice.random(size) ** 3).astype(int) * GROUPS + user % GROUPS
    moments = time.time() - np.linspace(DAYS * 86_400, 0, size)
    kinds = pl.Series(["view", "click", "cart", "purchase"]).gather(
        dice.choice(4, size, p=[0.5, 0.4, 0.07, 0.03])
    )
    return pl.DataFrame({"user": user, "item": item, "time": moments.astype(int), "type": kinds})


def measure(url):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page()
        page.goto(f"{url}/dashboard/sign-in")
        page.get_by_label("Admin key").fill(ADMIN_KEY)
        page.get_by_role("button").click()
        for path in PAGES:
            times, began = [], time.monotonic()
            for _ in range(LOADS):
                assert page.goto(f"{url}/dashboard{path}").ok
                times.append(page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart"))
            late = page.locator("[data-pending]").count()
            page.wait_for_selector("[data-pending]", state="detached", timeout=0)
            filled = f"; filled in after {time.monotonic() - began:.1f} s" if late else ""
            print(f"{path}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms{filled}")


if __name__ == "__main__":
    size, database, labels = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
    with ExitStack() as stack:
        settings = {"data_dir": stack.enter_context(TemporaryDirectory())}
        if database == "postgres":
            settings["database_url"] = stack.enter_context(servers.postgres_server())
            settings["redis_url"] = stack.enter_context(servers.redis_server())[0]
        site = stack.enter_context(Site(**settings))
        # Every user is in the test from the start, so its results rest on the whole log.
        run = scenarios.put(site.db, "test", Scenario(variants={"a": {}, "b": {}})).run
        seats.record(site.db, [seats.Seat(str(n), run, "ab"[n % 2], 0, 0) for n in range(size // 20)])
        (rig := Rig(site.values)).fill(Size(size // 20, ITEMS, size), log(size))
        for label in labels:
            rig.train(label)
        url, _ = stack.enter_context(rig.serving())
        measure(url)
