"""Requests for lists and scores."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from penchant.records import filters
from penchant.records.base import MOST_RECORDS, ModelName, Record, example
from penchant.records.filters import MOST_TESTS, Filter, Rule
from penchant.scalars import Attributes, Duration, EventType, Id, Label, Time, not_a_switch

MOST_K = 500
_MOST_BOOSTS, _MOST_TYPES = 20, 100
_MOST_CURSOR_CHARACTERS = 8_000

_listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Ids = Annotated[list[Id], Field(max_length=MOST_RECORDS, fail_fast=True), _listed]
_switch = TypeAdapter(bool)
_numeric = BeforeValidator(not_a_switch)


def _repeats(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    values = value if isinstance(value, list) else [value]
    try:
        if len(values) == 1 and (
            isinstance(values[0], bool) or str(values[0]).lower() in ("true", "false", "1", "0")
        ):
            return _switch.validate_python(values[0])
        return validate(values)
    except ValidationError as error:
        raise ValueError("expected true, false or a list of event types") from error


EventTypes = Annotated[list[EventType], Field(max_length=_MOST_TYPES, fail_fast=True)]
Relation = Literal["alike", "together"]


class Boost(Record):
    filter: Filter
    factor: Annotated[float, _numeric] = Field(ge=1e-6, le=1e6)
    """A matching item's rank is divided by this, so over 1 lifts it and under 1 lowers it."""


class Controls(Record):
    """What a call and a scenario may both say."""

    k: Annotated[int, _numeric] = Field(10, ge=1, le=MOST_K)
    """How many items. The list is shorter only if fewer are eligible."""
    model: ModelName | None = None
    repeats: Annotated[StrictBool | EventTypes, WrapValidator(_repeats)] = False
    """Whether items the user had may return: false, true, or the event types that do not bar an item."""
    candidates: Ids | None = None
    """Rank only these items."""
    exclude: Ids | None = None
    """Leave out these items."""
    category: Annotated[list[Label], Field(max_length=MOST_RECORDS, fail_fast=True), _listed] | None = None
    """Keep only these categories."""
    max_age: Duration | None = None
    """Keep only items published within so many seconds, or a time such as `36h` or `7d`."""
    filter: Filter | None = None
    """Keep only items whose fields and attributes pass. In a query string, as JSON."""
    boost: Annotated[list[Boost], Field(max_length=_MOST_BOOSTS), _listed] | None = None
    """Lift or lower the items that pass a filter. In a query string, as JSON."""
    pin: Annotated[list[Id], Field(max_length=MOST_K, fail_fast=True), _listed] | None = None
    """Put these items first, if they are eligible."""
    diversity: Annotated[float, _numeric] = Field(0, ge=0, le=1)
    """How far to spread the list over categories and unlike items."""
    explore: Annotated[float, _numeric] = Field(0, ge=0, le=1)
    """The share of places that go to little-shown items."""
    explain: bool = False
    """Add a `reason` to each entry."""
    include: Annotated[list[Literal["item"]], Field(fail_fast=True), _listed] | None = None
    """`item` adds each item's fields."""

    def rules(self) -> list[Rule]:
        """The filter and those of the boosts."""
        given = [self.filter, *(boost.filter for boost in self.boost or ())]
        return [filters.parse(one) for one in given if one is not None]

    @model_validator(mode="after")
    def _few_conditions(self) -> Self:
        if self.boost and sum(map(filters.size, self.rules())) > MOST_TESTS:
            raise ValueError(f"filter and boost have at most {MOST_TESTS} conditions together")
        return self


class ListRequest(Controls):
    user: Id | None = None
    """An unknown user is a cold start, not an error. With a token, the default is its user."""
    at: Time | None = None
    """The time to answer for. The default is now. It does not rewind history."""
    cursor: str | None = Field(None, max_length=_MOST_CURSOR_CHARACTERS)
    """The `cursor` of the page before. Send the other names again with it."""
    scenario: Id | None = None
    """A stored set of these names."""


class RecommendationRequest(ListRequest):
    model_config = example({"user": "u1", "k": 5})

    history: Ids | None = None
    """Items, oldest first, that count as the user's latest clicks in this call alone."""
    attributes: Attributes | None = None
    """Added to the user's stored attributes in this call alone. In a query string, as JSON."""


class SimilarRequest(ListRequest):
    model_config = example({"item": ["kettle"], "k": 5})

    item: Ids = Field(min_length=1, examples=[["kettle"]])
    """The item to resemble, or several, such as a cart."""
    relation: Relation = "alike"
    """`together` asks for what one user tends to have with them within an hour. Only `auto` knows that."""


class WhyRequest(RecommendationRequest):
    item: Id = Field(examples=["kettle"])
    """The item to account for."""


class Pair(Record):
    user: Id | None = None
    """Required, except with a token."""
    item: Id
    at: Time | None = None


class ScoreRequest(Record):
    model_config = example({"pairs": [{"user": "u1", "item": "mug"}]})

    pairs: list[Pair] = Field(max_length=MOST_RECORDS, fail_fast=True)
    model: ModelName | None = None


Request = RecommendationRequest | SimilarRequest | ScoreRequest
