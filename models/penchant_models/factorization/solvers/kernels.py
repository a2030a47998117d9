"""Compiled loops for training. They release the GIL, and the solvers spread them over threads.

`twin.py` states the same formula readably.
"""

import numpy as np

from penchant_models.compiled import kernel
from penchant_models.data import Floats, Keys
from penchant_models.factorization.solvers.penalties import Pulls
from penchant_models.factorization.solvers.problem import Rows, Unknowns

ONE, ZERO = np.float32(1), np.float32(0)


@kernel
def descend(
    rows: Rows,
    start: int,
    stop: int,
    unknowns: Unknowns,
    centres: tuple[Floats, Floats],
    pulls: Pulls,
    rates: Floats,
) -> float:
    """A gradient step for each of these rows. Gives their squared error before it.

    `rates` are those of factors, biases and shared unknowns. With all at zero it only measures.
    """
    users, items, targets, weights, deviations, bin_of, day_of, lag_weights, echo_of = rows
    p, q, drift, bins, days, lags, echoes, _, _ = unknowns
    p_centre, q_centre = centres
    user_pulls, item_pulls, bin_pulls, day_pulls, bias_share, drift_share, lag_pull, neutral_lag = pulls
    rate, bias_rate, shared_rate = rates[0], rates[1], rates[2]
    k, timed, window = p.shape[1] - 1, len(drift) > 0, len(lags)
    phi, now, total = np.ones(k, np.float32), np.empty(k, np.float32), 0.0
    for row in range(start, stop):
        u, i = np.uint64(users[row]), np.uint64(items[row])
        error, dev = targets[row] - p[u, k] - q[i, k], ZERO
        if timed:
            dev = deviations[row]
            error -= dev * drift[u, k] + bins[bin_of[row]] + days[day_of[row]]
            for f in range(k):
                now[f] = p[u, f] + dev * drift[u, f]
        else:
            for f in range(k):
                now[f] = p[u, f]
        if window:
            for f in range(k):
                phi[f] = lag_weights[row, window]
            for lag in range(window):
                share = lag_weights[row, lag]
                for f in range(k):
                    phi[f] += share * lags[lag, f]
        for n in range(len(echoes)):
            error -= echoes[n] * echo_of[row, n]
        for f in range(k):
            error -= now[f] * q[i, f] * phi[f]
        total += error * error
        if rate == 0:
            continue

        error *= weights[row]
        p_pull, q_pull = user_pulls[u], item_pulls[i]
        # Dividing a rate by 1 + rate · pull keeps a strong pull from overshooting.
        p_rate, q_rate = rate / (ONE + rate * p_pull), rate / (ONE + rate * q_pull)
        if timed:
            pull = drift_share * p_pull
            step = rate / (ONE + rate * pull)
            for f in range(k):
                drift[u, f] += step * (error * dev * q[i, f] * phi[f] - pull * drift[u, f])
            drift[u, k] += _step(bias_rate, error * dev, bias_share * pull, drift[u, k])
            cell, day = bin_of[row], day_of[row]
            bins[cell] += _step(bias_rate, error, bin_pulls[cell], bins[cell])
            days[day] += _step(bias_rate, error, day_pulls[day], days[day])
        for lag in range(window):
            share = error * lag_weights[row, lag]
            for f in range(k):
                lags[lag, f] += shared_rate * (
                    share * now[f] * q[i, f] - lag_pull * (lags[lag, f] - neutral_lag)
                )
        for n in range(len(echoes)):
            echoes[n] += shared_rate * error * echo_of[row, n]
        for f in range(k):
            p[u, f] += p_rate * (error * q[i, f] * phi[f] - p_pull * (p[u, f] - p_centre[u, f]))
        for f in range(k):
            q[i, f] += q_rate * (error * now[f] * phi[f] - q_pull * (q[i, f] - q_centre[i, f]))
        p[u, k] += _step(bias_rate, error, bias_share * p_pull, p[u, k] - p_centre[u, k])
        q[i, k] += _step(bias_rate, error, bias_share * q_pull, q[i, k] - q_centre[i, k])
    return total


@kernel
def _step(rate: np.float32, error: np.float32, pull: np.float32, distance: np.float32) -> np.float32:
    return rate * (error - pull * distance) / (ONE + rate * pull)


