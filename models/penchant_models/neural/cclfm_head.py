"""A trained CCLFM's upper layers in numpy, and the fit of one user's id vector to their events."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from penchant_models.data import Floats
from penchant_models.neural.convolution import convolve, spectra

_ROUNDS = 4
_HALVINGS = 5


class Cases(NamedTuple):
    """Items' vectors, with the score or the chance that is wanted for each, and its weight."""

    items: Floats
    wanted: Floats
    weights: Floats


class Head(NamedTuple):
    weights: Floats
    bias: float
    logistic: bool

    def scores(self, user: Floats, items: Floats) -> Floats:
        """In double precision, so that the order of the sums does not show in the result."""
        return self._scores(self._features(user, items))

    def adjust(self, user: Floats, precision: Floats, before: Cases, now: Cases) -> Floats:
        """The vector of a user who was fitted to `before`, moved to fit `now` by Gauss-Newton steps.

        Only its id part moves, which is as long as the `precision` of its prior.
        """
        size, start = len(precision), user.astype(np.float64)
        # What held the vector in place against the old cases is taken to hold it still.
        hold = -self._slopes(start, before, size)[0]

        def cost(shift: Floats) -> float:
            scores = self.scores(_shifted(start, shift), now.items)
            losses = (
                np.logaddexp(0, scores) - now.wanted * scores
                if self.logistic
                else (scores - now.wanted) ** 2 / 2
            )
            return float(now.weights @ losses + shift @ (hold + precision @ shift / 2))

        shift, least = np.zeros(size), cost(np.zeros(size))
        for _ in range(_ROUNDS):
            gradient, curvature = self._slopes(_shifted(start, shift), now, size)
            step = np.linalg.solve(curvature + precision, gradient + hold + precision @ shift)
            for tried in (shift - step / 2**n for n in range(_HALVINGS)):
                if (found := cost(tried)) < least:
                    shift, least = tried, found
                    break
            else:
                break
        return _shifted(start, shift)

    def _features(self, user: Floats, items: Floats) -> Floats:
        # The convolution is linear in the item, so for one user it is one matrix.
        count, units = len(self.weights), np.eye(items.shape[1])
        matrix = convolve(np, spectra(np, user.astype(np.float64), count), spectra(np, units, count), count)
        return (items @ matrix).clip(-1, 1)

    def _scores(self, features: Floats) -> Floats:
        return features @ self.weights + self.bias

    def _slopes(self, user: Floats, cases: Cases, size: int) -> tuple[Floats, Floats]:
        """The loss's gradient and its Gauss-Newton curvature, in the first `size` entries of the vector."""
        count, features = len(self.weights), self._features(user, cases.items)
        passed = spectra(np, (np.abs(features) < 1) * self.weights, count)
        slopes = convolve(np, passed, spectra(np, cases.items, count).conj(), count)[:, :size]
        predicted, bends = self._scores(features), cases.weights
        if self.logistic:
            predicted = expit(predicted)
            bends = bends * predicted * (1 - predicted)
        return (cases.weights * (predicted - cases.wanted)) @ slopes, (slopes.T * bends) @ slopes


def _shifted(user: Floats, shift: Floats) -> Floats:
    return np.append(user[: len(shift)] + shift, user[len(shift) :])
