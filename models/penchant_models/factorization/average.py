"""The baselines that every model of ratings should beat."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from penchant_models.data import Arrays, Snapshot, User
from penchant_models.factorization.rating import (
    Rated,
    RatingModel,
    item_vectors,
    means,
    placed_ratings,
    user_vectors,
)
from penchant_models.model import Params, Traits, Tuned
from penchant_models.run import Run
from penchant_models.world import World


class AverageParams(Params, frozen=True):
    of: Literal["global", "user", "item", "both"] = Field(
        "both", description="Whose mean is predicted. `both` adds the user's and the item's offsets."
    )
    damping: Annotated[float, Tuned(0.3, 50)] = Field(
        5.0, ge=0, le=1e6, description="Holds a mean back as if by this many ratings at the global mean."
    )


class Average(RatingModel[AverageParams]):
    """The global, user or item mean. A user's follows their new ratings; an item's waits for training."""

    traits = Traits(personal=False, needs_ratings=True)
    params_type = AverageParams

    @classmethod
    def fit(cls, data: Snapshot, params: AverageParams, run: Run) -> Self:
        rated = Rated.of(data.events)
        if params.of == "both":
            of_users, of_items = rated.biases(params.damping)
        else:
            of_users = means(rated.user, rated.target, params.damping) * (params.of == "user")
            of_items = means(rated.item, rated.target, params.damping) * (params.of == "item")
        run.report(1.0)
        users = user_vectors(np.zeros((len(of_users), 0)), of_users)
        items = item_vectors(np.zeros((len(of_items), 0)), of_items)
        return cls.assemble(
            data, params, (rated.users, users), (rated.items, items), scale=np.array(rated.scale)
        )

    def fold_in(self, user: User, world: World) -> Arrays | None:
        rated = placed_ratings(user.history, world)
        if not len(rated.item):
            return None
        offsets = self.scale.standard(rated.value) - world.items.take("vector", rated.item)[:, 1]
        bias = offsets.sum() / (len(offsets) + self.params.damping) * (self.params.of in ("user", "both"))
        return {"vector": np.array([bias, 1])}
