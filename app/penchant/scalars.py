"""The one id type, the one time type, and the other single values that records are made of."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, StringConstraints, TypeAdapter, WithJsonSchema

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
MILLISECONDS_FROM = 10**11  # as seconds this would be in the year 5138
MOST_AHEAD = timedelta(days=1)
MOST_ID_CHARACTERS = 256
MOST_TYPE_CHARACTERS = 64
MOST_ATTRIBUTES = 200
LARGEST_NUMBER = 1e15
CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f]"

_NOT_IN_NAMES = re.compile(f"{CONTROL_CHARACTERS}|[\ud800-\udfff]")
_NOT_IN_TEXT = re.compile("[\0\ud800-\udfff]")
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPACT_DATE = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])")
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}
_LONGEST_SECONDS = 1e11
_MOST_LIST_LENGTH = 1_000
_MOST_VALUE_CHARACTERS = 10_000
_BAD_TIME = "a time is ISO 8601, such as 2024-01-31T12:00:00Z, or Unix seconds or milliseconds"


def now() -> datetime:
    return datetime.now(UTC)


def ago(moment: datetime) -> str:
    seconds = max(0, int((now() - moment).total_seconds()))
    units = (("days", 86_400), ("hours", 3_600), ("min", 60), ("s", 1))
    unit, size = next((unit, size) for unit, size in units if seconds >= 2 * size or size == 1)
    return f"{seconds // size:,} {unit} ago"


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


def parse_time(value: object) -> datetime:
    """A time without a zone is in UTC."""
    try:
        if isinstance(value, str):
            numeral = _NUMERAL.fullmatch(value) and not _COMPACT_DATE.fullmatch(value)
            value = float(value) if numeral else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return from_micros(round(value * (1_000 if abs(value) >= MILLISECONDS_FROM else 1_000_000)))
    except ValueError, OverflowError:
        pass
    raise ValueError(_BAD_TIME)


def parse_duration(value: object) -> float:
    """In seconds."""
    if isinstance(value, str) and (found := _DURATION.fullmatch(value.strip())):
        value = float(found[1]) * _SECONDS[found[2]]
    elif isinstance(value, str) and value.startswith("P"):
        with suppress(ValueError):
            value = TypeAdapter(timedelta).validate_python(value).total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _LONGEST_SECONDS:
        raise ValueError("a duration is seconds, or a number with s, m, h, d or w, such as 36h")
    return float(value)


def parse_id(value: object) -> str:
    if type(value) is not str:
        # A larger float has already lost digits, and would name another id.
        if type(value) is not int and not (
            type(value) is float and value.is_integer() and abs(value) < 2**53
        ):
            raise ValueError("expected text or a whole number")
        value = str(int(value))
    if not 0 < len(value) <= MOST_ID_CHARACTERS or _NOT_IN_NAMES.search(value):
        raise ValueError(f"expected 1 to {MOST_ID_CHARACTERS} characters, none of them a control character")
    return value


def parse_type(value: object) -> str:
    name = parse_id(value).strip().lower()
    if not 0 < len(name) <= MOST_TYPE_CHARACTERS:
        raise ValueError(f"an event type has 1 to {MOST_TYPE_CHARACTERS} characters")
    return name


def _storable(value: object) -> object:
    if isinstance(value, str) and _NOT_IN_TEXT.search(value):
        raise ValueError("text cannot hold a NUL character or half of a surrogate pair")
    return value


def few_names(value: object) -> object:
    """For an object, before each of a million names can be found fault with."""
    if isinstance(value, dict) and len(value) > MOST_ATTRIBUTES:
        raise ValueError(f"expected at most {MOST_ATTRIBUTES} names")
    return value


def not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


AttributeValue = str | bool | int | float | list[str] | None


def check_attribute(value: object) -> object:
    if isinstance(value, int | float):
        if not (abs(value) < 2**63 and math.isfinite(value)):
            raise ValueError("a number must be finite and below 2^63; send a longer one as text")
    elif value is not None:
        texts: list[Any] = value if isinstance(value, list) else [value]
        if not all(isinstance(_storable(text), str) for text in texts[:_MOST_LIST_LENGTH]):
            raise ValueError("an attribute is text, a number, true or false, or a list of text")
        if len(texts) > _MOST_LIST_LENGTH or any(len(text) > _MOST_VALUE_CHARACTERS for text in texts):
            raise ValueError(
                f"a list has at most {_MOST_LIST_LENGTH:,} entries, "
                f"and a text at most {_MOST_VALUE_CHARACTERS:,} characters"
            )
    return value


_ID_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MOST_ID_CHARACTERS}
_TIME_SCHEMA = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]}

Id = Annotated[str, PlainValidator(parse_id), WithJsonSchema(_ID_SCHEMA)]
EventType = Annotated[
    str, PlainValidator(parse_type), WithJsonSchema(_ID_SCHEMA | {"maxLength": MOST_TYPE_CHARACTERS})
]
Time = Annotated[datetime, BeforeValidator(parse_time), WithJsonSchema(_TIME_SCHEMA, mode="validation")]
Duration = Annotated[
    float, PlainValidator(parse_duration), WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}]})
]
Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER, allow_inf_nan=False)]
Label = Annotated[str, StringConstraints(max_length=1_000), BeforeValidator(_storable)]
Title = Annotated[str, StringConstraints(max_length=2_000), BeforeValidator(_storable)]
Text = Annotated[str, StringConstraints(max_length=100_000), BeforeValidator(_storable)]
Tags = Annotated[list[Label], Field(max_length=_MOST_LIST_LENGTH, fail_fast=True)]
Attributes = Annotated[
    dict[Id, Annotated[AttributeValue, BeforeValidator(check_attribute)]],
    Field(max_length=MOST_ATTRIBUTES),
    BeforeValidator(few_names),
]
