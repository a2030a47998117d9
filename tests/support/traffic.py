"""Visitors who keep clicking and asking while something fails, and an audit of what they were told."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from uuid import uuid4

import httpx

from tests.support import hobbies
from tests.support.client import ADMIN_KEY, bearer
from tests.support.servers import eventually

_VISITORS, _ROUNDS, _CLICKS = 4, 3, 3
_PATIENCE_SECONDS = 25  # a request that takes longer counts as hanging


class Traffic:
    """On the hobbies data, with `als` live. Each batch has a tag, and one event of a user whom all share."""

    def __init__(self, urls, trusting=True):
        self.trusting = trusting  # that what was acknowledged stays stored
        self.urls, self.killed = urls, set()  # a replica that was killed need not answer
        self.acknowledged, self.seen = set(), Counter()
        self._over = threading.Event()

    @contextmanager
    def running(self):
        """It is under way when the block starts. After the block, all must come right by itself."""
        with ThreadPoolExecutor(_VISITORS) as pool, ExitStack() as stack:
            self._visitors = [pool.submit(self._visit, random.Random(n)) for n in range(_VISITORS)]
            stack.callback(self._over.set)
            self.until("fresh")
            yield self
            self.until("fresh", 40)
        self._raise_faults()

    def until(self, outcome, times=10):
        """Waits until it has come about that many more times."""
        goal = self.seen[outcome] + times
        eventually(lambda: self._raise_faults() or self.seen[outcome] >= goal, 90)

    def audit(self, api):
        """Every acknowledged batch is stored, and any batch is stored once and whole or not at all."""
        stored, page = Counter(), {"cursor": "0"}
        while page["cursor"]:
            page = api.get("/v1/events", limit=10_000, cursor=page["cursor"])
            stored.update(filter(None, (event["recommendation_id"] for event in page["events"])))
        assert self.acknowledged <= stored.keys()
        assert set(stored.values()) == {_CLICKS + 1}

    def _raise_faults(self):
        for visitor in self._visitors:
            if visitor.done():
                visitor.result()

    def _visit(self, dice):
        with httpx.Client(headers=bearer(ADMIN_KEY), timeout=_PATIENCE_SECONDS, trust_env=False) as http:
            for turn in count():
                if self._over.wait(0.02):
                    return
                if turn % _ROUNDS == 0:
                    hobby, had = dice.choice(hobbies.HOBBIES), set()
                    user, gear = f"{hobby}:{uuid4()}", dice.sample(range(hobbies.GEAR), _ROUNDS * _CLICKS)
                items = [f"{hobby}:{n}" for n in gear[turn % _ROUNDS :: _ROUNDS]]
                if self._click(http, dice, user, items):
                    had.update(items)
                self._ask(http, dice, user, had)

    def _click(self, http, dice, user, items):
        """Half the batches have ids, and are sent again if the first answer leaves doubt."""
        tag, has_ids = str(uuid4()), dice.random() < 0.5
        events = [
            {"user": who, "item": item, "recommendation_id": tag, "id": f"{tag}{n}" if has_ids else None}
            for n, (who, item) in enumerate([*((user, item) for item in items), ("shared", items[0])])
        ]
        for _ in range(1 + has_ids):
            answer = self._send(http, dice, "/v1/events", {"events": events})
            if answer is not None and answer.status_code == 200:
                self.acknowledged.add(tag)
                return True
            assert answer is None or (answer.status_code, "retry-after" in answer.headers) == (503, True)
            self.seen["refused"] += 1
        return False

    def _ask(self, http, dice, user, had):
        answer = self._send(http, dice, "/v1/recommendations", {"user": user, "model": "als", "k": 40})
        if answer is None:
            return
        assert answer.status_code == 200, answer.text
        ids = [entry["id"] for entry in answer.json()["items"]]
        assert len(set(ids)) == 40
        if answer.json().get("degraded"):
            self.seen["degraded"] += 1
        elif had:
            assert had.isdisjoint(ids) or not self.trusting, "A stale list passed for a fresh one."
            is_own = hobbies.hobby_of(ids[0]) == hobbies.hobby_of(user)
            assert is_own or answer.json()["items"][0]["source"] == "trending", "This list is someone else's."
            self.seen["fresh"] += 1

    def _send(self, http, dice, path, body):
        url = dice.choice(self.urls)
        try:
            return http.post(url + path, json=body)
        except httpx.TransportError:
            if url not in self.killed:
                raise
            self.seen["unanswered"] += 1
            return None
