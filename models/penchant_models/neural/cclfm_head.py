"""A trained CCLFM's upper layers in numpy, and the fit of one user's id vector to their events."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.special import expit

from penchant_models.data import Floats
from penchant_models.neural.convolution import convolve, spectra

_ROUNDS = 4
_SHORTENINGS = 2.0 ** np.arange(5)[:, None]
_LEAST_GAIN = 0.05  # in log-likelihood


class Cases(NamedTuple):
    """Items' vectors, with the score or the chance that is wanted for each, and its weight."""

    items: Floats
    wanted: Floats
    weights: Floats


class _Trial(NamedTuple):
    cost: float
    shift: Floats
    features: Floats


class Head(NamedTuple):
    weights: Floats
    bias: float
    logistic: bool

    def scores(self, user: Floats, items: Floats) -> Floats:
        """In double precision, so that the order of the sums does not show in the result."""
        scores: Floats = self._features(user.astype(np.float64), items) @ self.weights + self.bias
        return scores

    def adjust(self, user: Floats, precision: Floats, before: Cases, now: Cases) -> Floats:
        """The vector of a user who was fitted to `before`, moved to fit `now` by Gauss-Newton steps.

        Only its id part moves, which is as long as the `precision` of its prior.
        """
        size = len(precision)
        # What held the vector in place against the old cases is taken to hold it still.
        hold = -self._slopes(self._features(user, before.items), before, size)[0]

        def tried(shift: Floats) -> _Trial:
            features = self._features(_shifted(user, shift), now.items)
            scores = features @ self.weights + self.bias
            losses = (np.logaddexp(0, scores) if self.logistic else scores**2 / 2) - now.wanted * scores
            cost = now.weights @ losses + shift @ (hold + precision @ shift / 2)
            return _Trial(float(cost), shift, features)

        best = tried(np.zeros(size))
        for _ in range(_ROUNDS):
            gradient, curvature = self._slopes(best.features, now, size)
            step = np.linalg.solve(curvature + precision, gradient + hold + precision @ best.shift)
            last, trials = best, map(tried, best.shift - step / _SHORTENINGS)
            best = next((trial for trial in trials if trial.cost < last.cost), last)
            if last.cost - best.cost < _LEAST_GAIN:
                break
        return _shifted(user, best.shift)

    def _features(self, user: Floats, items: Floats) -> Floats:
        # The convolution is linear in the item, so for one user it is one matrix.
        count, units = len(self.weights), np.eye(items.shape[1], dtype=user.dtype)
        features = items @ convolve(scipy, spectra(scipy, user, count), spectra(scipy, units, count), count)
        return features.clip(-1, 1, out=features)

    def _slopes(self, features: Floats, cases: Cases, size: int) -> tuple[Floats, Floats]:
        """The loss's gradient and its Gauss-Newton curvature, in the first `size` entries of the vector."""
        count = len(self.weights)
        passed = spectra(scipy, (np.abs(features) < 1) * self.weights, count)
        slopes = convolve(scipy, passed, spectra(scipy, cases.items, count).conj(), count)[:, :size]
        predicted, bends = features @ self.weights + self.bias, cases.weights
        if self.logistic:
            predicted = expit(predicted)
            bends = bends * predicted * (1 - predicted)
        return (cases.weights * (predicted - cases.wanted)) @ slopes, (slopes.T * bends) @ slopes


def _shifted(user: Floats, shift: Floats) -> Floats:
    return np.append(user[: len(shift)] + shift.astype(user.dtype), user[len(shift) :])
