"""Events, items and users."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator
from typing_extensions import TypedDict

from penchant.records.base import MOST_RECORDS, Record, example
from penchant.scalars import (
    MOST_AHEAD,
    Attributes,
    AttributeValue,
    EventType,
    Id,
    Label,
    Number,
    Tags,
    Text,
    Time,
    Title,
    now,
)

DEFAULT_TYPE = "click"
RATING_NEEDS_VALUE = 'an event of type "rating" needs a value'
TOO_FAR_AHEAD = "the time is more than a day ahead"


def _not_ahead(time: datetime) -> datetime:
    if time - now() > MOST_AHEAD:
        raise ValueError(TOO_FAR_AHEAD)
    return time


class Event(Record):
    user: Id | None = None
    """Required, except with a token."""
    item: Id
    type: EventType | None = None
    """view, click (the default), like, cart, purchase, rating, dislike, impression, or one of your own."""
    value: Number | None = None
    """The rating, on any scale. On other types, an amount such as plays, seconds or quantity."""
    revenue: Number | None = None
    time: Annotated[Time, AfterValidator(_not_ahead)] | None = None
    """ISO 8601, Unix seconds or Unix milliseconds. The default is now."""
    id: Id | None = None
    """Makes a retry safe: an id that was seen before changes nothing."""
    recommendation_id: Id | None = None
    """Shared by the impressions and clicks of one shown list."""

    @model_validator(mode="after")
    def _value_suits_type(self) -> Self:
        if self.value is None:
            if self.type == "rating":
                raise ValueError(RATING_NEEDS_VALUE)
        elif self.value < 0 and self.type != "rating":
            raise ValueError("value is an amount on this type of event, and cannot be negative")
        return self


class ItemFields(Record):
    model_config = example({"hidden": False, "attributes": {"price": 21.5}})

    title: Title | None = None
    text: Text | None = None
    category: Label | None = None
    subcategory: Label | None = None
    tags: Tags | None = None
    attributes: Attributes | None = None
    published_at: Time | None = None
    """Not recommended before this. The default is its first event or its arrival, whichever is earlier."""
    expires_at: Time | None = None
    """Not recommended from this time on."""
    hidden: bool | None = None


class Item(ItemFields):
    model_config = example({"id": "kettle", "title": "Steel kettle"})

    id: Id


class UserFields(Record):
    model_config = example({"attributes": {"country": "NZ"}})

    attributes: Attributes | None = None


class User(UserFields):
    model_config = example({"id": "u1"})

    id: Id


class ExportedUser(User):
    merged_ids: list[Id] = Field(default_factory=list)


class EventBatch(Record):
    model_config = example(
        {
            "events": [
                {"user": "u1", "item": "kettle"},
                {"user": "u2", "item": "mug", "type": "rating", "value": 5},
            ]
        }
    )

    events: list[Event] = Field(max_length=MOST_RECORDS, fail_fast=True)


class ItemBatch(Record):
    model_config = example(
        {
            "items": [
                {"id": "kettle", "title": "Steel kettle", "category": "kitchen", "attributes": {"price": 25}},
                {"id": "mug", "title": "Blue mug", "category": "kitchen", "tags": ["gift"]},
            ]
        }
    )

    items: list[Item] = Field(max_length=MOST_RECORDS, fail_fast=True)


class UserBatch(Record):
    model_config = example({"users": [{"id": "u1", "attributes": {"country": "NZ", "age": 31}}]})

    users: list[User] = Field(max_length=MOST_RECORDS, fail_fast=True)


class Receipt(BaseModel):
    stored: int


class EventReceipt(Receipt):
    duplicates: int


class StoredEvent(BaseModel):
    user: str
    item: str
    type: str
    value: float | None
    revenue: float | None
    time: datetime
    id: str | None
    recommendation_id: str | None


class StoredItem(TypedDict):
    id: str
    title: str | None
    text: str | None
    category: str | None
    subcategory: str | None
    tags: list[str]
    attributes: dict[str, AttributeValue]
    published_at: datetime
    expires_at: datetime | None
    hidden: bool


class StoredUser(BaseModel):
    id: str
    attributes: dict[str, AttributeValue]


class Paging(Record):
    limit: int = Field(100, ge=1, le=MOST_RECORDS)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}(_-?[0-9]{1,18})?$")
    """The `cursor` of the page before."""

    @property
    def after(self) -> list[int]:
        return [int(part) for part in self.cursor.split("_")] if self.cursor else []


class EventPaging(Paging):
    user: Id | None = None
    item: Id | None = None


class Page(BaseModel):
    cursor: str | None = Field(description="Asks for the next page; null on the last.")


class EventPage(Page):
    events: list[StoredEvent]


class ItemPage(Page):
    items: list[StoredItem]


class UserPage(Page):
    users: list[StoredUser]
