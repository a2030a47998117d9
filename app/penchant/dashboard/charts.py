"""Lays charts out on a square of 100 by 100, which the templates draw as SVG."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_MOST_SERIES = 6


class Bar(NamedTuple):
    label: str
    amounts: Sequence[int]  # one for each series
    tops: Sequence[float]  # the foot, then the top of each series


class Stacks(NamedTuple):
    series: list[tuple[str, int]]  # each with its total
    bars: list[Bar]
    top: int


class Curve(NamedTuple):
    points: str
    low: float
    high: float
    best: int
    epochs: int


def stacks(columns: Mapping[str, Counter[str]], order: Sequence[str] = ()) -> Stacks:
    """The series come in `order`, then by size. The smallest are put together if there are many."""
    totals = sum(columns.values(), Counter())
    names = [*order, *(name for name, _ in totals.most_common() if name not in order)]
    groups = {name: [name] for name in names[: _MOST_SERIES - (len(names) > _MOST_SERIES)]}
    if rest := names[len(groups) :]:
        groups["all others"] = rest
    top = _round_up(max((column.total() for column in columns.values()), default=0))
    bars = []
    for label, column in columns.items():
        amounts = [sum(column[name] for name in group) for group in groups.values()]
        bars.append(
            Bar(label, amounts, [100 - 100 * sum(amounts[:n]) / top for n in range(len(amounts) + 1)])
        )
    return Stacks([(name, sum(map(totals.__getitem__, group))) for name, group in groups.items()], bars, top)


def curve(errors: Sequence[float]) -> Curve:
    """Of two or more epochs."""
    low, high = min(errors), max(errors)
    points = (
        f"{100 * n / (len(errors) - 1):.2f},{100 * (high - error) / (high - low or 1):.2f}"
        for n, error in enumerate(errors)
    )
    return Curve(" ".join(points), low, high, errors.index(low) + 1, len(errors))


def _round_up(value: int) -> int:
    """To a round number whose half is whole."""
    unit: int = 10 ** int(math.log10(max(value, 1)))
    return next(top for top in (2 * unit, 4 * unit, 6 * unit, 8 * unit, 10 * unit) if top >= value)
