"""The parameters of `auto`."""

from pydantic import Field

from penchant_models.model import Params


class AutoParams(Params, frozen=True):
    seconds: float | None = Field(
        None,
        ge=1,
        le=1e6,
        description="The time that training aims to stay within. "
        "Unset, it is 20 and one more for every 2,500 events, up to 1,500.",
    )
    network: bool = Field(
        True, description="Whether `lstur` may be a member. It takes about half of the time."
    )
    resume: bool = Field(True, description="Whether to start from the live version where that saves time.")
