"""The failures that a user can act on. The API shows one as a problem document, and the CLI as a line."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

_MOST_FAULTS = 3


class Problem(Exception):
    """Its message names the cause and says what to do."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    headers: Mapping[str, str] | None = None


class Unreadable(Problem):
    status, code = 400, "unreadable"


class Unauthorized(Problem):
    status, code = 401, "unauthorized"
    headers = MappingProxyType({"WWW-Authenticate": "Bearer"})


class Forbidden(Problem):
    status, code = 403, "forbidden"


class NotFound(Problem):
    status, code = 404, "not_found"


class NotTrained(Problem):
    status, code = 409, "not_trained"


class Conflict(Problem):
    status, code = 409, "conflict"


class TooLarge(Problem):
    status, code = 413, "too_large"


class Unsupported(Problem):
    status, code = 415, "unsupported"


class Invalid(Problem):
    status, code = 422, "invalid"

    @classmethod
    def of(cls, faults: Iterable[Mapping[str, Any]], within: str = "") -> Invalid:
        """From pydantic's errors. It names each field and does not repeat the value sent."""
        said = [_sentence(fault, within) for fault in faults]
        more = f" And {len(said) - _MOST_FAULTS} more." if len(said) > _MOST_FAULTS else ""
        return cls(" ".join(said[:_MOST_FAULTS]) + more)


class TooMany(Problem):
    status, code = 429, "rate_limited"

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(f"{message} Try again in {seconds} s.")
        self.headers = {"Retry-After": str(seconds)}


class Unavailable(Problem):
    status, code = 503, "unavailable"
    headers = MappingProxyType({"Retry-After": "2"})


class Overloaded(Unavailable):
    def __str__(self) -> str:
        return "Too many requests are waiting. Try again shortly, or add replicas."


def shown(text: str, most: int = 60) -> str:
    """A user's text, short and with nothing in it that a terminal or an encoder would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:most]) + "…" * (len(text) > most)


def _sentence(fault: Mapping[str, Any], within: str) -> str:
    place = within + "".join(f"[{p}]" if isinstance(p, int) else f".{shown(p)}" for p in fault["loc"])
    message = {"extra_forbidden": "unknown name; check its spelling", "missing": "this is required"}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ").rstrip(".")
    )
    return f"{place.lstrip('.')}: {message}." if place else f"{message}."
