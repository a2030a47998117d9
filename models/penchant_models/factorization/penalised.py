"""What the models that minimise a penalised squared error share."""

from typing import Annotated

from pydantic import Field

from penchant_models.factorization.latent import Fitted, LatentModel
from penchant_models.factorization.solvers import penalties
from penchant_models.factorization.solvers.minimise import Solver, minimise
from penchant_models.factorization.solvers.problem import Problem
from penchant_models.model import Params, Tuned
from penchant_models.run import Run


class DescentParams(Params, frozen=True):
    factors: Annotated[int, Tuned(8, 128)] = Field(
        32, ge=1, le=1024, description="The length of a user's or an item's vector."
    )
    learning_rate: Annotated[float, Tuned(0.005, 0.05)] = Field(
        0.02, gt=0, le=100, description="The size of a gradient step."
    )
    regularization: Annotated[float, Tuned(0.005, 0.3)] = Field(
        0.035, ge=0, le=10, description="The L2 penalty, once for each rating. Higher is smoother."
    )
    shrinkage: Annotated[float, Tuned(1, 60)] = Field(
        8.0,
        ge=0.01,
        le=1e4,
        description="A further L2 penalty, once for each user and item. It steadies rare ones.",
    )
    epochs: int = Field(
        100, ge=1, le=10_000, description="The most passes. Training stops when held ratings stop gaining."
    )


class PenalisedModel[D: DescentParams](LatentModel[D]):
    @classmethod
    def solver(cls, params: D) -> Solver:
        return "sgd"

    @classmethod
    def solve(cls, problem: Problem, params: D, run: Run) -> Fitted:
        pulls = penalties.Pulls.of(problem, params.regularization, params.shrinkage)
        unknowns = minimise(
            problem, pulls, cls.solver(params), params.learning_rate, params.epochs, params.seed, run
        )
        shares = penalties.column_shares(params.factors, biases=problem.terms.biases)
        return Fitted(unknowns, params.shrinkage * shares, params.regularization * shares, penalties.DAY)
