"""Matrix factorization whose predictions move with time."""

from penchant_models.factorization.mf import TermParams
from penchant_models.factorization.penalised import PenalisedModel
from penchant_models.factorization.solvers.problem import Terms
from penchant_models.factorization.time_terms import BINS
from penchant_models.model import Traits


class Temporal(PenalisedModel[TermParams]):
    """timeSVD++ (Koren, 2009): items' biases by period, users' by day, and users who drift.

    On a log that spans less than two days it is `mf`.
    """

    traits = Traits(needs_ratings=True, timed=True)
    params_type = TermParams
    bias_columns = 2 + BINS

    @classmethod
    def terms(cls, params: TermParams) -> Terms:
        return params.terms(timed=True)
