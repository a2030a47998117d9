"""All Redis. A cache may lose or refuse anything at any time, so an error is a miss."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import redis
from cachetools import LRUCache
from redis.backoff import NoBackoff
from redis.retry import Retry

from penchant.errors import Invalid
from penchant.settings import Settings
from penchant_models.registry import MODELS

TTL_SECONDS = 3 * 86_400
_LAYOUT = 2  # raise it whenever a cached value changes its form, a model's state of a user included
_TIMEOUT_SECONDS = 0.5
_REST_SECONDS = 3.0  # after a failure, so that a frozen server does not slow every request
_OWN_BYTES = 64 * 2**20
_ENTRY_OVERHEAD = 300
_MOST_OWED = 100_000

log = logging.getLogger(__name__)


def user_key(user: str) -> str:
    """Where a user's history is kept. Their factors are under this key, a colon and a model's name."""
    return "user:" + blake2b(user.encode(), digest_size=12).hexdigest()


class Cache:
    """Redis, or the process's own bounded cache while there is none."""

    def __init__(self, settings: Settings, deployment: str) -> None:
        self._prefix = f"penchant:{deployment}:{_LAYOUT}:"
        self._own = LRUCache[str, bytes](_OWN_BYTES, getsizeof=lambda value: len(value) + _ENTRY_OVERHEAD)
        self._lock = threading.Lock()
        self._resting_until = 0.0
        self._owed = deque[str](maxlen=_MOST_OWED)  # keys to drop once Redis answers again
        self._redis = _connect(settings.redis_url.get_secret_value()) if settings.redis_url else None

    @property
    def has_redis(self) -> bool:
        return self._redis is not None

    def redis_answers(self) -> bool:
        return bool(self._call(lambda client: client.ping()))

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        if not keys:
            return []
        found: Any = self._call(lambda client: client.mget([self._prefix + key for key in keys]))
        if found is not None:
            return list(found)
        with self._lock:
            return [self._own.get(key) for key in keys]

    def put(self, values: Mapping[str, bytes]) -> None:
        def send(client: redis.Redis) -> object:
            pipeline = client.pipeline(transaction=False)
            for key, value in values.items():
                pipeline.set(self._prefix + key, value, ex=TTL_SECONDS)
            # A full Redis refuses writes but still serves reads.
            return pipeline.execute(raise_on_error=False)

        if values and self._call(send) is None:
            with self._lock:
                self._own.update(
                    {key: value for key, value in values.items() if len(value) < _OWN_BYTES // 2}
                )

    def drop(self, keys: Sequence[str]) -> None:
        missed = self._call(lambda client: client.unlink(*(self._prefix + key for key in keys))) is None
        with self._lock:
            if missed and self.has_redis:
                self._owed.extend(keys)
            for key in keys:
                self._own.pop(key, None)

    def forget_user(self, user: str) -> None:
        key = user_key(user)
        self.drop([key, *(f"{key}:{model}" for model in MODELS)])

    def clear_own(self) -> None:
        with self._lock:
            self._own.clear()

    def close(self) -> None:
        if self._redis is not None:
            self._redis.close()

    def _call[T](self, command: Callable[[redis.Redis], T]) -> T | None:
        if self._redis is None or time.monotonic() < self._resting_until:
            return None
        try:
            result = command(self._redis)
        except redis.RedisError as error:
            if not self._resting_until:
                log.warning("Redis does not answer, so this process uses its own cache: %s", error)
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None
        self._resting_until = 0.0
        if self._owed:
            self._drop_owed()
        return result

    def _drop_owed(self) -> None:
        with self._lock:
            keys = list(self._owed)
            self._owed.clear()
        if keys:
            self.drop(keys)


def _connect(url: str) -> redis.Redis:
    try:
        client = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        # Making a connection, without opening it, is what checks the URL's options.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError) as error:
        raise Invalid(
            "PENCHANT_REDIS_URL is not a Redis URL, or has an unknown option. "
            "An example: redis://localhost:6379"
        ) from error
    return client
