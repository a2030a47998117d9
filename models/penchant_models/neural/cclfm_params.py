"""CCLFM's parameters."""

from typing import Annotated, Literal

from pydantic import Field

from penchant_models.model import Params, Tuned


class CclfmParams(Params, frozen=True):
    target: Literal["clicks", "ratings"] | None = Field(
        None, description="`clicks` or `ratings`. Unset, it is `ratings` if most events are ratings."
    )
    factors: Annotated[int, Tuned(16, 64)] = Field(
        32, ge=4, le=256, description="The length of an id's vector, and of all attributes' vectors together."
    )
    negatives: int = Field(4, ge=1, le=100, description="Random items that each click is held against.")
    learning_rate: Annotated[float, Tuned(0.002, 0.03)] = Field(
        0.01, gt=0, le=100, description="The size of a gradient step."
    )
    regularization: Annotated[float, Tuned(0.2, 3)] = Field(
        1.0, ge=0, le=20, description="Weight decay, in units that suit the target. Higher is smoother."
    )
    epochs: int = Field(
        16, ge=1, le=1000, description="The most passes. Training stops when held events stop gaining."
    )
    user_attributes: bool = Field(True, description="Join vectors for a user's attributes to their id's.")
    item_attributes: bool = Field(True, description="The same for an item's words, tags and attributes.")