@kernel
def fit_sums(
    features: tuple[Keys, Keys, Floats],
    gaps: Floats,
    sums: Floats,
    row_weights: Floats,
    penalties: Floats,
    noise: Floats,
) -> None:
    """One round of exact ridge steps, feature by feature, on `gaps` = vectors − features · sums.

    With noise, each step is a draw from the feature's posterior instead. Updates `gaps` and `sums`.
    """
    starts, owners, values = features
    width = gaps.shape[1]
    moved = np.empty(width, np.float32)
    for feature in range(len(sums)):
        moved[:] = 0
        firmness = ZERO
        for n in range(starts[feature], starts[feature + 1]):
            owner = np.uint64(owners[n])
            share = values[n] * row_weights[owner]
            firmness += share * values[n]
            for f in range(width):
                moved[f] += share * gaps[owner, f]
        for f in range(width):
            total = firmness + penalties[feature, f]
            moved[f] = (moved[f] - penalties[feature, f] * sums[feature, f]) / total
            if len(noise):
                moved[f] += noise[feature, f] / np.sqrt(total)
            sums[feature, f] += moved[f]
        for n in range(starts[feature], starts[feature + 1]):
            owner, value = np.uint64(owners[n]), values[n]
            for f in range(width):
                gaps[owner, f] -= value * moved[f]


@kernel
def solve(
    owners: tuple[int, int],
    groups: tuple[Keys, Keys, Keys],
    inputs: tuple[Floats, Floats, Floats, Floats],
    errors: Floats,
    weights: Floats,
    vectors: Floats,
    prior: tuple[Floats, Floats, Floats],
    noise: Floats,
) -> None:
    """Sets each owner's vector to its least-squares best, or with noise to a draw from its posterior.

    `groups` has where each owner's ratings start, their rows, and their partners. A rating's regressor is
    (partner + deviation · partner's drift, 1) · scale, where `inputs` holds those four and any but the first
    may be empty. `prior` has centres, and precisions by owner and by column. Updates `errors` too.
    """
    starts, rows, partner_of = groups
    partners, drifts, deviations, scales = inputs
    centres, by_owner, by_column = prior
    width = vectors.shape[1]
    most = np.max(starts[owners[0] + 1 : owners[1] + 1] - starts[owners[0] : owners[1]])
    regressors, roots = np.empty((most, width + 1), np.float32), np.empty(most, np.float32)
    gram, step = np.empty((width + 1, width + 1), np.float32), np.empty(width, np.float32)
    for owner in range(owners[0], owners[1]):
        first, count = starts[owner], starts[owner + 1] - starts[owner]
        for n in range(count):
            row, partner = np.uint64(rows[first + n]), np.uint64(partner_of[first + n])
            roots[n] = np.sqrt(weights[row])
            scale = roots[n] * scales[row] if len(scales) else roots[n]
            for f in range(width):
                regressors[n, f] = scale * partners[partner, f]
            if len(drifts):
                drifted = scale * deviations[row]
                for f in range(width):
                    regressors[n, f] += drifted * drifts[partner, f]
            regressors[n, width - 1], regressors[n, width] = scale, roots[n] * errors[row]
        np.dot(regressors[:count].T, regressors[:count], gram)
        for f in range(width):
            precision = by_owner[owner] * by_column[f]
            gram[f, f] += precision
            step[f] = gram[width, f] - precision * (vectors[owner, f] - centres[owner, f])
        # Cholesky's factor L in place, solving L z = step on the way, and then Lᵀ step = z + noise.
        for f in range(width):
            for g in range(f, width):
                entry = gram[g, f]
                for h in range(f):
                    entry -= gram[g, h] * gram[f, h]
                gram[g, f] = np.sqrt(entry) if g == f else entry / gram[f, f]
            entry = step[f]
            for h in range(f):
                entry -= gram[f, h] * step[h]
            step[f] = entry / gram[f, f]
        if len(noise):
            for f in range(width):
                step[f] += noise[owner, f]
        for f in range(width - 1, -1, -1):
            entry = step[f] / gram[f, f]
            step[f] = entry
            vectors[owner, f] += entry
            for h in range(f):
                step[h] -= gram[f, h] * entry
        for n in range(count):
            change = ZERO
            for f in range(width):
                change += regressors[n, f] * step[f]
            errors[rows[first + n]] -= change / roots[n]
