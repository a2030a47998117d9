"""Item-to-item regression."""

from typing import Annotated

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from penchant_models.data import Arrays, Floats, Snapshot
from penchant_models.factorization.liked import Liked, noise
from penchant_models.model import Tuned
from penchant_models.neighbours.base import MEMORY, LinkModel, TiedParams
from penchant_models.neighbours.links import Links
from penchant_models.run import Run, TrainingError

_ROWS_AT_ONCE = 512


class EaseParams(TiedParams, frozen=True):
    regularization: Annotated[float, Tuned(0.1, 10)] = Field(
        1.0, ge=0.001, le=1e4, description="λ, in units of the noise in the data. Higher is smoother."
    )
    memory: Annotated[float, Tuned(0.5, 1)] = Field(1.0, gt=0, le=1, description=MEMORY)
    items: int = Field(10_000, ge=1, le=40_000, description="How many of the most liked items take part.")
    links: int = Field(200, ge=1, le=5_000, description="How many of each item's strongest weights are kept.")


class Ease(LinkModel[EaseParams]):
    """Ridge regression of each item on all others, in closed form (Steck, 2019).

    Fitting takes 4 × items² bytes, so only the most liked items take part.
    """

    params_type = EaseParams

    @classmethod
    def fit_ties(cls, data: Snapshot, params: EaseParams, run: Run) -> Arrays:
        _, items, matrix = Liked.of(data.events)
        kept = np.sort(np.argsort(-matrix.getnnz(0), kind="stable")[: params.items])
        matrix, items = matrix[:, kept], items[kept]
        inverse = _inverse_gram(matrix[matrix.getnnz(1) > 0], params.regularization, run.part(0, 0.7))
        width, targets, strengths = min(params.links, len(items)), [], []
        for start in range(0, len(items), _ROWS_AT_ONCE):
            run.report(0.7 + 0.3 * start / len(items))
            part = slice(start, start + _ROWS_AT_ONCE)
            weights = (inverse[part] + inverse[:, part].T) / -inverse.diagonal()
            np.fill_diagonal(weights[:, start:], 0)
            strongest = np.argpartition(np.abs(weights), -width)[:, -width:]
            targets.append(items[strongest].ravel())
            strengths.append(np.take_along_axis(weights, strongest, 1).ravel())
        lengths = width * np.bincount(items)
        return Links.of_rows(lengths, np.concatenate(targets), np.concatenate(strengths))._asdict()


def _inverse_gram(matrix: "sp.csr_matrix[np.float32]", regularization: float, run: Run) -> Floats:
    """The upper triangle of (XᵀX + λI)⁻¹, made in one square of memory."""
    from scipy.linalg.lapack import spotrf, spotri

    size, by_item = matrix.shape[1], matrix.T.tocsr()
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, _ROWS_AT_ONCE):
        run.report(start / size)
        gram[start : start + _ROWS_AT_ONCE] = (by_item[start : start + _ROWS_AT_ONCE] @ matrix).toarray()
    gram.flat[:: size + 1] += regularization * noise(matrix) ** 2
    factor, failed = spotrf(gram.T, overwrite_a=True)
    if failed:
        raise TrainingError.diverged()
    inverse: Floats = spotri(factor, overwrite_c=True)[0]
    return inverse
