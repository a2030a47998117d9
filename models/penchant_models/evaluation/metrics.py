"""The measures."""

import numpy as np

from penchant_models.data import Flags, Floats


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def mae(errors: Floats) -> float:
    return float(np.mean(np.abs(errors)))


def auc(scores: Floats, wanted: Flags) -> float:
    """The chance that a wanted entry outscores another. A tie counts as half."""
    others = np.sort(scores[~wanted])
    beaten = np.searchsorted(others, scores[wanted], "left") + np.searchsorted(
        others, scores[wanted], "right"
    )
    return float(beaten.mean() / (2 * len(others)))


def of_list(hits: Flags, wanted: int, k: int) -> dict[str, float]:
    """For a top k that holds these hits, out of so many wanted items."""
    discounts = 1 / np.log2(np.arange(k) + 2)
    return {
        "hit_rate": float(hits.any()),
        "ndcg": float(discounts[: len(hits)][hits].sum() / discounts[:wanted].sum()),
        "recall": float(hits.sum() / wanted),
    }
