"""The filter language, read into a tree of rules."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, WithJsonSchema

from penchant.errors import shown
from penchant.records.base import MOST_RECORDS
from penchant.scalars import check_attribute, parse_id, parse_time

ATTRIBUTE = "attributes."
TIMES = ("published_at", "expires_at")
FIELDS = ("id", "title", "category", "subcategory", "tags", "hidden", *TIMES)
MOST_TESTS = 100
_MOST_DEPTH = 8
_RANGES = ("$lt", "$lte", "$gt", "$gte")
_OPERATORS = ("$eq", "$ne", *_RANGES, "$in", "$nin", "$exists", "$not")

Value = str | int | float | bytes


class Test(NamedTuple):
    """Passed by an item if any of its values under this name passes."""

    name: str  # a field's, or an attribute's after `ATTRIBUTE`
    operator: str  # $in, $exists, or one of the ranges
    values: tuple[Value, ...] = ()


class Group(NamedTuple):
    passes: Literal["all", "any", "none"]
    rules: tuple[Rule, ...]


Rule = Test | Group


def comparable(value: str | float) -> Value:
    """Python takes True for 1, so a switch is compared as bytes."""
    return bytes([value]) if isinstance(value, bool) else value


def parse(given: object, depth: int = 0) -> Rule:
    if not isinstance(given, dict):
        raise ValueError('a filter is an object, such as {"price": {"$lt": 20}}')
    rules: list[Rule] = []
    for name, operand in given.items():
        if name in ("$and", "$or"):
            if not isinstance(operand, list) or not 0 < len(operand) <= MOST_TESTS:
                raise ValueError(f"{name} takes a list of 1 to {MOST_TESTS} filters")
            parts = tuple(parse(part, _deeper(depth)) for part in operand)
            rules.append(Group("all" if name == "$and" else "any", parts))
        elif name == "$not":
            rules.append(_not(parse(operand, _deeper(depth))))
        else:
            rules.append(_conditions(_full_name(name), operand, depth))
        if size(Group("all", tuple(rules))) > MOST_TESTS:
            raise ValueError(f"a call's filters have at most {MOST_TESTS} conditions; $in takes many values")
    return _all(rules)


def tests(rule: Rule) -> Iterator[Test]:
    if isinstance(rule, Test):
        yield rule
    else:
        for part in rule.rules:
            yield from tests(part)


def size(rule: Rule) -> int:
    return 1 if isinstance(rule, Test) else max(1, sum(map(size, rule.rules)))


def _deeper(depth: int) -> int:
    if depth >= _MOST_DEPTH:
        raise ValueError(f"a filter is at most {_MOST_DEPTH} deep")
    return depth + 1


def _all(rules: list[Rule]) -> Rule:
    return rules[0] if len(rules) == 1 else Group("all", tuple(rules))


def _not(rule: Rule) -> Rule:
    return Group("none", (rule,))


def _full_name(name: str) -> str:
    if name.startswith("$"):
        raise ValueError(f"{shown(name)} cannot stand here; a filter's keys are names, $and, $or and $not")
    if name == "text":
        raise ValueError(f"an item's text cannot be filtered; an attribute of that name is {ATTRIBUTE}text")
    return name if name in FIELDS else ATTRIBUTE + parse_id(name.removeprefix(ATTRIBUTE))


def _conditions(name: str, given: object, depth: int) -> Rule:
    operators = given if isinstance(given, dict) else {"$eq": given}
    if not operators or operators.keys() - _OPERATORS:
        unknown = "".join(
            f"{shown(key)} is no operator; " for key in sorted(operators.keys() - _OPERATORS)[:1]
        )
        raise ValueError(f"{shown(name)}: {unknown}use a value, or {' '.join(_OPERATORS)}")
    rules = []
    for operator, operand in operators.items():
        if operator == "$not":
            rules.append(_not(_conditions(name, operand, _deeper(depth))))
            continue
        try:
            rules.append(_condition(name, operator, operand))
        except ValueError as error:
            raise ValueError(f"{shown(name)}: {error}") from error
    return _all(rules)


def _condition(name: str, operator: str, operand: object) -> Rule:
    if operator == "$exists":
        if not isinstance(operand, bool):
            raise ValueError("$exists takes true or false")
        return Test(name, operator) if operand else _not(Test(name, operator))
    if operator in _RANGES:
        if name == "id" or operand is None or isinstance(operand, bool | list):
            raise ValueError(f"{operator} compares an attribute or a time with a number or a text")
        return Test(name, operator, (_value(name, operand),))
    if (operator in ("$in", "$nin")) != isinstance(operand, list):
        raise ValueError("$in and $nin take a list, and the other operators one value")
    options = operand if isinstance(operand, list) else [operand]
    if len(options) > MOST_RECORDS:
        raise ValueError(f"{operator} takes at most {MOST_RECORDS:,} values")
    rule: Rule = Test(name, "$in", tuple(_value(name, option) for option in options if option is not None))
    if None in options:
        rule = Group("any", (rule, _not(Test(name, "$exists"))))
    return _not(rule) if operator in ("$ne", "$nin") else rule


def _value(name: str, value: Any) -> Value:
    if name == "id":
        return parse_id(value)
    if name in TIMES:
        return parse_time(value).timestamp()
    if isinstance(value, list | dict):
        raise ValueError("a value is text, a number, true, false or null")
    check_attribute(value)
    return comparable(value)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    parse(given)
    return given


Filter = Annotated[
    dict[str, Any],
    AfterValidator(_checked),
    WithJsonSchema({"type": "object", "additionalProperties": True, "examples": [{"price": {"$lt": 20}}]}),
]
