"""Matrix factorization for ratings."""

from typing import Self

import numpy as np
from pydantic import Field

from penchant_models.data import UNKNOWN, Floats, Keys, Snapshot, User
from penchant_models.factorization.base import FactorModel
from penchant_models.feedback import latest_ratings
from penchant_models.model import Params, Run, Taste, TrainingError, Traits
from penchant_models.world import Basis, World

_LEAST_PULL = 5.0  # holds a user with few ratings near where they started


class MfParams(Params, frozen=True):
    factors: int = Field(64, ge=1, le=1024, description="The length of a user's or an item's vector.")
    learning_rate: float = Field(0.01, gt=0, le=100, description="The size of a gradient step.")
    regularization: float = Field(0.08, gt=0, le=10, description="The L2 penalty. Higher is smoother.")
    epochs: int = Field(40, ge=1, le=10_000, description="Passes over the data.")


class Mf(FactorModel[MfParams]):
    """Biased matrix factorization by stochastic gradient descent (Koren, Bell and Volinsky, 2009).

    Ratings are standardised first, so that the parameters suit any scale.
    """

    traits = Traits(predicts_ratings=True)
    params_type = MfParams
    bias_columns = 2

    @classmethod
    def fit(cls, data: Snapshot, params: MfParams, run: Run) -> Self:
        from penchant_models.factorization.kernels import sgd_epoch

        rated = latest_ratings(data.events)
        if not len(rated.user):
            raise TrainingError('mf needs ratings. Send events of type "rating" with a value, or train als.')
        dice = np.random.default_rng(params.seed)
        order = dice.permutation(len(rated.user))
        users, rows = np.unique(rated.user[order], return_inverse=True)
        items, columns = np.unique(rated.item[order], return_inverse=True)
        values = rated.value[order].astype(np.float64)
        mean, spread = values.mean(), values.std() or 1.0
        targets = ((values - mean) / spread).astype(np.float32)
        p, q = (dice.normal(0, 0.02, (len(k), params.factors + 2)).astype(np.float32) for k in (users, items))
        p[:, -2:], q[:, -2:] = (0, 1), (1, 0)
        rate, penalty = np.float32(params.learning_rate), np.float32(params.regularization)
        for epoch in range(params.epochs):
            sgd_epoch(rows, columns, targets, p, q, rate, penalty)
            run.report((epoch + 1) / params.epochs)
        scale = np.array([mean, spread, values.min(), values.max()])
        return cls.assemble(
            data, params, (users, p), (items, q), user_keys=users, user_vectors=p, scale=scale
        )

    def fold_in(self, user: User, world: World) -> Floats | None:
        rated = latest_ratings(user.history)
        rated = rated.where(world.items.basis[rated.item] != Basis.NOTHING)
        trained = self.trained_vector(user)
        if not len(rated.item):
            return trained
        fresh = user.fresh[rated.last] | (trained is None)
        start = self.from_attributes(user) if trained is None else trained
        vector = (self._nobody() if start is None else start).astype(np.float64)
        # One Gauss-Newton step: new ratings pull, and all ratings together steady the vector.
        mean, spread, _, _ = self.arrays["scale"]
        items = world.items.take("vector", rated.item)
        errors = (rated.value[fresh] - mean) / spread - items[fresh] @ vector
        slopes = items[:, :-1]
        pull = _LEAST_PULL + self.params.regularization * len(items)
        curvature = slopes.T @ slopes + pull * np.eye(slopes.shape[1])
        vector[:-1] += np.linalg.solve(curvature, errors @ slopes[fresh])
        return vector

    def rate(self, taste: Taste | None, at: float, items: Keys, world: World) -> Floats:
        mean, spread, low, high = self.arrays["scale"]
        vector = self._nobody() if taste is None else taste.arrays["vector"].astype(np.float64)
        known = items != UNKNOWN
        known[known] = world.items.basis[items[known]] != Basis.NOTHING
        standard = np.full(len(items), vector[-2])
        standard[known] = world.items.take("vector", items[known]) @ vector
        ratings: Floats = np.clip(mean + spread * standard, low, high)
        return ratings

    def _nobody(self) -> Floats:
        return np.append(np.zeros(self.params.factors + 1), 1)
