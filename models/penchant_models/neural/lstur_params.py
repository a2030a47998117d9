"""LSTUR's parameters."""

from typing import Annotated, Literal

from pydantic import Field

from penchant_models.model import Params, Tuned


class LsturParams(Params, frozen=True):
    factors: Annotated[int, Tuned(32, 192)] = Field(
        64, ge=8, le=1024, description="The length of a user's or an item's vector."
    )
    variant: Literal["ini", "con", "long", "short"] = Field(
        "ini",
        description="The long-term vector starts the GRU (`ini`) or is joined to its state (`con`). "
        "`long` and `short` use only one of the two.",
    )
    masking: Annotated[float, Tuned(0, 0.9)] = Field(
        0.5, ge=0, le=1, description="The chance that a user's long-term vector is zeroed in training."
    )
    window: int = Field(50, ge=1, le=500, description="How many of a user's latest clicks the GRU reads.")
    negatives: int = Field(
        4, ge=1, le=100, description="K: items shown with a click that it is held against."
    )
    dropout: Annotated[float, Tuned(0, 0.5)] = Field(
        0.2, ge=0, lt=1, description="The share of inputs that is zeroed in training."
    )
    learning_rate: Annotated[float, Tuned(0.003, 0.04)] = Field(
        0.015, gt=0, le=100, description="The size of a gradient step."
    )
    regularization: Annotated[float, Tuned(0.01, 1)] = Field(
        0.1, ge=0, le=10, description="Weight decay. Higher is smoother."
    )
    epochs: int = Field(
        10, ge=1, le=1000, description="The most passes. Training stops when held clicks stop gaining."
    )
    titles: bool = Field(True, description="Read each item's title, or else the start of its text.")
    topics: bool = Field(True, description="Add a vector for the category and one for the subcategory.")
    attributes: bool = Field(True, description="Add a vector for the item's tags and attributes.")
    ids: bool = Field(True, description="Add a vector of the item's own.")
    pooling: bool = Field(True, description="Add the mean of the clicked items' vectors to the user's.")
