"""A cursor carries the items served so far, so that no replica has to remember them."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from hashlib import blake2b
from hmac import compare_digest
from itertools import accumulate
from operator import sub

import msgspec

from penchant.errors import Invalid

MOST_SERVED = 1_000
_SEAL_BYTES = 12
_NOT_OURS = "cursor: it is cut short, or not from this service. Send it as it was given, or leave it out."


def write(served: Iterable[int], secret: bytes) -> str:
    keys = sorted(served)
    gaps = msgspec.msgpack.encode(list(map(sub, keys, [0, *keys], strict=False)))
    return urlsafe_b64encode(_seal(gaps, secret) + gaps).rstrip(b"=").decode()


def read(cursor: str, secret: bytes) -> list[int]:
    try:
        data = urlsafe_b64decode(cursor + "==")
    except ValueError as error:
        raise Invalid(_NOT_OURS) from error
    if not compare_digest(data[:_SEAL_BYTES], _seal(data[_SEAL_BYTES:], secret)):
        raise Invalid(_NOT_OURS)
    return list(accumulate(msgspec.msgpack.decode(data[_SEAL_BYTES:])))


def _seal(data: bytes, secret: bytes) -> bytes:
    return blake2b(data, key=secret, digest_size=_SEAL_BYTES).digest()
