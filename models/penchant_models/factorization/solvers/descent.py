"""Stochastic gradient descent and alternating least squares on the CPU."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from penchant_models.data import Floats, in_order
from penchant_models.factorization.solvers import kernels, penalties
from penchant_models.factorization.solvers.penalties import Pulls
from penchant_models.factorization.solvers.problem import Problem, Unknowns
from penchant_models.factorization.solvers.sides import NO_COLUMN, NO_TABLE, Side
from penchant_models.factorization.solvers.start import Start

_ROWS_A_LANE, _MOST_LANES = 300_000, 16
_SHARED_PACE = 0.05  # every rating moves the lag vectors and the echoes, so they need smaller steps


class Descent:
    """Steps through the ratings in a random order, on all cores (Gemulla et al., 2011).

    Lanes that run together share no user and no item, so a seed gives the same model on any machine.
    """

    def __init__(self, problem: Problem, start: Start, pulls: Pulls, rate: float, pool: Executor) -> None:
        unknowns, order, self.held = start
        self._unknowns, self._pulls, self._pool = unknowns, pulls, pool
        self._rates = np.array([rate, rate * problem.terms.biases, rate * _SHARED_PACE], np.float32)
        self._lanes = lanes = min(_MOST_LANES, 2 ** (len(order) // _ROWS_A_LANE).bit_length())
        block = (problem.rows.user % lanes * lanes + problem.rows.item % lanes).astype(np.uint16)[order] * 2
        block[len(order) - self.held :] += 1
        self._rows = problem.rows.take(order[in_order(block)])
        # Block b learns from the rows from bound 2b to the next, and holds back those up to the one after.
        self._bounds = np.append(0, np.cumsum(np.bincount(block, minlength=2 * lanes**2))).tolist()
        self._sides = Side.both(problem, self._rows, unknowns)
        self._state = [*unknowns, *(side.centres for side in self._sides)]

    def epoch(self, pace: float, *, everything: bool) -> None:
        unknowns, lanes, rates = self._unknowns, self._lanes, self._rates * np.float32(pace)

        def run_lane(shift: int, lane: int) -> Unknowns:
            own = unknowns._replace(lags=unknowns.lags.copy(), echoes=unknowns.echoes.copy())
            bound = 2 * (lane * lanes + (lane + shift) % lanes)
            self._descend(self._bounds[bound], self._bounds[bound + 1 + everything], own, rates)
            return own

        for shift in range(lanes):
            ends = list(self._pool.map(partial(run_lane, shift), range(lanes)))
            unknowns.lags[:] = np.mean([end.lags for end in ends], axis=0)
            unknowns.echoes[:] = np.mean([end.echoes for end in ends], axis=0)
        self._fit_sums()

    def error(self) -> float:
        """On all rows if none is held."""
        bounds = self._bounds
        spans = zip(bounds[1::2], bounds[2::2], strict=True) if self.held else [(0, bounds[-1])]
        squares = sum(self._descend(start, stop, self._unknowns, 0 * self._rates) for start, stop in spans)
        return float(np.sqrt(squares / (self.held or bounds[-1])))

    def checkpoint(self) -> Callable[[], object]:
        saved = [array.copy() for array in self._state]
        return lambda: list(map(np.copyto, self._state, saved))

    def _descend(self, start: int, stop: int, unknowns: Unknowns, rates: Floats) -> float:
        centres = (self._sides[0].centres, self._sides[1].centres)
        return kernels.descend(self._rows, start, stop, unknowns, centres, self._pulls, rates)

    def _fit_sums(self) -> None:
        def fit(side: Side, pulls: Floats) -> None:
            each = np.outer(penalties.on_sums(side.features), np.ones(side.vectors.shape[1], np.float32))
            side.fit_sums((pulls * side.counts).astype(np.float32), each)

        list(self._pool.map(fit, self._sides, self._pulls[:2]))


class LeastSquares(Descent):
    """Solves all users exactly, then all items. It has no terms of time or sequence, and ignores the pace."""

    def __init__(self, problem: Problem, start: Start, pulls: Pulls, rate: float, pool: Executor) -> None:
        super().__init__(problem, start, pulls, rate, pool)
        rows = self._rows
        self._errors = rows.target.copy()
        self._state.append(self._errors)
        start.unknowns.user[:] = start.unknowns.item[:, -1] = 0
        is_held = np.repeat(np.arange(len(self._bounds) - 1) % 2 == 1, np.diff(self._bounds))
        # Held rows keep a trace of weight, so that the kernel goes on tracking their errors.
        self._weights = np.where(is_held, np.float32(1e-8), rows.weight)
        self._shares = penalties.column_shares(problem.terms.factors, biases=problem.terms.biases)

    def epoch(self, pace: float, *, everything: bool) -> None:
        weights = self._rows.weight if everything else self._weights
        for side, other, pulls in zip(self._sides, self._sides[::-1], self._pulls[:2], strict=True):
            inputs = (other.vectors, NO_TABLE, NO_COLUMN, NO_COLUMN)
            prior = (side.centres, (pulls * side.counts).astype(np.float32), self._shares)
            side.solve(self._pool, inputs, self._errors, weights, side.vectors, prior)
        self._fit_sums()
