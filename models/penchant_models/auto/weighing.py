"""Learns one weight for each feature, and measures scores on a replay's cases."""

from collections.abc import Sequence

import numpy as np

from penchant_models.auto.blend import Blend
from penchant_models.auto.member import Feature
from penchant_models.auto.replay import Cases
from penchant_models.data import Flags, Floats

_PULL = 3.0  # towards the priors
_MOST_CASES = 4_000
_K = 10


def losses(scores: Floats, cases: Cases) -> tuple[Floats, Floats]:
    """Each case's log loss, and its slope by each score."""
    scores = scores + cases.log_counts
    scores -= scores.max(axis=1, keepdims=True)
    shares, mass = np.exp(scores), cases.wanted.sum(axis=1)
    total = shares.sum(axis=1)
    return mass * np.log(total) - np.vecdot(cases.wanted, scores), shares * (mass / total)[
        :, None
    ] - cases.wanted


def list_metrics(scores: Floats, cases: Cases) -> dict[str, float]:
    """Of the next click in a top 10, whose rank is estimated from the rivals that were drawn."""
    if not cases.is_next.any():
        return {}
    counts = np.exp(cases.log_counts)
    # Half of those that the answer itself stands for are taken to be ahead of it.
    ranks = (np.vecdot(counts[:, 1:], scores[:, 1:] >= scores[:, :1]) + (counts[:, 0] - 1) / 2)[cases.is_next]
    return {"ndcg": float(np.mean((ranks < _K) / np.log2(ranks + 2))), "hit_rate": float(np.mean(ranks < _K))}


def plain_blend(weights: Floats, cases: Cases, features: Sequence[Feature]) -> Blend:
    """The blend of these weights alone."""
    fixed = np.array(
        [one.prior if one.floor is None else w for one, w in zip(features, weights, strict=True)], np.float32
    )
    seen, none = cases.sample(), np.zeros(0, np.float32)
    low, high = (seen.min(axis=0), seen.max(axis=0)) if len(seen) else np.zeros((2, len(fixed)), np.float32)
    return Blend(
        fixed, low, high, weights - fixed, none.reshape(len(fixed), 0), none, none.reshape(0, 0), none, none
    )


def weigh(cases: Cases, features: Sequence[Feature], free: Flags, used: Flags | None = None) -> Floats:
    """The weights of a softmax regression, near the priors where cases are few. Those not `free` are 0."""
    from scipy.optimize import minimize

    weights, columns = (
        np.array([feature.prior for feature in features], np.float32) * free,
        np.flatnonzero(free),
    )
    rows = np.arange(len(cases.user)) if used is None else np.flatnonzero(used)
    cases = cases.take(rows[:: 1 + len(rows) // _MOST_CASES])
    if not len(cases.user):
        return weights
    table = cases.features[..., columns].astype(np.float32)
    table -= table[:, :1].copy()
    flat, prior = table.reshape(-1, len(columns)), weights[columns]
    # Steps are taken in units of each weight's own curvature.
    units = (np.einsum("nf,nf->f", flat, flat) / table.shape[1] / 4 + _PULL) ** -0.5

    def cost(steps: Floats) -> tuple[float, Floats]:
        moved = steps * units
        each, slopes = losses((flat @ (prior + moved).astype(np.float32)).reshape(table.shape[:2]), cases)
        return each.sum(dtype=float) + _PULL * moved @ moved / 2, (
            slopes.ravel() @ flat + _PULL * moved
        ) * units

    floors = np.array([-np.inf if features[n].floor is None else features[n].floor for n in columns.tolist()])
    bounds = [(low, None) for low in (floors - prior) / units]
    found = minimize(
        cost, np.zeros(len(columns)), jac=True, bounds=bounds, options={"maxiter": 80, "ftol": 1e-6}
    )
    weights[columns] = prior + found.x * units
    return weights
