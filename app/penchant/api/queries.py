"""Reads a request for a list from a query string."""

import re
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from pydantic import ValidationError

from penchant.errors import Invalid, shown
from penchant.records.requests import ListRequest, SimilarRequest

_REPEATABLE = frozenset({"history", "candidates", "exclude", "category", "repeats", "pin", "include"})
_JSON_VALUED = frozenset({"attributes", "filter", "boost"})
# A zone's "+" that was not percent-encoded arrives as a space.
_LOST_PLUS = re.compile(r"(:[0-9]{2}(?:\.[0-9]+)?) (?=[0-9]{2}:?[0-9]{2}$)")


def from_query[R: ListRequest](kind: type[R], query: bytes) -> R:
    """In one pydantic call, as FastAPI's way of one call a parameter would take a third of the time."""
    fields: dict[str, Any] = {}
    try:
        for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
            if name in _REPEATABLE or (name == "item" and kind is SimilarRequest):
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise Invalid(f"{shown(name)}: give it only once.")
            else:
                fields[name] = _decoded(name, value) if name in _JSON_VALUED else value
        if "at" in fields:
            fields["at"] = _LOST_PLUS.sub(r"\1+", fields["at"])
        return kind.model_validate(fields)
    except UnicodeDecodeError as error:
        raise Invalid("The query string is not UTF-8. Percent-encode each value.") from error
    except ValidationError as error:
        raise Invalid.of(error.errors()) from error


def _decoded(name: str, value: str) -> Any:
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{name}: in a query string this is JSON, and it cannot be read ({error}).") from error


def parameters_of[R: ListRequest](kind: type[R]) -> dict[str, Any]:
    """For the OpenAPI schema."""
    schema, parameters = kind.model_json_schema(ref_template="#/components/schemas/{model}"), []
    for name, field in schema["properties"].items():
        form = (
            {"content": {"application/json": {"schema": field}}}
            if name in _JSON_VALUED
            else {"schema": field}
        )
        required = name in schema.get("required", ())
        parameters.append({"name": name, "in": "query", "required": required, **form})
    return {"parameters": parameters}
