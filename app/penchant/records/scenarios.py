"""Stored requests, their variants, and what the variants achieved."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, field_serializer, model_validator

from penchant.records.base import Record, example
from penchant.records.requests import Controls, Relation
from penchant.scalars import Id, few_names

_MOST_VARIANTS = 20
_SHARE_SLACK = 0.011  # lets three variants have 0.33 each


class StoredRequest(Controls):
    relation: Relation = "alike"
    """For `/v1/similar` alone."""


class Variant(Record):
    share: float | None = Field(None, ge=0, le=1)
    """Of the users. Variants without one split what is left."""
    request: StoredRequest = Field(default_factory=StoredRequest)
    holdout: bool = False
    """Serve nothing, as a control."""

    @field_serializer("request", mode="wrap")
    def _as_given(self, request: StoredRequest, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in dump(request).items() if name in request.model_fields_set}


class Scenario(Record):
    model_config = example(
        {"variants": {"plain": {"share": 0.5}, "varied": {"share": 0.5, "request": {"diversity": 0.4}}}}
    )

    variants: dict[Id, Variant] = Field(min_length=1, max_length=_MOST_VARIANTS)
    """The control is the first holdout, or else the first variant."""

    @model_validator(mode="before")
    @classmethod
    def _as_it_was_given_out(cls, given: Any) -> Any:
        """So that a scenario can be fetched, edited and put back."""
        if cls is Scenario and isinstance(given, dict):
            for named in (given, given.get("variants")):
                few_names(named)
            return {name: value for name, value in given.items() if name not in ("name", "started_at")}
        return given

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        unset = [variant for variant in self.variants.values() if variant.share is None]
        left = 1 - sum(variant.share or 0 for variant in self.variants.values())
        if left < -_SHARE_SLACK or (left > _SHARE_SLACK and not unset):
            raise ValueError(f"the shares add up to {100 - 100 * left:g}%, not 100%")
        if unset and left < 1e-6:
            raise ValueError("the shares that are given leave no users for the other variants")
        for variant in unset:
            variant.share = round(left / len(unset), 9)
        return self

    @property
    def control(self) -> str:
        return max(self.variants, key=lambda name: self.variants[name].holdout)


class StoredScenario(Scenario):
    name: str
    started_at: datetime
    """When the variants were last changed, which starts the results afresh."""
    run: str = Field(exclude=True)

    def mark(self, variant: str) -> str:
        """What the ids of a variant's lists start with, which ties later events to it."""
        return f"{self.run}{sorted(self.variants).index(variant):02}-"


class ScenarioList(BaseModel):
    scenarios: list[StoredScenario]


class Interval(BaseModel):
    estimate: float
    low: float | None = Field(description="Null if the data give no bound.")
    high: float | None


class Lift(Interval):
    """By what share a variant's mean a user exceeds the control's: 0.1 is 10% more."""

    estimate: float | None = Field(description="Null if the control has none.")  # type: ignore[assignment]
    difference: Interval = Field(description="The same in units a user.")
    p_value: float | None = Field(
        description="Null until both variants have 10 users, who are not all alike."
    )
    significant: bool = Field(description="Whether the intervals leave out 0.")


class Totals(BaseModel):
    impressions: int = 0
    clicks: int = 0
    purchases: int = 0
    revenue: float = 0


class VariantResults(Totals):
    """Totals count all of its users' events since their first list."""

    users: int
    lists: int
    attributed: Totals = Field(description="Only the events that carry the id of one of its lists.")
    lift: dict[str, Lift] | None = Field(
        description="Of clicks, purchases and revenue; null for the control."
    )


class Results(BaseModel):
    scenario: str
    started_at: datetime
    control: str
    confidence: float = Field(description="Of each interval: 95%, raised when there are several variants.")
    variants: dict[str, VariantResults]
