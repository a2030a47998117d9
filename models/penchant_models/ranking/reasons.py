"""Finds the items that a list's scores rest on, by scoring it again without each of them."""

from collections.abc import Callable

import numpy as np

from penchant_models.data import UNKNOWN, Floats, Keys, User
from penchant_models.feedback import likings
from penchant_models.model import Taste
from penchant_models.ranking.ranker import Ranker

Encode = Callable[[int], Taste | None]  # gives the taste without one item

_MOST_TRIED, _LATEST_TRIED = 12, 3
_MOST_NAMED = 3
_LEAST_SHARE = 0.25  # of the strongest reason's effect, for another to be named


def behind_user(ranker: Ranker, user: User, at: float, items: Keys) -> list[list[int]]:
    """For each of these placed items, the user's liked items that raise its score most."""
    liked = likings(user.history)

    def encode(without: int) -> Taste | None:
        # A trained vector would not notice that an old event is gone, so the history is folded in whole.
        history = user.history[user.history.item != without]
        stranger = user._replace(key=UNKNOWN, history=history, fresh=np.ones(len(history), bool))
        return ranker.model.encode_user(stranger, ranker.world)

    return behind(ranker, encode, liked.item[np.argsort(-liked.last)], at, items)


def behind(ranker: Ranker, encode: Encode, own: Keys, at: float, items: Keys) -> list[list[int]]:
    """For each of these placed items, those of `own` (newest first) that raise its score most."""
    model, world = ranker.model, ranker.world
    own = own[world.shelf.listed[own] & (world.shelf.published[own] <= at)]
    if not len(own) or not len(items):
        return [[] for _ in items]
    asked = np.append(items, world.items.sample())

    def lead(without: int) -> Floats | None:
        """Over usual items, as a change that moves every score moves no rank."""
        if (taste := encode(without)) is None:
            return None
        scores = model.score([model.prepare(taste, at, world)], at, [asked], world)[0]
        ahead: Floats = scores[: len(items)] - scores[len(items) :].mean()
        return ahead

    if (whole := lead(UNKNOWN)) is None:
        return [[] for _ in items]
    tried = _likeliest(ranker, own, items)
    # Where nothing is left without an item, every score rests on it.
    effects = np.array(
        [np.ones(len(items)) if (rest := lead(key)) is None else whole - rest for key in tried]
    )
    return [
        [
            tried[n]
            for n in np.argsort(-column, kind="stable")[:_MOST_NAMED].tolist()
            if column[n] > max(0, _LEAST_SHARE * column.max())
        ]
        for column in effects.T
    ]


def _likeliest(ranker: Ranker, own: Keys, items: Keys) -> list[int]:
    """The latest, then the one most like each item, then the second most like each, and so on."""
    near, far = (ranker.model.directions(keys, ranker.world) for keys in (own, items))
    by_likeness = np.argsort(-(near @ far.T), axis=0, kind="stable")[:_MOST_TRIED]
    return [*dict.fromkeys(np.append(own[:_LATEST_TRIED], own[by_likeness]).tolist())][:_MOST_TRIED]
