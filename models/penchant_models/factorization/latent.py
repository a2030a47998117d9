"""Serves the formula that `mf`, `temporal`, `tfes` and `bayesian` share, and adjusts it to new events."""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Array, Arrays, Events, Floats, Kind, Snapshot, User, nest, unnest
from penchant_models.factorization import smoothing
from penchant_models.factorization.rating import RatingModel, item_vectors, placed_ratings, user_vectors
from penchant_models.factorization.solvers.problem import (
    ATTRIBUTES,
    CONSTANT,
    IMPLICIT,
    Problem,
    Terms,
    Unknowns,
    confidences,
)
from penchant_models.factorization.time_terms import BINS, Calendar, day_of
from penchant_models.features import Description, Vocabulary
from penchant_models.feedback import Pairs, latest_ratings
from penchant_models.model import Params, Taste
from penchant_models.run import Run
from penchant_models.world import World

_ROUNDING = 1e-5


class Fitted(NamedTuple):
    unknowns: Unknowns
    pull: Floats  # on each column of a user's vector
    pull_each: Floats  # what each rating adds to that
    day_pull: float


class LatentModel[P: Params](RatingModel[P]):
    """A user who is unchanged since training gets the trained vector.

    Otherwise one Gauss-Newton step from it minimises the training loss over their own unknowns.
    """

    @classmethod
    @abstractmethod
    def terms(cls, params: P) -> Terms: ...

    @classmethod
    @abstractmethod
    def solve(cls, problem: Problem, params: P, run: Run) -> Fitted: ...

    @classmethod
    def fit(cls, data: Snapshot, params: P, run: Run) -> Self:
        problem = Problem(data, cls.terms(params))
        unknowns, pull, pull_each, day_pull = cls.solve(problem, params, run)
        rated, features = problem.rated, problem.user_features
        sums = {
            block: unknowns.user_sums[features.block == block] for block in (IMPLICIT, ATTRIBUTES, CONSTANT)
        }
        described = features.matrix[:, features.block == ATTRIBUTES] @ sums[ATTRIBUTES]
        bins = (
            unknowns.bins.reshape(-1, BINS)
            if problem.calendar
            else np.zeros((len(rated.items), cls.bias_columns - 2))
        )
        items = item_vectors(unknowns.item[:, :-1], unknowns.item[:, -1], bins)
        users = user_vectors(unknowns.user[:, :-1], unknowns.user[:, -1], items.shape[1])
        return cls.assemble(
            data,
            params,
            (rated.users, users),
            (rated.items, items),
            **problem.kept,
            **nest("attributes", problem.user_vocabulary.arrays),
            scale=np.array(rated.scale),
            user_keys=rated.users,
            own=unknowns.user,
            described=described if len(sums[ATTRIBUTES]) else described[:0],
            x=sums[IMPLICIT],
            y=sums[ATTRIBUTES],
            constant=sums[CONSTANT].sum(axis=0),
            typical=unknowns.user.mean(axis=0),
            typical_item=items.mean(axis=0),
            typically_described=described.mean(axis=0),
            drift=unknowns.drift,
            day_biases=unknowns.days,
            lags=unknowns.lags,
            echoes=unknowns.echoes,
            pulls=np.array([pull, pull_each]),
            day_pull=np.array(day_pull),
        )

    def fold_in(self, user: User, world: World) -> Arrays | None:
        row, history, terms = self.trained_row(user), user.history, self._terms
        fresh = user.fresh | (row is None)
        rated = placed_ratings(history, world, every=terms.smoothing > 0)
        shift = self._implicit(history) - self._implicit(history[~fresh]) if fresh.any() else np.zeros(1)
        if row is None and not len(rated.item) and not shift.any():
            return None
        vector = (self.arrays["constant"] if row is None else self.arrays["own"][row]).astype(np.float64)
        shift = shift + self._redescribed(user, row)
        state = self._trained_times(row) if self._calendar else {}
        times = history.time[rated.last]
        if terms.smoothing:
            state = self._sequence(rated, times)
        if fresh.any() or shift.any():
            items = world.items.take("vector", rated.item)
            slopes, known = items[:, : len(vector)], items[:, len(vector)]
            if terms.smoothing:
                slopes, known = slopes * self._phi(state["units"])[:-1], known + state["echoes"][:-1]
            known = known + slopes @ vector + self._time_terms(state, items, times)
            errors, new = self.scale.standard(rated.value) - known, fresh[rated.last]
            weights = confidences(history, rated.last) if terms.confidence else np.ones(len(errors))
            pull = self.arrays["pulls"][0] + len(errors) * self.arrays["pulls"][1]
            curvature = (slopes.T * weights) @ slopes + np.diag(pull)
            news = errors * new if terms.smoothing else self._news(history[~fresh], rated, errors * new)
            step = np.linalg.solve(curvature, (weights * news) @ slopes + pull * shift)
            vector += step
            if self._calendar:
                state |= self._new_days(state, times[new], (errors - slopes @ step)[new])
        return {"vector": self.served(vector), **state}

    def stranger(self) -> Floats:
        return self.arrays["typical"]

    def unknown_item(self) -> Floats:
        return self.arrays["typical_item"]

    def vector_at(self, taste: Taste, at: float) -> Floats:
        vector, state, width = taste.arrays["vector"].copy(), taste.arrays, self.factors + 1
        if self._calendar and taste.source != "similar":
            vector[width + 1 + self._calendar.bin(at)] = 1
        if "drift" in state and self._calendar:
            vector[:width] += self._calendar.deviation(at, state["span"]) * state["drift"]
            vector[width - 1] += state["day_biases"][state["days"] == day_of(at)].sum()
        if "echoes" in state:
            before = int(np.searchsorted(state["times"], at, side="right"))
            vector[:width] *= self._phi(state["units"][max(0, before - self._terms.window) : before])[-1]
            vector[width - 1] += state["echoes"][before]
        return vector

    def _news(self, trained_on: Events, rated: Pairs, errors: Floats) -> Floats:
        """The trained vector already answers to a pair's earlier rating, so only the change is news."""
        earlier = latest_ratings(trained_on)
        _, now, then = np.intersect1d(rated.item, earlier.item, assume_unique=True, return_indices=True)
        news = errors.copy()
        news[now] = self.scale.standard(rated.value[now]) - self.scale.standard(earlier.value[then])
        return news

    def _implicit(self, history: Events) -> Floats:
        """|N(u)|^-½ Σ x_j over the touched items that training knew."""
        x = self.arrays["x"]
        if len(x):
            touched, items = self.arrays["touched"], np.unique(history.item[history.kind != Kind.IMPRESSION])
            rows = np.minimum(np.searchsorted(touched, items), len(touched) - 1)
            x = x[rows[touched[rows] == items]]
        total: Floats = x.sum(axis=0) / np.sqrt(max(1, len(x)))
        return total

    def _redescribed(self, user: User, row: int | None) -> Floats:
        """How far Σ y_a has moved since training. A newcomer without attributes gets the mean."""
        if not len(self.arrays["y"]):
            return np.zeros(1)
        if row is None and not user.attributes:
            return self.arrays["typically_described"]
        moved = (self._vocabulary.rows([Description.of_user(user.attributes)]) @ self.arrays["y"])[0]
        moved -= 0 if row is None else self.arrays["described"][row]
        return np.where(np.abs(moved) > _ROUNDING, moved, 0)

    def _sequence(self, rated: Pairs, times: Floats) -> dict[str, Array]:
        """The ratings in order, and the echo before each of them and after the last."""
        echoes = np.zeros(len(times) + 1, np.float32)
        if self._terms.residual:
            usual = self.arrays["usual"].take(rated.item, mode="clip") * (
                rated.item < len(self.arrays["usual"])
            )
            surprises = np.append(self.scale.standard(rated.value) - usual, 0)
            echoes = (
                smoothing.echoes(np.arange(len(echoes)), surprises, self._terms.smoothing)
                @ self.arrays["echoes"]
            )
        return {"times": times, "units": self.scale.unit(rated.value), "echoes": echoes}

    def _phi(self, units: Floats) -> Floats:
        """Φ before each of these ratings and after the last, with a one for the bias."""
        terms, phi = self._terms, np.ones((len(units) + 1, self.factors + 1), np.float32)
        lags = smoothing.lag_weights(np.arange(len(phi)), np.append(units, 0), terms.smoothing, terms.window)
        phi[:, :-1] = lags[:, :-1] @ self.arrays["lags"] + lags[:, -1:]
        return phi

    def _trained_times(self, row: int | None) -> dict[str, Array]:
        arrays = self.arrays
        days = slice(0) if row is None else slice(*arrays["day_starts"][row : row + 2])
        return {
            "drift": np.zeros(self.factors + 1, np.float32) if row is None else arrays["drift"][row],
            "span": np.zeros(3) if row is None else arrays["spans"][row],
            "days": arrays["days"][days],
            "day_biases": arrays["day_biases"][days],
        }

    def _time_terms(self, state: Arrays, items: Floats, times: Floats) -> Floats:
        """What time adds to the prediction of each of these ratings."""
        if not self._calendar:
            return np.zeros(len(times))
        width = self.factors + 1
        drift = self._calendar.deviation(times, state["span"]) * (items[:, :width] @ state["drift"])
        bins = items[np.arange(len(items)), width + 1 + self._calendar.bin(times)]
        total: Floats = drift + bins + (day_of(times)[:, None] == state["days"]) @ state["day_biases"]
        return total

    def _new_days(self, state: Arrays, times: Floats, errors: Floats) -> dict[str, Array]:
        """What the new ratings leave unexplained becomes their days' mood. A day may be listed twice."""
        days, day = np.unique(day_of(times), return_inverse=True)
        moods = np.bincount(day, errors) / (np.bincount(day) + self.arrays["day_pull"])
        return {
            "days": np.append(state["days"], days),
            "day_biases": np.append(state["day_biases"], moods.astype(np.float32)),
        }

    @cached_property
    def _terms(self) -> Terms:
        return self.terms(self.params)

    @cached_property
    def _calendar(self) -> Calendar | None:
        return Calendar(*self.arrays["calendar"].tolist()) if "calendar" in self.arrays else None

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(unnest("attributes", self.arrays))
