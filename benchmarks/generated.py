"""Made-up shops of any size, with skewed popularity and tastes that can be learned."""

from typing import NamedTuple

import numpy as np
import polars as pl

_TOPIC_ITEMS, _TOPICS_A_CATEGORY = 400, 25
_VISIT_CLICKS = 6
_START, _SECONDS = 1_750_000_000, 60 * 86_400


class Size(NamedTuple):
    users: int
    items: int
    events: int

    @property
    def topics(self):
        return max(10, self.items // _TOPIC_ITEMS)


SIZES = {
    "small": Size(10_000, 4_000, 1_000_000),
    "medium": Size(10_000, 100_000, 1_000_000),
    "large": Size(1_000_000, 1_000_000, 20_000_000),
}


def items(size):
    """An item's topic is its id modulo the number of topics, and shows in its title and category."""
    key = pl.int_range(size.items)
    topic = key % size.topics
    return pl.select(
        id=key,
        title=pl.format("topic{} word{} word{} word{}", topic, key % 997, key % 89, key * 31 % 40_009),
        category=pl.format("category{}", topic // _TOPICS_A_CATEGORY),
        price=key * 7_919 % 10_000,
    )


def events(size, seed=0):
    """Clicks in visits, oldest first. Users, topics and a topic's items are all unevenly popular.

    A visit keeps to one of the user's three topics, or one time in five to any. Within it, every other
    click is on a neighbour of the item before.
    """
    dice = np.random.default_rng(seed)
    opens = dice.random(size.events) < 1 / _VISIT_CLICKS
    opens[0] = True
    visit, visits = np.cumsum(opens) - 1, int(opens.sum())
    activity = dice.lognormal(0, 1, size.users)
    user = dice.choice(size.users, visits, p=activity / activity.sum())
    user[: size.users] = np.arange(size.users)[:visits]

    def skewed(count, shape, power):
        return (dice.random(shape) ** power * count).astype(np.int32)

    own = skewed(size.topics, (size.users, 3), 2)[user, skewed(3, visits, 1.5)]
    topic = np.where(dice.random(visits) < 0.8, own, skewed(size.topics, visits, 2))[visit]
    rows, depth = np.arange(size.events), size.items // size.topics
    jump = np.maximum.accumulate(np.where(opens | (dice.random(size.events) < 0.5), rows, 0))
    steps = np.cumsum(dice.integers(1, 4, size.events))
    rank = (skewed(depth, size.events, 3)[jump] + steps - steps[jump]) % depth
    time = _START + dice.integers(_SECONDS, size=visits)[visit] + 30 * (rows - np.flatnonzero(opens)[visit])
    return pl.DataFrame({"user": user[visit], "item": rank * size.topics + topic, "time": time}).sort("time")
