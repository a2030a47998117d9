"""Gibbs sampling of the formula, with every penalty drawn from its own posterior."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from penchant_models.data import Array, Floats, Keys
from penchant_models.factorization.solvers.problem import CONSTANT, Problem, Unknowns
from penchant_models.factorization.solvers.sides import NO_COLUMN, NO_TABLE, Side, all_cores
from penchant_models.run import Run

_BURN_IN = 0.15
_STRETCHES = 8  # within one, the factors barely turn, so their means can stand for its draws
_MOST_FACTORS = 96
_USER_NOISE, _ITEM_NOISE = 10.0, 40.0  # prior shapes: how alike users', and items', noise is taken to be
_LEAST_NOISE, _MOST_ROUNDING = 0.01, 0.5  # bounds on the variance that rounding to the scale's steps adds
_PRIOR_SHAPE, _PRIOR_RATE = 1.0, 0.02


class Posterior(NamedTuple):
    unknowns: Unknowns
    pull: Floats  # on each column of a user's vector, against a rating of weight one
    day_pull: float


class _Chain:
    def __init__(self, problem: Problem, seed: int, pool: Executor) -> None:
        self._rows, self._pool, self._dice = problem.rows, pool, np.random.default_rng(seed)
        self.unknowns = problem.start(seed)
        self.unknowns.user[:] = 0
        self._errors = problem.rows.target.copy()
        self.sides = Side.both(problem, problem.rows, self.unknowns)
        width = problem.terms.factors + 1
        self.precisions = [np.full(width, 10, np.float32) for _ in self.sides]
        self._sum_precisions = [np.full((CONSTANT + 1, width), 100, np.float32) for _ in self.sides]
        self._drift_precision = np.full(width, 100, np.float32)
        self.cell_precisions = {"bins": 50.0, "days": 10.0}
        self._user_trust, self._item_trust = (np.ones(len(side.vectors)) for side in self.sides)
        self.noise_precision = 1.5
        step = np.diff(np.unique(problem.rows.target)).min(initial=np.inf)
        self._rounding = np.clip(step**2 / 12, _LEAST_NOISE, _MOST_ROUNDING)

    def sweep(self, *, settled: bool) -> None:
        """Until it has settled the penalties stay put, or they would crush emerging factors."""
        rows, unknowns, (users, items) = self._rows, self.unknowns, self.sides
        trust = (self.noise_precision * self._user_trust).astype(np.float32)
        weights = trust[rows.user] * self._item_trust.astype(np.float32)[rows.item]

        def draw(
            side: Side, inputs: tuple[Floats, ...], vectors: Floats, centres: Floats, precision: Floats
        ) -> None:
            partners, drifts, deviations, scales = inputs
            prior = (centres, np.ones(len(vectors), np.float32), precision)
            noise = self._normal(vectors)
            side.solve(
                self._pool,
                (partners, drifts, deviations, scales),
                self._errors,
                weights,
                vectors,
                prior,
                noise,
            )

        draw(
            users,
            (items.vectors, NO_TABLE, NO_COLUMN, NO_COLUMN),
            users.vectors,
            users.centres,
            self.precisions[0],
        )
        item_inputs = (users.vectors, unknowns.drift, rows.deviation, NO_COLUMN)
        draw(items, item_inputs, items.vectors, items.centres, self.precisions[1])
        if len(unknowns.drift):
            inputs = (items.vectors, NO_TABLE, NO_COLUMN, rows.deviation)
            draw(users, inputs, unknowns.drift, np.zeros_like(unknowns.drift), self._drift_precision)
            self._drift_precision = self._precision(unknowns.drift)
            self._draw_cells("bins", unknowns.bins, rows.bin, weights)
            self._draw_cells("days", unknowns.days, rows.day, weights)
        list(self._pool.map(self._draw_sums, range(2), [self._normal(side.sums) for side in self.sides]))
        if settled:
            self._draw_penalties()

    def _draw_sums(self, n: int, noise: Floats) -> None:
        side, precision = self.sides[n], self.precisions[n]
        penalties = self._sum_precisions[n][side.features.block] / precision
        side.fit_sums(np.ones(len(side.vectors), np.float32), penalties, noise / np.sqrt(precision))

    def _draw_cells(self, name: str, table: Floats, cell: Keys, weights: Floats) -> None:
        firmness = np.bincount(cell, weights, len(table))
        used, total = firmness > 0, firmness + self.cell_precisions[name]
        mean = (np.bincount(cell, weights * self._errors, len(table)) + firmness * table) / total
        drawn = (used * (mean + self._normal(table) / np.sqrt(total))).astype(np.float32)
        self._errors -= (drawn - table)[cell]
        table[:] = drawn
        self.cell_precisions[name] = float(self._precision(drawn[used, None])[0])

    def _draw_penalties(self) -> None:
        for n, side in enumerate(self.sides):
            self.precisions[n] = self._precision(side.vectors - side.centres)
            for block in range(CONSTANT):
                self._sum_precisions[n][block] = self._precision(side.sums[side.features.block == block])
        (users, items), rows, squares = self.sides, self._rows, np.square(self._errors, dtype=np.float64)
        # Right and wrong answers can be fitted exactly, and the chain would take them to have no noise.
        squares += max(0, self._rounding - squares.mean())
        of_items = np.bincount(rows.item, squares * self._user_trust[rows.user])
        self._item_trust = self._gamma(
            _ITEM_NOISE, _ITEM_NOISE, items.counts, self.noise_precision * of_items
        )
        of_users = np.bincount(rows.user, squares * self._item_trust[rows.item])
        self._user_trust = self._gamma(
            _USER_NOISE, _USER_NOISE, users.counts, self.noise_precision * of_users
        )
        self.noise_precision = float(self._gamma(1, 1, len(squares), of_users @ self._user_trust))

    def _gamma(self, shape: float, rate: float, count: Array | int, squares: Array | float) -> Array:
        """A precision's posterior, given this many values with this sum of squares."""
        return np.asarray(self._dice.gamma(shape + count / 2, 1 / (rate + squares / 2)))

    def _precision(self, values: Floats) -> Floats:
        squares = np.square(values).sum(axis=0, dtype=np.float64)
        return self._gamma(_PRIOR_SHAPE, _PRIOR_RATE, len(values), squares).astype(np.float32)

    def _normal(self, like: Floats) -> Floats:
        return self._dice.standard_normal(like.shape, np.float32)


