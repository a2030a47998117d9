"""Generates the demo's shop: products in six departments, and shoppers who each favour one or two."""

import random
from datetime import timedelta

from penchant.records.data import Event, Item, User
from penchant.scalars import now
from penchant.store import events, items, users
from penchant.store.database import Database
from penchant.store.events import NewEvent

EXAMPLE_ITEM = "ultralight-tent"
_SHOPPERS = 1_500
_DAYS = 60
_DEPARTMENTS = {
    "kitchen": ("steel, copper, enamel, compact", "kettle, pan, pot, whisk, colander, grater, teapot, ladle"),
    "garden": (
        "folding, heavy-duty, wooden, long",
        "spade, rake, trowel, planter, trellis, hoe, bench, ladder",
    ),
    "camping": (
        "ultralight, winter, family, waterproof",
        "tent, stove, backpack, lantern, hammock, tarp, mat, boots",
    ),
    "music": (
        "acoustic, electric, vintage, travel",
        "guitar, ukulele, violin, bass, mandolin, banjo, cello, harp",
    ),
    "office": (
        "ergonomic, adjustable, black, slim",
        "chair, desk, lamp, keyboard, mouse, footrest, shelf, stand",
    ),
    "games": (
        "classic, magnetic, giant, pocket",
        "chess, checkers, dominoes, backgammon, puzzle, darts, go, ludo",
    ),
}
_TYPES = {"view": 10, "click": 6, "cart": 2, "purchase": 1, "rating": 3}


def fill(db: Database) -> None:
    dice = random.Random(0)
    shelves = {name: _products(name, dice) for name in _DEPARTMENTS}
    shoppers, log = [], []
    for number in range(1, _SHOPPERS + 1):
        first, second = dice.sample(list(shelves), 2)
        shoppers.append(User(id=f"shopper-{number}", attributes={"interest": first}))
        for department in dice.choices(
            [first, second, dice.choice(list(shelves))], [7, 2, 1], k=dice.randint(4, 24)
        ):
            shelf, kind = shelves[department], dice.choices(list(_TYPES), list(_TYPES.values()))[0]
            stars = dice.randint(4, 5) if department == first else dice.randint(1, 4)
            event = Event(
                user=shoppers[-1].id,
                item=shelf[int(len(shelf) * dice.random() ** 2)].id,
                type=kind,
                value=stars if kind == "rating" else None,
                time=now() - timedelta(days=_DAYS * dice.random()),
            )
            log.append(NewEvent.of(event))
    items.put(db, [product for shelf in shelves.values() for product in shelf])
    users.put(db, shoppers)
    events.append(db, sorted(log, key=lambda event: event.time or 0))


def _products(department: str, dice: random.Random) -> list[Item]:
    styles, things = (words.split(", ") for words in _DEPARTMENTS[department])
    products = [
        Item(
            id=f"{style}-{thing}",
            title=f"{style} {thing}".capitalize(),
            category=department,
            tags=[style],
            attributes={"price": dice.randint(5, 200)},
        )
        for style in styles
        for thing in things
    ]
    dice.shuffle(products)
    return products
