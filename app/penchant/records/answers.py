"""Lists and scores as they are given out."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from penchant.records.data import StoredItem
from penchant_models.model import Source

Exclusion = Literal[
    "deleted",
    "hidden",
    "unpublished",
    "expired",
    "holdout",
    "dislike",
    "repeats",
    "exclude",
    "cursor",
    "item",
    "candidates",
    "category",
    "max_age",
    "filter",
]


class Answer(TypedDict):
    model: str
    version: Annotated[str | None, Field(description="Null before the model's first training.")]
    degraded: NotRequired[
        Annotated[bool, Field(description="The database did not answer; this may be stale.")]
    ]


class Reason(TypedDict):
    items: Annotated[list[str], Field(description="The user's own items behind the entry, strongest first.")]
    text: Annotated[str, Field(description="A sentence in English.")]


class ListEntry(TypedDict):
    id: str
    score: float
    source: Source
    reason: NotRequired[Reason]
    item: NotRequired[StoredItem]


class ListAnswer(Answer):
    recommendation_id: Annotated[
        str, Field(description="Send it with the impressions and clicks of this list.")
    ]
    variant: NotRequired[Annotated[str, Field(description="The user's variant of the scenario.")]]
    holdout: NotRequired[Annotated[bool, Field(description="The variant is a control that gets no items.")]]
    cursor: Annotated[str | None, Field(description="Asks for the next page; null on the last.")]
    items: list[ListEntry]


class WhyAnswer(Answer):
    item: str
    variant: str | None
    detail: Annotated[str, Field(description="The answer in words.")]
    rule: Annotated[Exclusion | None, Field(description="The first rule that leaves the item out.")]
    rank: Annotated[int | None, Field(description="From 1, before exploration; null if it is left out.")]
    eligible: Annotated[int, Field(description="How many items are ranked.")]
    score: float
    source: Source
    parts: Annotated[dict[str, float], Field(description="Terms that add up to the score.")]
    boost: Annotated[float, Field(description="The product of the boosts that apply.")]
    reason: Reason


class PairScore(TypedDict):
    score: float
    rating: Annotated[float | None, Field(description="On the data's own scale; null if the model has none.")]
    source: Source


class ScoreAnswer(Answer):
    scores: list[PairScore]


AnyAnswer = ListAnswer | ScoreAnswer | WhyAnswer
