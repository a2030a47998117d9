"""What a user's earlier ratings say about the next one. Rows are sorted by user, then by time."""

import numpy as np

from penchant_models.data import Floats, Keys

_ECHO_PACES = (2.0, 0.5, 0.125)  # times the smoothing constant
_ECHO_DOUBLINGS = 8  # an echo reaches back 256 ratings


def positions(user: Keys) -> Keys:
    """How many of the same user's rows come before each."""
    rows = np.arange(len(user))
    starts = np.maximum.accumulate(np.where(np.append(True, user[1:] != user[:-1]), rows, 0))
    before: Keys = rows - starts
    return before


def _back(values: Floats, position: Keys, steps: int) -> Floats:
    """The same user's value so many rows earlier, or zero."""
    earlier = np.zeros_like(values)
    earlier[..., steps:] = values[..., :-steps]
    earlier *= position >= steps
    return earlier


def lag_weights(position: Keys, unit_ratings: Floats, smoothing: float, window: int) -> Floats:
    """α(1−α)^(l−1) r for each lag l, and last (1−α)^L. Φ is their product with the lag vectors over ones."""
    lags = [
        smoothing * (1 - smoothing) ** lag * _back(unit_ratings, position, lag + 1) for lag in range(window)
    ]
    return np.column_stack([*lags, (1 - smoothing) ** np.minimum(position, window)]).astype(np.float32)


def echoes(position: Keys, surprises: Floats, smoothing: float) -> Floats:
    """The exponentially smoothed surprises before each row, at a fast, a middling and a slow pace."""
    rates = np.minimum(smoothing * np.array(_ECHO_PACES, np.float32), 1)[:, None]
    smoothed = rates * _back(surprises, position, 1)
    for doubling in range(min(_ECHO_DOUBLINGS, int(position.max()).bit_length())):
        smoothed += (1 - rates) ** (1 << doubling) * _back(smoothed, position, 1 << doubling)
    return np.ascontiguousarray(smoothed.T, np.float32)
