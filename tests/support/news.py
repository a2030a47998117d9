"""Generated reading with a known answer, in any language: each reader follows one of two topics."""

import random
from dataclasses import replace

import numpy as np

from penchant_models.data import UNKNOWN, Item, Snapshot, User
from tests.support.arrays import events_of

WORDS = {
    "English": (["goal", "match", "coach", "league"], ["soup", "bread", "recipe", "oven"]),
    # These differ only in their diacritics.
    "Vietnamese": (["bóng", "đá", "bàn", "thắng"], ["bông", "da", "bán", "tháng"]),
    "Chinese": (["足球", "比赛", "教练", "进球"], ["面包", "厨房", "米饭", "烤箱"]),
}
ARTICLES, READERS = 60, 80


def title(language, topic, dice):
    return ("" if language == "Chinese" else " ").join(dice.sample(WORDS[language][topic], 3))


def reading(language="English"):
    """Even readers click even articles, which are on the first topic, and odd ones odd."""
    dice = random.Random(1)
    items = [Item(key, title(language, key % 2, dice)) for key in range(ARTICLES)]
    rows = [(user, item) for user in range(READERS) for item in dice.sample(range(user % 2, ARTICLES, 2), 8)]
    dice.shuffle(rows)
    return Snapshot(events_of(rows), [{}] * READERS, items)


def shown(lists):
    """Events from (user, the items shown, those clicked). Each list has an id."""
    rows = [
        (n, (user, item, kind))
        for n, (user, items, clicked) in enumerate(lists)
        for kind, keys in (("impression", items), ("click", clicked))
        for item in keys
    ]
    ids = np.array([2 * n + 1 for n, _ in rows], np.uint32)
    return replace(events_of([row for _, row in rows]), shown_in=ids)


def reader(*clicked, key=UNKNOWN):
    return User(key, events_of([(0, item) for item in clicked]), np.ones(len(clicked), bool), {})
