"""The most accurate model of ratings."""

from typing import Annotated

import numpy as np
from pydantic import Field

from penchant_models.factorization.latent import Fitted, LatentModel
from penchant_models.factorization.solvers.problem import Problem, Terms
from penchant_models.factorization.time_terms import BINS
from penchant_models.model import Params, Traits, Tuned
from penchant_models.run import Run


class BayesianParams(Params, frozen=True):
    factors: Annotated[int, Tuned(4, 64)] = Field(
        23, ge=1, le=256, description="The length of a vector in one draw."
    )
    sweeps: int = Field(
        160, ge=1, le=100_000, description="How many draws. More are slower and slightly better."
    )


class Bayesian(LatentModel[BayesianParams]):
    """`temporal`'s terms and who rated each item, by Gibbs sampling (Rendle, Zhang and Koren, 2019).

    It trains on the CPU, and holds eight sets of factors while it does.
    """

    traits = Traits(needs_ratings=True, timed=True)
    params_type = BayesianParams
    bias_columns = 2 + BINS

    @classmethod
    def terms(cls, params: BayesianParams) -> Terms:
        return Terms(
            params.factors, implicit=True, raters=True, user_attributes=True, item_attributes=True, timed=True
        )

    @classmethod
    def solve(cls, problem: Problem, params: BayesianParams, run: Run) -> Fitted:
        from penchant_models.factorization.solvers.gibbs import sample

        unknowns, pull, day_pull = sample(problem, params.sweeps, params.seed, run)
        return Fitted(unknowns, pull, np.zeros_like(pull), day_pull)
