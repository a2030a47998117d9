"""The model that gives everyone what is being chosen now."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from penchant_models.data import Floats, Keys, Snapshot, User
from penchant_models.model import Model, Params, Taste, Traits, Tuned
from penchant_models.run import Run
from penchant_models.world import World


class TrendingParams(Params, frozen=True):
    evidence: Annotated[float | None, Tuned(10, 30_000)] = Field(
        None,
        ge=1,
        le=1e9,
        description="How many new events outweigh older ones. Lower reacts faster. Unset, the data decides.",
    )


class Trending(Model[TrendingParams]):
    """Each item's expected share of the next events, from live counts decayed at several half-lives.

    It makes no tastes, so every answer comes from the fallback that all models share.
    """

    traits = Traits(personal=False, needs_training=False)
    params_type = TrendingParams

    @classmethod
    def fit(cls, data: Snapshot, params: TrendingParams, run: Run) -> Self:
        run.report(1.0)
        return cls(params, {"evidence": np.array(params.evidence)} if params.evidence else {})

    def encode_user(self, user: User, world: World) -> None:
        return None

    def encode_similar(self, items: Keys, world: World) -> None:
        return None

    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        return np.zeros((len(tastes), len(world.shelf)), np.float32)

    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        return [np.zeros(len(keys), np.float32) for keys in items]
