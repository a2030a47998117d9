"""Median milliseconds for one top 10 over HTTP with each control, on Postgres and Redis.

python -m benchmarks.controls ITEMS MODEL[:NAME=VALUE,...] ...
"""

import json
import sys
import time
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np

from benchmarks.latency import prepared
from tests.support.client import ADMIN_KEY, bearer

USERS = 200
CONTROLS = {
    "none": lambda n: {},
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
}


def measure(url, model):
    connection = HTTPConnection(urlsplit(url).netloc)

    def ask(**query):
        path, began = f"/v1/recommendations?{urlencode(query)}", time.perf_counter()
        connection.request("GET", path, headers=bearer(ADMIN_KEY))
        body = connection.getresponse().read()
        took = time.perf_counter() - began
        assert len(json.loads(body)["items"]) == 10
        return 1e3 * took

    for user in range(USERS):
        ask(user=user, model=model, scenario="test")
    # In turns, so that a slow spell of the machine hits all alike.
    times = [
        [ask(user=user, model=model, **make(user)) for make in CONTROLS.values()] for user in range(USERS)
    ]
    medians = np.median(times, axis=0)
    for name, median in zip(CONTROLS, medians, strict=True):
        print(f"{model}, {name}: {median:.1f} ms, {median / medians[0]:.2f} times")


if __name__ == "__main__":
    size, labels = int(sys.argv[1]), sys.argv[2:]
    with prepared(size, labels) as (url, api, _):
        api.call("PUT", "/v1/admin/scenarios/test", {"variants": {"a": {}, "b": {}}})
        for label in labels:
            measure(url, label.partition(":")[0])
