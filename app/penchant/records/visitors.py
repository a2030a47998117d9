"""Tokens for browsers, and merges at login."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from penchant.records.base import Record, example
from penchant.scalars import Id


class TokenRequest(Record):
    model_config = example({"user": "u1"})

    user: Id | None = None
    """Left out, a key gets a new anonymous visitor and a token is renewed."""


class TokenAnswer(BaseModel):
    token: str
    user: str
    expires_at: datetime


class Merge(Record):
    model_config = example({"from": "visitor-7", "into": "u1"})

    source: Id | None = Field(None, alias="from")
    """The user whose events move. It becomes another name of `into`."""
    from_token: str | None = Field(None, max_length=8_000)
    """In place of `from`: an anonymous visitor's token, which proves that the browser is that visitor."""
    into: Id

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.source is None) == (self.from_token is None):
            raise ValueError("give either from or from_token")
        return self


class MergeReceipt(BaseModel):
    user: str
    moved: int = Field(description="How many events moved.")
