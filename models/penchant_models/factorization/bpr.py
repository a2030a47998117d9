"""Matrix factorization trained to put chosen items above the others."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from penchant_models.data import Arrays, Floats, Snapshot, User
from penchant_models.factorization.base import FactorModel
from penchant_models.factorization.liked import Liked, fit_implicit, liked_and_placed
from penchant_models.model import Params, Tuned
from penchant_models.run import Run
from penchant_models.world import World

_RIVALS = 128  # items that a user's choices are held against when their vector is adjusted
_NEWTON_STEPS = 3
_LOOSENESS = 8  # times the variance of trained users' factors, which the penalty has shrunk
_MOST_COPIES = 4


class BprParams(Params, frozen=True):
    factors: Annotated[int, Tuned(16, 256)] = Field(
        64, ge=1, le=1023, description="The length of a user's or an item's vector."
    )
    learning_rate: Annotated[float, Tuned(0.01, 0.2)] = Field(
        0.05, gt=0, le=100, description="The size of a gradient step."
    )
    regularization: Annotated[float, Tuned(0.002, 0.1)] = Field(
        0.03, gt=0, le=10, description="The L2 penalty. Higher is smoother."
    )
    popularity: Annotated[float, Tuned(0, 1.25)] = Field(
        0.75, ge=0, le=2, description="How much an item's popularity counts."
    )
    iterations: int = Field(100, ge=1, le=10_000, description="Passes over the data.")


class Bpr(FactorModel[BprParams]):
    """Bayesian personalized ranking (Rendle et al., 2009), by implicit.

    implicit draws rivals by popularity, which takes popularity out of its scores, so a second bias
    puts it back. Events since training move a user's vector by Newton steps on the same loss,
    from the trained one.
    """

    params_type = BprParams
    bias_columns = 2

    @classmethod
    def fit(cls, data: Snapshot, params: BprParams, run: Run) -> Self:
        users, items, matrix = Liked.of(data.events)
        # implicit samples a matrix's entries and ignores their values, so strong ones are entered again.
        copies = np.clip(np.rint(matrix.data), 1, _MOST_COPIES).astype(np.int32)
        starts = np.append(0, np.cumsum(copies))[matrix.indptr]
        columns = np.repeat(matrix.indices, copies)
        user_vectors, item_vectors = fit_implicit(
            "bpr:BayesianPersonalizedRanking",
            type(matrix)((np.ones(len(columns), np.float32), columns, starts), matrix.shape),
            run,
            iterations=params.iterations,
            factors=params.factors,
            learning_rate=params.learning_rate,
            regularization=params.regularization,
            random_state=params.seed,
        )
        user_vectors, item_vectors = _ending_in_a_bias(user_vectors, item_vectors)
        rivals = item_vectors[np.random.default_rng(params.seed).choice(columns, _RIVALS)]
        popularity = params.popularity * np.log(np.bincount(columns)).astype(np.float32)
        item_vectors = np.column_stack([item_vectors, popularity])
        user_vectors = np.column_stack([user_vectors, np.ones(len(users), np.float32)])
        return cls.assemble(
            data,
            params,
            (users, user_vectors),
            (items, item_vectors),
            user_keys=users,
            user_vectors=user_vectors,
            rivals=rivals,
            spread=np.array(user_vectors[:, :-2].var() + 1e-9),
        )

    def fold_in(self, user: User, world: World) -> Arrays | None:
        liked = liked_and_placed(user.history, world)
        if not len(liked.item):
            return None
        row = self.trained_row(user)
        trained = None if row is None else self.arrays["user_vectors"][row]
        fresh = user.fresh[liked.last] | (trained is None)
        if trained is not None and not fresh.any():
            return {"vector": trained}
        chosen, rivals = world.items.take("vector", liked.item)[:, :-1], self.arrays["rivals"]
        # A bound on the loss's curvature (Böhning, 1992). Old choices add to it, and so steady the vector.
        apart = (chosen - rivals.mean(axis=0))[:, :-1]
        prior = np.eye(apart.shape[1]) / (_LOOSENESS * self.arrays["spread"])
        rivalry = np.atleast_2d(np.cov(rivals[:, :-1].T))
        firmness = prior + (apart[~fresh].T @ apart[~fresh] + (~fresh).sum() * rivalry) / 4
        curvature = prior + (apart.T @ apart + len(apart) * rivalry) / 4
        start = np.append(np.zeros(apart.shape[1]), 1) if trained is None else trained[:-1].astype(np.float64)
        vector, chosen = start.copy(), chosen[fresh]
        for _ in range(_NEWTON_STEPS):
            margins = (chosen @ vector)[:, None] - rivals @ vector
            wrong = (1 - np.tanh(margins / 2)) / (2 * len(rivals))
            pull = wrong.sum(axis=1) @ chosen - wrong.sum(axis=0) @ rivals
            vector[:-1] += np.linalg.solve(curvature, pull[:-1] - firmness @ (vector - start)[:-1])
        return {"vector": np.append(vector, 1)}


def _ending_in_a_bias(users: Floats, items: Floats) -> tuple[Floats, Floats]:
    """The same scores from vectors whose last column is 1 for every user.

    implicit leaves it at 1 on a CPU. Its GPU kernel trains it, which makes it one more factor.
    """
    if (users[:, -1] == 1).all():
        return users, items
    mean = users[:, -1].mean()
    return (
        np.column_stack([users[:, :-1], users[:, -1] - mean, np.ones(len(users), np.float32)]),
        np.column_stack([items, mean * items[:, -1]]),
    )
