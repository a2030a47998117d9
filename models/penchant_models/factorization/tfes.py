"""Tensor factorization with exponential smoothing."""

from typing import Annotated

from pydantic import Field

from penchant_models.factorization.penalised import DescentParams, PenalisedModel
from penchant_models.factorization.solvers.problem import Terms
from penchant_models.model import Traits, Tuned


class TfesParams(DescentParams, frozen=True):
    smoothing: Annotated[float, Tuned(0.03, 0.9)] = Field(
        0.2, gt=0, lt=1, description="α. Higher forgets earlier ratings faster."
    )
    window: Annotated[int, Tuned(0, 8)] = Field(
        4, ge=0, le=32, description="L: how many earlier ratings shape the factors."
    )
    residual: bool = Field(
        True, description="Add how far the latest ratings lay from their items' usual ones."
    )


class Tfes(PenalisedModel[TfesParams]):
    """Factors scaled by a user's latest ratings (Lê, Nguyễn and Nguyễn Thái-Nghe, 2017).

    Time is the order of a user's ratings, and every rating of a pair counts. A prediction for a past
    `at` is smoothed from the ratings up to then.
    """

    traits = Traits(needs_ratings=True, timed=True)
    params_type = TfesParams

    @classmethod
    def terms(cls, params: TfesParams) -> Terms:
        return Terms(
            params.factors, window=params.window, smoothing=params.smoothing, residual=params.residual
        )
