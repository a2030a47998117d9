"""Changes a list's order on request: boosts, diversity, pins and exploration.

All of them work on ranks, so they mean the same for every model, whatever the scale or sign of its scores.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant_models.data import NO_KEYS, Floats, Keys, distinct
from penchant_models.index.scope import LARGE
from penchant_models.index.top import best
from penchant_models.ranking.ranker import Entry, Query, Ranker

_LEADERS = 500  # that diversity chooses among, beside as many from further down
_SEARCHED = 20_000  # ranks, for the best items of each category
_SAMPLED, _GOLDEN = 1_500, (5**0.5 - 1) / 2
_TIE_BREAK = 1.0001  # of two items that come to one rank, the one with the greater factor leads


class Shape(NamedTuple):
    factors: Floats | None = None  # one an item, by which its rank is divided
    pins: Keys = NO_KEYS
    diversity: float = 0
    explore: float = 0


def arranged(ranker: Ranker, query: Query, shape: Shape, order: Keys) -> Keys:
    """The ranker's `order`, or enough of its start, as a list has it before exploration."""
    if shape.factors is not None:
        merits = shape.factors[order] ** _TIE_BREAK / np.arange(1, len(order) + 1, dtype=np.float32)
        order, _ = best(order, merits, len(order))
    if shape.diversity and len(order):
        order = _led_by(_spread(ranker, order, query.k, shape.diversity), order)
    return _led_by(shape.pins[ranker.eligible(query)[shape.pins]], order) if len(shape.pins) else order


def whole_order(ranker: Ranker, query: Query, shape: Shape, depth: int) -> Keys:
    """Every eligible item, arranged to this depth and led by those of the list before exploration."""
    order = arranged(ranker, query._replace(k=depth), shape, ranker.order(query))
    if not (shape.diversity and _is_sampled(ranker, shape)):
        return order
    return _led_by(arranged(ranker, query, shape, _enough(ranker, query, shape, 0))[: query.k], order)


def shaped(ranker: Ranker, query: Query, shape: Shape, dice: np.random.Generator) -> list[Entry]:
    order = arranged(
        ranker, query, shape, _enough(ranker, query, shape, dice.random() if shape.explore else 0)
    )
    items = order[: query.k].copy()
    pinned = np.isin(items, shape.pins)
    # The random start gives even a short list its share on average.
    turns = np.floor(dice.random() + shape.explore * np.arange(len(items) + 1))
    given = (np.diff(turns) > 0) & ~pinned
    if count := int(given.sum()):
        items[~given], rest = order[: len(items) - count], order[len(items) - count :]
        # A race in which an item's chance falls with the square of its showings, and gently with its rank.
        handicaps = np.square(1 + ranker.world.trend.seen(rest)) * np.sqrt(np.arange(len(rest)) + len(items))
        items[given] = best(rest, -(dice.exponential(size=len(rest)) * handicaps).astype(np.float32), count)[
            0
        ]
    entries = ranker.entries(query.taste, query.at, items)
    for n in np.flatnonzero(pinned | given).tolist():
        entries[n] = entries[n]._replace(source="pinned" if pinned[n] else "explore")
    return entries


def _is_sampled(ranker: Ranker, shape: Shape) -> bool:
    return shape.factors is None and len(ranker.world.shelf) >= LARGE


def _enough(ranker: Ranker, query: Query, shape: Shape, phase: float) -> Keys:
    """Pins and mild lifts need only a short list, which is quicker than ranking everything.

    For diversity and exploration, a large catalogue is stood for by its trending and its newest items and
    an even sample, which `phase` shifts.
    """
    if (shape.diversity or shape.explore) and _is_sampled(ranker, shape):
        world, eligible = ranker.world, ranker.eligible(query).nonzero()[0]
        # Steps that are no whole number keep clear of any period in the order of the keys.
        spread = ((np.arange(_SAMPLED) * _GOLDEN + phase) % 1 * len(eligible)).astype(int)
        sample = eligible if len(eligible) <= 2 * _SAMPLED else eligible[spread]
        return ranker.order(
            query, distinct(np.concatenate([world.trend.leaders()[0], world.shelf.newest(query.at), sample]))
        )
    least, most = (
        (1, 1) if shape.factors is None else (shape.factors.min(initial=1), shape.factors.max(initial=1))
    )
    if shape.diversity or shape.explore or (depth := math.ceil(query.k * most / least * 1.01)) > _LEADERS:
        return ranker.order(query)
    return np.array([entry.item for entry in ranker.top([query._replace(k=depth)])[0]], np.int32)


def _led_by(leaders: Keys, order: Keys) -> Keys:
    return np.append(leaders, order[np.isin(order, leaders, invert=True, kind="table")])


def _spread(ranker: Ranker, order: Keys, k: int, diversity: float) -> Keys:
    """Picks one by one. An item's rank is multiplied by a power of how much like those picked it is."""
    categories = ranker.world.shelf.categories[order[:_SEARCHED]]
    grouped = np.argsort(categories, kind="stable")
    nth = np.arange(len(grouped)) - np.searchsorted(categories[grouped], categories[grouped])
    in_turn = np.sort(nth << 32 | grouped) & 0xFFFFFFFF  # each category's best, then each one's second best
    further = np.sort(in_turn[in_turn >= _LEADERS][:_LEADERS])
    ranks = np.append(np.arange(min(_LEADERS, len(order))), further)
    categories, directions = categories[ranks], ranker.model.directions(order[ranks], ranker.world)
    costs, crowding, picks = np.log1p(ranks), np.zeros(len(ranks)), []
    power = 2 * diversity / (1.1 - diversity)
    for _ in range(min(k, len(ranks))):
        picks.append(pick := int((costs + power * np.log1p(crowding / 2)).argmin()))
        costs[pick] = np.inf
        crowding += np.square(np.maximum(directions @ directions[pick], 0))
        if categories[pick]:
            crowding += categories == categories[pick]
    return order[ranks[picks]]
