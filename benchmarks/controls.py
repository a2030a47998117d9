"""Milliseconds for one request over HTTP, with nothing else asked, for each control in turn."""

import json
import time
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np

from tests.support.client import ADMIN_KEY, Client, bearer

TURNS, HEAVY_EVENTS = 60, 100_000
CONTROLS = {
    "none": lambda n: {},
    "100,000 events": lambda n: {"user": "heavy"},
    "no user": lambda n: {"user": None},
    "similar": lambda n: {"route": "similar", "item": n},
    "a filter that keeps 1%": lambda n: {"filter": json.dumps({"price": {"$lt": 100}})},
    "the same, new in each call": lambda n: {"filter": json.dumps({"price": {"$gte": n, "$lt": n + 100}})},
    "a filter that keeps half": lambda n: {"filter": json.dumps({"price": {"$lt": 5_000}})},
    "boost": lambda n: {"boost": json.dumps([{"filter": {"price": {"$lt": 100}}, "factor": 3}])},
    "pin": lambda n: {"pin": 7},
    "diversity": lambda n: {"diversity": 0.5},
    "explore": lambda n: {"explore": 0.2},
    "include=item": lambda n: {"include": "item"},
    "scenario": lambda n: {"scenario": "test"},
    "explain": lambda n: {"explain": True},
    "after a click": lambda n: {"click": n},
    "100,000 events, after a click": lambda n: {"user": "heavy", "click": n},
}


def measure(url, api, model):
    connection = HTTPConnection(urlsplit(url).netloc)

    def ask(route="recommendations", click=None, **query):
        if click is not None:
            api.click(str(query["user"]), str(click))
        given = urlencode({name: value for name, value in query.items() if value is not None})
        began = time.perf_counter()
        connection.request("GET", f"/v1/{route}?model={model}&{given}", headers=bearer(ADMIN_KEY))
        body = connection.getresponse().read()
        took = time.perf_counter() - began
        assert len(json.loads(body)["items"]) == 10
        return 1e3 * took

    for user in ("heavy", *range(TURNS)):
        ask(user=user, scenario="test")
    # In turns, so that a slow spell of the machine hits all alike.
    times = [[ask(**{"user": n} | make(n)) for make in CONTROLS.values()] for n in range(TURNS)]
    for name, median in zip(CONTROLS, np.median(times, axis=0), strict=True):
        print(f"{model}, {name}: {median:.1f} ms", flush=True)


def report(url, size, models):
    with Client.of(url) as api:
        api.call("PUT", "/v1/admin/scenarios/test", {"variants": {"a": {}, "b": {}}})
        had = np.random.default_rng(0).random((20, HEAVY_EVENTS // 20)) ** 3 * size.items * 0.9
        for part in had.astype(int):
            api.click("heavy", *map(str, part), time=1_750_000_000)
        for model in models:
            measure(url, api, model)
