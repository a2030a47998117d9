"""Requests for lists and scores, and their answers."""

from typing import Annotated, Literal, NotRequired

from pydantic import BeforeValidator, Field, StrictBool, TypeAdapter, ValidationError, WrapValidator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler
from typing_extensions import TypedDict

from penchant.records.base import MOST_RECORDS, ModelName, Record, example
from penchant.scalars import Attributes, EventType, Id, Label, Time
from penchant_models.model import Source

MOST_K = 500

_listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Ids = Annotated[list[Id], Field(max_length=MOST_RECORDS, fail_fast=True), _listed]
_switch = TypeAdapter(bool)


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


class ListRequest(Record):
    user: Id | None = None
    """An unknown user is a cold start, not an error."""
    k: int = Field(10, ge=1, le=MOST_K)
    """How many items. The list is shorter only if fewer are eligible."""
    model: ModelName | None = None
    at: Time | None = None
    """The time to answer for. The default is now. It does not rewind history."""
    repeats: Annotated[StrictBool | list[EventType], WrapValidator(_repeats)] = False
    """Whether items the user had may return: false, true, or the event types that do not bar an item."""
    candidates: Ids | None = None
    """Rank only these items."""
    exclude: Ids | None = None
    """Leave out these items."""
    category: Annotated[list[Label], Field(max_length=MOST_RECORDS), _listed] | None = None
    """Keep only these categories."""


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
    relation: Literal["alike", "together"] = "alike"
    """`together` asks for what one user tends to have with them within an hour. Only `auto` knows that."""


class Pair(Record):
    user: Id
    item: Id
    at: Time | None = None


class ScoreRequest(Record):
    model_config = example({"pairs": [{"user": "u1", "item": "mug"}]})

    pairs: list[Pair] = Field(max_length=MOST_RECORDS, fail_fast=True)
    model: ModelName | None = None


class Answer(TypedDict):
    model: str
    version: Annotated[str | None, Field(description="Null before the model's first training.")]
    degraded: NotRequired[
        Annotated[bool, Field(description="The database did not answer; this may be stale.")]
    ]


class ListEntry(TypedDict):
    id: str
    score: float
    source: Source


class ListAnswer(Answer):
    recommendation_id: str
    cursor: Annotated[str | None, Field(description="Null, as a list has one page.")]
    items: list[ListEntry]


class PairScore(TypedDict):
    score: float
    rating: Annotated[float | None, Field(description="On the data's own scale; null if the model has none.")]
    source: Source


class ScoreAnswer(Answer):
    scores: list[PairScore]
