"""Rate limits for browsers. Each process counts for itself, so they cost no round trip."""

import logging
import math
import re
import time
from collections.abc import Sequence
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from cachetools import LRUCache
from starlette.datastructures import Headers
from starlette.types import Scope

from penchant.errors import TooMany

_MOST_CALLERS = 100_000
_PORT = re.compile(r"^(?:\[(.*)\]|([0-9.]+)):[0-9]+$")  # which some proxies add

log = logging.getLogger(__name__)


class Limit:
    """A minute's allowance, which may be spent at once and refills evenly. For the event loop alone."""

    def __init__(self, a_minute: int, message: str) -> None:
        self._step, self._message = 60 / a_minute, message
        self._full_at = LRUCache[str, float](_MOST_CALLERS)

    def spend(self, caller: str) -> None:
        now = time.monotonic()
        owed = max(self._full_at.get(caller, now) - now, 0)
        if (wait := owed + self._step - 60) > 1e-6:
            raise TooMany(self._message, math.ceil(wait))
        self._full_at[caller] = now + owed + self._step

    def charge(self, caller: str, count: float) -> None:
        """For work that a call turned out to hold. Later calls wait for it."""
        self._full_at[caller] = self._full_at.get(caller, time.monotonic()) + count * self._step


def visitor_address(scope: Scope, proxies: Sequence[IPv4Network | IPv6Network]) -> str:
    """The nearest address that is not a trusted proxy's. For IPv6 its /64, which one customer has."""
    forwarded = [hop for line in Headers(scope=scope).getlist("x-forwarded-for") for hop in line.split(",")]
    if forwarded and not proxies:
        _warn_of_proxy()
    nearest = ""
    for hop in reversed([*forwarded, (scope.get("client") or [""])[0]]):
        if (address := _address(hop.strip())) is None:
            break
        nearest = str(address if address.version == 4 else IPv6Network((address.packed, 64), strict=False))
        if not any(address in network for network in proxies):
            break
    return nearest


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(_PORT.sub(r"\1\2", text))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@cache
def _warn_of_proxy() -> None:
    log.warning("Visitors come through a proxy and share one rate limit. Set PENCHANT_TRUSTED_PROXIES.")
