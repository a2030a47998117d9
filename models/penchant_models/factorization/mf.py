"""Matrix factorization for ratings."""

from pydantic import Field

from penchant_models.factorization.penalised import DescentParams, PenalisedModel
from penchant_models.factorization.solvers.minimise import Solver
from penchant_models.factorization.solvers.problem import Terms


class TermParams(DescentParams, frozen=True):
    biases: bool = Field(True, description="An offset for each user and item.")
    implicit: bool = Field(True, description="Learn from which items a user touched, rated or not (SVD++).")
    user_attributes: bool = Field(True, description="Add a vector for each of a user's attributes.")
    item_attributes: bool = Field(
        True, description="Add a vector for each of an item's words, tags and attributes."
    )
    confidence: bool = Field(True, description="Trust a rating more if the pair has other events too.")

    def terms(self, *, timed: bool) -> Terms:
        switches = self.model_dump(include=TermParams.model_fields.keys() - DescentParams.model_fields.keys())
        return Terms(self.factors, timed=timed, **switches)


class MfParams(TermParams, frozen=True):
    solver: Solver = Field(
        "sgd", description="Gradient descent, or `als`: alternating least squares, on the CPU."
    )


class Mf(PenalisedModel[MfParams]):
    """Matrix factorization with biases, implicit feedback and attributes (Koren, Bell and Volinsky, 2009)."""

    params_type = MfParams

    @classmethod
    def terms(cls, params: MfParams) -> Terms:
        return params.terms(timed=False)

    @classmethod
    def solver(cls, params: MfParams) -> Solver:
        return params.solver
