"""What is cached of one user whatever the model: attributes, recent events, and every item they had."""

import zlib
from collections.abc import Collection
from typing import Self

import msgspec
import numpy as np

from penchant.records.data import DEFAULT_TYPE
from penchant.store.arrays import Histories
from penchant.store.dialects import from_json
from penchant.store.revisions import UserMark
from penchant_models.data import NO_KEYS, UNKNOWN, Array, Keys, User, distinct
from penchant_models.feedback import Log, Signals
from penchant_models.model import PASSED_WINDOW, WINDOW

_EVENT = np.dtype([("item", "<i4"), ("time", "<f8"), ("type", "<i4"), ("value", "<f4"), ("seq", "<i8")])
_AFTER_EVERY_SNAPSHOT = np.iinfo(np.int64).max


class History(msgspec.Struct, frozen=True, array_like=True):
    """Its size grows with the items a user had, not with their events."""

    key: int = UNKNOWN
    stamp: int = 0
    merged: int = 0
    row_stamp: int = 0
    last_seq: int = 0  # the last event taken in, which shows whether later ones continue this history
    last_stamp: int = 0
    attributes: str | None = None
    had: dict[str, bytes] = {}  # sorted item keys for each event type
    window: bytes = b""  # its `type` column indexes `had`
    passed: bytes = b""  # the items of the latest impressions

    def is_continued_by(self, events: Histories) -> bool:
        """For events read from `last_seq` on. They do not after an erasure or a restored backup."""
        first = events.seq[:1].tolist() + events.stamp[:1].tolist()
        return not self.last_seq or first == [self.last_seq, self.last_stamp]

    def extended(self, mark: UserMark, attributes: str | None, events: Histories) -> Self:
        last = (int(events.seq[-1]), int(events.stamp[-1])) if len(events.seq) else (0, 0)
        new, shown = events.seq > self.last_seq, events.log.of_type("impression")
        had, window = self._with(events.log.rows(new & ~shown), events.seq[new & ~shown])
        passed = np.append(np.frombuffer(self.passed, np.int32), events.log.item[new & shown])[
            -PASSED_WINDOW:
        ]
        marks = mark.key, mark.stamp, mark.merged, mark.row_stamp
        return type(self)(*marks, *last, attributes, had, window, passed.tobytes())

    def with_clicks(self, items: Keys, at: float) -> Self:
        """As if the user had just clicked these items."""
        size, time = len(items), self._events()["time"].max(initial=at)
        zeros = np.zeros(size, np.int32)
        log = Log(zeros, items, np.full(size, time), zeros, np.full(size, np.nan), [DEFAULT_TYPE])
        had, window = self._with(log, np.full(size, _AFTER_EVERY_SNAPSHOT))
        return msgspec.structs.replace(self, had=had, window=window)

    def items(self, except_types: Collection[str] = ()) -> list[Keys]:
        return [np.frombuffer(keys, np.int32) for name, keys in self.had.items() if name not in except_types]

    def barred(self, repeats: bool | Collection[str]) -> list[Keys]:
        if repeats is False:
            return self.items()
        return self.items({*(self.had if repeats is True else repeats)} - {"dislike"})

    def as_user(self, signals: Signals, trained_until: int) -> User:
        rows = self._events()
        log = Log(
            np.zeros(len(rows), np.int32),
            rows["item"],
            rows["time"],
            rows["type"],
            rows["value"],
            [*self.had],
        )
        attributes, passed = from_json(self.attributes) or {}, np.frombuffer(self.passed, np.int32)
        return User(self.key, signals.weigh(log), rows["seq"] > trained_until, attributes, passed)

    def _with(self, log: Log, seq: Array) -> tuple[dict[str, bytes], bytes]:
        had, rows = dict(self.had), np.empty(len(seq), _EVENT)
        rows["item"], rows["time"], rows["value"], rows["seq"] = log.item, log.time, log.value, seq
        for code in set(log.type.tolist()):
            name, of_type = log.types[code], log.type == code
            before = np.frombuffer(had[name], np.int32) if name in had else NO_KEYS
            had[name] = distinct(np.append(before, rows["item"][of_type])).tobytes()
            rows["type"][of_type] = list(had).index(name)
        rows = np.concatenate([self._events(), rows])
        rows = rows[np.argsort(rows["time"], kind="stable")[-WINDOW:]]
        # Like bytes of all events side by side compress to about a third.
        return had, zlib.compress(rows.view(np.uint8).reshape(-1, _EVENT.itemsize).T.tobytes(), 1)

    def _events(self) -> Array:
        planes = np.frombuffer(zlib.decompress(self.window) if self.window else b"", np.uint8)
        return np.frombuffer(planes.reshape(_EVENT.itemsize, -1).T.tobytes(), _EVENT)


STRANGER = History()