def sample(problem: Problem, sweeps: int, seed: int, run: Run) -> Posterior:
    """The posterior mean of the predictions, as one set of unknowns with at most 96 factors."""
    burn_in = int(sweeps * _BURN_IN)
    stretches = np.array_split(np.arange(burn_in, sweeps), min(_STRETCHES, sweeps - burn_in))
    means = [Unknowns(*map(np.zeros_like, problem.start(seed))) for _ in stretches]
    stretch_of = {sweep: n for n, stretch in enumerate(stretches) for sweep in stretch.tolist()}
    with all_cores() as pool:
        chain = _Chain(problem, seed, pool)
        for sweep in range(sweeps):
            chain.sweep(settled=sweep >= burn_in // 4)
            if (n := stretch_of.get(sweep)) is not None:
                for mean, drawn in zip(means[n], chain.unknowns, strict=True):
                    mean += drawn / len(stretches[n])
            run.report((sweep + 1) / sweeps)
    return _merged(means, chain)


def _merged(means: list[Unknowns], chain: _Chain) -> Posterior:
    """Side by side the stretches' factors give the mean prediction; its leading directions are kept."""

    def wide(name: str) -> Floats:
        return np.hstack([getattr(mean, name)[:, :-1] for mean in means]).astype(np.float64)

    def root(vectors: Floats) -> Floats:
        strengths, directions = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        scaled: Floats = directions * np.sqrt(np.maximum(strengths, 0))
        return scaled

    of_users, of_items = root(wide("user")), root(wide("item"))
    left, strengths, right = np.linalg.svd(of_users.T @ of_items)
    kept = min(_MOST_FACTORS, int((strengths > 1e-4 * strengths[0]).sum()))
    evenly = 1 / np.sqrt(strengths[:kept] * len(means))
    for_users, for_items = of_items @ right[:kept].T * evenly, of_users @ left[:, :kept] * evenly

    def turned(name: str, basis: Floats) -> Floats:
        bias = np.mean([getattr(mean, name)[:, -1] for mean in means], axis=0)
        return np.column_stack([wide(name) @ basis, bias]).astype(np.float32)

    unknowns = chain.unknowns._replace(
        **{name: turned(name, for_users) for name in ("user", "drift", "user_sums")},
        **{name: turned(name, for_items) for name in ("item", "item_sums")},
        **{name: np.mean([getattr(mean, name) for mean in means], axis=0) for name in ("bins", "days")},
    )
    # A user's prior variance, seen in the new directions, as if every stretch had the last one's.
    precision = chain.precisions[0]
    alike = for_users.reshape(len(means), -1, kept).sum(axis=0)
    variance = np.append((1 / precision[:-1]) @ np.square(alike), 1 / precision[-1]) + 1e-6
    noise = 1 / chain.noise_precision
    return Posterior(unknowns, noise / variance, noise * chain.cell_precisions["days"])
