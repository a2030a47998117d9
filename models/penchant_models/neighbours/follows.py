"""What tends to come next."""

from typing import Annotated

from pydantic import Field

from penchant_models.data import Arrays, Snapshot
from penchant_models.model import Tuned
from penchant_models.neighbours import runs
from penchant_models.neighbours.base import MEMORY, LinkModel, TiedParams
from penchant_models.run import Run


class FollowsParams(TiedParams, frozen=True):
    reach: Annotated[int, Tuned(1, 30)] = Field(
        10, ge=1, le=200, description="How many steps after an item another still counts as following it."
    )
    memory: Annotated[float, Tuned(0.1, 0.95)] = Field(0.6, gt=0, le=1, description=MEMORY)
    links: int = Field(
        100, ge=1, le=5_000, description="How many of each item's commonest followers are kept."
    )


class Follows(LinkModel[FollowsParams]):
    """Sequential rules (Ludewig and Jannach, 2018). Counting takes little memory beyond the result."""

    params_type = FollowsParams

    @classmethod
    def fit_ties(cls, data: Snapshot, params: FollowsParams, run: Run) -> Arrays:
        return runs.following(data.events, params.reach, params.links)._asdict()
