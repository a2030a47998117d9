"""Generated visits with several things to learn at once."""

import random

from penchant_models.data import Item, Snapshot
from tests.support.arrays import events_of

SHELVES, WIDTH, START, DAY = 6, 50, 1_700_000_000, 86_400


def visits(users=500, days=8, *, repeats=False, seed=0):
    """Each user keeps to the shelf `user % SHELVES`, and within a visit mostly goes on to the next item.

    With `repeats`, each visit opens with the user's own favourite.
    """
    dice, rows = random.Random(seed), []
    for user in range(users):
        first, had = user % SHELVES * WIDTH, set()
        favourite = dice.randrange(WIDTH)
        for day in dice.sample(range(days * 3), days // 2):
            place, time = (
                favourite if repeats else dice.randrange(WIDTH),
                START + day * DAY + dice.randrange(DAY // 2),
            )
            for step in range(4):
                if repeats or place not in had:
                    rows.append((user, first + place, "click", None, time + 60 * step))
                had.add(place)
                place = (
                    (place + 1) % WIDTH
                    if dice.random() < 0.6 and (step or not repeats)
                    else dice.randrange(WIDTH)
                )
    rows.sort(key=lambda row: row[-1])
    return Snapshot(events_of(rows), [{}] * users, [Item(key) for key in range(SHELVES * WIDTH)])
