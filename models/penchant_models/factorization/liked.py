"""What `als` and `bpr` share: the matrix of who likes what, and the way into the implicit library."""

import warnings
from pkgutil import resolve_name
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Events, Floats, Keys, dense
from penchant_models.feedback import NOTHING_LIKED, Pairs, likings
from penchant_models.learning.devices import load_cuda
from penchant_models.run import Run, TrainingError
from penchant_models.world import World


class Liked(NamedTuple):
    """Strengths of liking among the users and items that have any."""

    users: Keys
    items: Keys
    matrix: "sp.csr_matrix[np.float32]"

    @classmethod
    def of(cls, events: Events) -> Self:
        pairs = likings(events)
        if not len(pairs.user):
            raise TrainingError(NOTHING_LIKED)
        (users, rows), (items, columns) = dense(pairs.user), dense(pairs.item)
        return cls(users, items, sp.csr_matrix((pairs.value.astype(np.float32), (rows, columns))))


def noise(matrix: "sp.csr_matrix[np.float32]") -> float:
    """The largest singular value of a random matrix with these entries.

    A penalty removes every direction weaker than itself, so this unit suits any size and density.
    """
    energy = np.square(matrix.data, dtype=np.float64).sum()
    return float(np.sqrt(energy / np.array(matrix.shape)).sum())


def liked_and_placed(history: Events, world: World) -> Pairs:
    """A user's likings among the items that have a vector."""
    liked = likings(history)
    return liked.where(world.items.placed(liked.item))


def fit_implicit(
    kind: str,
    matrix: "sp.csr_matrix[np.float32]",
    run: Run,
    *,
    iterations: int,
    start: Floats | None = None,
    **options: float,
) -> tuple[Floats, Floats]:
    """User and item factors from one of implicit's models, trained on its GPU when there is one.

    `start` holds the item factors to begin with.
    """
    load_cuda(run)  # implicit brings no CUDA libraries, and looks for them once, when it is imported
    import implicit.gpu
    from implicit.recommender_base import ModelFitError
    from threadpoolctl import threadpool_limits

    remedy = 'Install Penchant with its "gpu" extra on a machine with CUDA, or set the device to auto.'
    on_gpu = run.on_gpu(present=implicit.gpu.HAS_CUDA, remedy=remedy)
    # implicit runs its own threads, and BLAS threads beneath them only compete.
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        model = resolve_name(f"implicit.{kind}")(iterations=iterations, use_gpu=on_gpu, **options)
        if start is not None:
            model.item_factors = implicit.gpu.Matrix(start) if on_gpu else start
        try:
            model.fit(matrix, show_progress=False, callback=lambda n, *_: run.report((n + 1) / iterations))
        except ModelFitError as error:
            raise TrainingError.diverged() from error
    fitted = model.to_cpu() if on_gpu else model
    return fitted.user_factors, fitted.item_factors
