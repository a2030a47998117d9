"""Counts what this process does: for Prometheus, and for the tallies that all processes share."""

import os
import threading
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterable
from functools import cache
from operator import itemgetter

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from penchant.errors import Unavailable
from penchant.records.answers import ListAnswer
from penchant.store import tallies
from penchant.store.database import Database
from penchant_models.data import Kind

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # read when the library is imported, so set for a child process
BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, float("inf"))  # seconds
_BUCKET_NAMES = list(map(str, BUCKETS))
_KNOWN_TYPES = frozenset(kind.name.lower() for kind in Kind)
_TAILORED = frozenset({"personal", "attributes", "similar"})
_source = itemgetter("source")


class Monitor:
    def __init__(self, db: Database) -> None:
        self._db, self._registry = db, CollectorRegistry()
        self._lock, self._unwritten = threading.Lock(), Tally[tuple[tallies.Kind, str]]()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"penchant_{name}", meaning, labels, registry=self._registry)

        seconds = Histogram(
            "penchant_request_seconds",
            "Time to answer.",
            ["method", "route"],
            registry=self._registry,
            buckets=BUCKETS,
        )
        # Looking labels up takes longer than counting does.
        self._seconds = cache(seconds.labels)
        self._requests = cache(counter("requests", "Requests answered.", "method", "route", "status").labels)
        self._events = cache(counter("events", "Events stored over HTTP.", "type").labels)
        self._lists = cache(
            counter("lists", "Lists served, by what they rest on.", "model", "outcome").labels
        )
        lookups = counter("cache_lookups", "Whether the cache had a stored user as they are.", "result")
        self._hits, self._misses = lookups.labels("hit"), lookups.labels("miss")
        self._degraded = counter("degraded_lists", "Lists served without the database.")

    def note_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._seconds(method, route).observe(seconds)
        self._requests(method, route, status).inc()

    def note_events(self, types: Iterable[str]) -> None:
        for name, count in Tally(types).items():
            self._events(name if name in _KNOWN_TYPES else "other").inc(count)

    def note_cache(self, hits: int, misses: int) -> None:
        self._hits.inc(hits)
        self._misses.inc(misses)

    def note_list(self, answer: ListAnswer, seconds: float) -> None:
        if answer["items"]:
            outcome = "fallback" if _TAILORED.isdisjoint(map(_source, answer["items"])) else "tailored"
        else:
            outcome = "holdout" if answer.get("holdout") else "empty"
        self._lists(answer["model"], outcome).inc()
        if "degraded" in answer:
            self._degraded.inc()
        with self._lock:
            self._unwritten["list", outcome] += 1
            self._unwritten["latency", _BUCKET_NAMES[bisect_left(BUCKETS, seconds)]] += 1

    def flush(self) -> None:
        with self._lock:
            counts, self._unwritten = self._unwritten, Tally()
        if counts:
            try:
                tallies.count_now(self._db, counts)
            except Unavailable:
                with self._lock:
                    self._unwritten += counts

    def collect(self) -> Iterable[Metric]:
        """Of all the API processes that one command started."""
        found: Iterable[Metric] = (
            MultiProcessCollector(None) if SHARED_FOLDER in os.environ else self._registry
        ).collect()
        return found
