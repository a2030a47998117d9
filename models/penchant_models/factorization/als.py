"""Weighted matrix factorization for clicks and purchases."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from penchant_models.data import Arrays, Floats, Keys, Snapshot, User
from penchant_models.factorization.base import FactorModel
from penchant_models.factorization.liked import Liked, fit_implicit, liked_and_placed, noise
from penchant_models.model import Params, Traits, Tuned
from penchant_models.run import Run
from penchant_models.world import Basis, World

_RESUMED_ITERATIONS = 4
_MOST_NEW = 0.3  # the share of items without a vector, above which a fresh start is better


class AlsParams(Params, frozen=True):
    factors: Annotated[int, Tuned(16, 256)] = Field(
        64, ge=1, le=1024, description="The length of a user's or an item's vector."
    )
    confidence: Annotated[float, Tuned(0.5, 40)] = Field(
        3.0, gt=0, le=1000, description="How much more a click counts than an item that was never chosen."
    )
    regularization: Annotated[float, Tuned(0.1, 3)] = Field(
        1.0,
        gt=0,
        le=1000,
        description="The L2 penalty, in units of the noise in the data. Higher is smoother.",
    )
    iterations: int = Field(15, ge=1, le=1000, description="Passes over the data.")
    resume: bool = Field(True, description="Whether to start from the live version, with at most 4 passes.")


class Als(FactorModel[AlsParams]):
    """Alternating least squares with confidence weights (Hu, Koren and Volinsky, 2008), by implicit.

    A user's vector is the exact least-squares answer for their history, so the bundle keeps none.
    """

    traits = Traits(resumes=True)
    params_type = AlsParams

    @classmethod
    def fit(cls, data: Snapshot, params: AlsParams, run: Run) -> Self:
        users, items, matrix = Liked.of(data.events)
        matrix.data = 1 + params.confidence * matrix.data
        penalty = params.regularization * noise(matrix) / 2
        earlier = run.earlier if isinstance(run.earlier, Als) else None
        start = _earlier_vectors(earlier, items, params) if earlier else None
        user_vectors, item_vectors = fit_implicit(
            "als:AlternatingLeastSquares",
            matrix,
            run,
            iterations=params.iterations if start is None else min(params.iterations, _RESUMED_ITERATIONS),
            start=start,
            factors=params.factors,
            regularization=penalty,
            random_state=params.seed,
        )
        exact = item_vectors.astype(np.float64)
        gram = exact.T @ exact + penalty * np.eye(exact.shape[1])
        kept: Arrays = {}
        if earlier and start is not None:
            kept = {"found.resumed": np.array(1.0), **earlier.placing(data, items, item_vectors)}
        return cls.assemble(data, params, (users, user_vectors), (items, item_vectors), gram=gram, **kept)

    def fold_in(self, user: User, world: World) -> Arrays | None:
        liked = liked_and_placed(user.history, world)
        if not len(liked.item):
            return None
        vectors = world.items.take("vector", liked.item)
        extra = self.params.confidence * liked.value
        gram = self.arrays["gram"] + (vectors.T * extra) @ vectors
        return {"vector": np.linalg.solve(gram, (1 + extra) @ vectors)}


def _earlier_vectors(earlier: Als, items: Keys, params: AlsParams) -> Floats | None:
    table = earlier.item_table()
    table.grow(int(items.max()) + 1)
    known = table.basis[items] == Basis.EVENTS
    if not params.resume or earlier.params != params or known.mean() < 1 - _MOST_NEW:
        return None
    vectors: Floats = table.take("vector", items) * known[:, None]
    return vectors
