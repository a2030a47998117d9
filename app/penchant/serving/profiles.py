"""Users' histories and factors: from the cache where its marks match, else worked out and written back."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np

from penchant.cache import Cache, user_key
from penchant.serving import packing
from penchant.serving.history import STRANGER, History
from penchant.serving.link import Link
from penchant.serving.replica import Replica
from penchant.store import arrays
from penchant.store.database import Connection
from penchant.store.revisions import UserMark
from penchant_models.data import UNKNOWN, User
from penchant_models.model import Source, Taste

# A taste follows from the user, their stamp, the version, and what the items they had now say.
Mark = tuple[int, int, str, int]

_decode_history = msgspec.msgpack.Decoder(History).decode
_decode_taste = msgspec.msgpack.Decoder(tuple[Mark, Source | None, bytes]).decode


class Profiles:
    """The state of the users in one batch, fetched with one cache call.

    Nothing is ever invalidated: a cached value counts only while its stamp is the database's.
    """

    def __init__(self, replica: Replica, cache: Cache, wanted: Collection[tuple[str, str]]) -> None:
        """`wanted` holds pairs of a user's id and a model's name."""
        self._replica, self._cache = replica, cache
        self._keys = {user: user_key(user) for user, _ in wanted}
        names = [*self._keys.values(), *(f"{self._keys[user]}:{model}" for user, model in wanted)]
        self._cached = dict(zip(names, cache.get(names), strict=True))
        self._made: dict[str, bytes] = {}
        self._histories = {
            user: _decode_history(value) for user, key in self._keys.items() if (value := self._cached[key])
        }

    def bring_up_to(self, marks: Mapping[str, UserMark], link: Link) -> tuple[int, int]:
        """Gives how many stored users the cache had as they are, and how many it had not."""
        for erased in self._histories.keys() - marks.keys():
            del self._histories[erased]
            self._cache.forget_user(erased)
        behind, stored = {}, self._keys.keys() & marks.keys()
        for user in stored:
            mark = marks[user]
            cached = self._histories.get(user, STRANGER)
            if (cached.key, cached.stamp) != (mark.key, mark.stamp):
                # A merge brings in events from before the last one that the history has.
                is_own = (cached.key, cached.merged) == (mark.key, mark.merged)
                behind[user] = (mark, cached if is_own else STRANGER)
        if behind:
            loaded = link.read(partial(_load, behind, self._replica.revision.head))
            self._histories |= loaded
            self._made |= {self._keys[user]: packing.encode(history) for user, history in loaded.items()}
        return len(stored) - len(behind), len(behind)

    def trust_cache(self) -> None:
        """For when the database is down. Drops histories that name items this replica has not heard of."""
        size = len(self._replica.catalogue.ids)
        self._histories = {
            user: history
            for user, history in self._histories.items()
            if all(keys[-1] < size for keys in history.items())
        }

    def history(self, user: str | None) -> History:
        return STRANGER if user is None else self._histories.get(user, STRANGER)

    def taste(self, user: str | None, model: str) -> Taste | None:
        history, live = self.history(user), self._replica.live(model)
        bundle = live.bundle
        if user is None or history is STRANGER or bundle is None:
            return None
        mark = (history.key, history.stamp, bundle.version, live.digest(history.items()))
        name = f"{self._keys[user]}:{model}"
        if value := self._cached[name]:
            cached_mark, source, packed = _decode_taste(value)
            if cached_mark == mark:
                return source and Taste(source, packing.arrays_from_bytes(packed))
        taste = self.work_out(history, model)
        if live.unread and any(key in live.unread for keys in history.items() for key in keys.tolist()):
            return taste  # it rests on vectors that are about to change
        parts = (None, b"") if taste is None else (taste.source, packing.arrays_to_bytes(taste.arrays))
        self._cached[name] = self._made[name] = packing.encode((mark, *parts))
        return taste

    def work_out(self, history: History, model: str, more: Mapping[str, Any] | None = None) -> Taste | None:
        live = self._replica.live(model)
        if live.bundle is None:
            return None
        return live.model.encode_user(self.as_user(history, model, more), self._replica.ranker(model).world)

    def as_user(self, history: History, model: str, more: Mapping[str, Any] | None = None) -> User:
        live = self._replica.live(model)
        user = history.as_user(live.signals, live.bundle.head if live.bundle else 0)
        if live.bundle and history.merged > live.bundle.revision:
            # What was trained under their key lacks the merged events, so all are folded in.
            user = user._replace(key=UNKNOWN, fresh=np.ones_like(user.fresh))
        if more:
            user = user._replace(
                attributes={k: v for k, v in {**user.attributes, **more}.items() if v is not None}
            )
        return user

    def write_back(self) -> None:
        self._cache.put(self._made)


def _load(
    behind: Mapping[str, tuple[UserMark, History]], head: int, connection: Connection
) -> dict[str, History]:
    # A user may be asked for under two names, each with its own cached history.
    ordered = sorted(behind.values(), key=lambda pair: -pair[1].last_seq)
    events = arrays.histories(connection, {mark.key: old.last_seq for mark, old in ordered}, head)
    changed = {mark.key for mark, old in behind.values() if mark.row_stamp != old.row_stamp}
    attributes = arrays.attributes(connection, changed) if changed else {}
    loaded, broken = {}, {}
    for user, (mark, old) in behind.items():
        own = events.of(mark.key)
        if old.is_continued_by(own):
            described = attributes.get(mark.key) if mark.key in changed else old.attributes
            loaded[user] = old.extended(mark, described, own)
        else:
            broken[user] = (mark, STRANGER)
    return loaded | (_load(broken, head, connection) if broken else {})
