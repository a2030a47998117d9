"""What every model of ratings shares: the scale, and vectors that end in biases."""

from typing import NamedTuple, Self

import numpy as np

from penchant_models.data import Array, Events, Floats, Keys, Kind, dense, in_order
from penchant_models.factorization.base import FactorModel
from penchant_models.feedback import Pairs, latest_ratings, usual_range
from penchant_models.model import Params, Taste, Traits
from penchant_models.run import TrainingError
from penchant_models.world import World

_BIAS_ROUNDS = 8


class Scale(NamedTuple):
    """Models work on standardised ratings, so that their parameters suit any scale."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, ratings: Floats) -> Self:
        """A stray rating far off the usual range does not count."""
        low, high = usual_range(ratings)
        reach = high - low or np.inf
        kept = ratings[(ratings >= low - reach) & (ratings <= high + reach)].astype(np.float64)
        return cls(kept.mean(), kept.std() or 1.0, kept.min(), kept.max())

    def standard(self, ratings: Floats) -> Floats:
        reach = 2 * (self.high - self.low or self.spread)
        held = np.clip(ratings.astype(np.float64), self.low - reach, self.high + reach)
        return ((held - self.mean) / self.spread).astype(np.float32)

    def rating(self, standard: Floats) -> Floats:
        ratings: Floats = np.clip(self.mean + self.spread * standard, self.low, self.high)
        return ratings

    def unit(self, ratings: Floats) -> Floats:
        """From 0 to 1."""
        return np.clip((ratings - self.low) / (self.high - self.low or 1), 0, 1).astype(np.float32)


def ratings_in(events: Events, *, every: bool) -> Pairs:
    """By user. Every rating in order of time, or else each pair's latest."""
    if not every:
        return latest_ratings(events)
    rows = np.flatnonzero(events.kind == Kind.RATING)
    rows = rows[in_order(events.user[rows])]
    return Pairs(events.user[rows], events.item[rows], events.value[rows], rows)


def placed_ratings(history: Events, world: World, *, every: bool = False) -> Pairs:
    """A user's ratings of the items that have a vector."""
    rated = ratings_in(history, every=every)
    return rated.where(world.items.placed(rated.item))


class Rated(NamedTuple):
    """The ratings of a log, by user. `user` and `item` index `users` and `items`, which hold keys."""

    pairs: Pairs
    users: Keys
    user: Keys
    items: Keys
    item: Keys
    target: Floats
    scale: Scale

    @classmethod
    def of(cls, events: Events, *, every: bool = False) -> Self:
        pairs = ratings_in(events, every=every)
        if not len(pairs.user):
            raise TrainingError('This model needs ratings. Send events of type "rating", or train als.')
        scale = Scale.of(pairs.value)
        return cls(pairs, *dense(pairs.user), *dense(pairs.item), scale.standard(pairs.value), scale)

    def biases(self, damping: float) -> tuple[Floats, Floats]:
        """Users' and items' offsets, each held back as if by `damping` more ratings at the mean."""
        of_users, of_items = np.zeros(len(self.users)), np.zeros(len(self.items))
        for _ in range(_BIAS_ROUNDS):
            of_items = means(self.item, self.target - of_users[self.user], damping)
            of_users = means(self.user, self.target - of_items[self.item], damping)
        return of_users, of_items


def means(groups: Keys, values: Floats, damping: float) -> Array:
    return np.bincount(groups, values) / (np.bincount(groups) + damping)


def user_vectors(factors: Floats, biases: Floats, width: int = 0) -> Floats:
    """Factors, the bias, a one that meets the item's bias, and zeros up to `width`."""
    vectors = np.zeros((len(biases), max(width, factors.shape[1] + 2)), np.float32)
    vectors[:, : factors.shape[1] + 2] = np.column_stack([factors, biases, np.ones(len(biases))])
    return vectors


def item_vectors(factors: Floats, *biases: Floats) -> Floats:
    return np.column_stack([factors, np.ones(len(factors)), *biases]).astype(np.float32)


class RatingModel[P: Params](FactorModel[P]):
    """Its score is the predicted rating, standardised and not yet held to the scale."""

    traits = Traits(needs_ratings=True)
    bias_columns = 2

    @property
    def scale(self) -> Scale:
        return Scale(*self.arrays["scale"].tolist())

    @property
    def factors(self) -> int:
        width: int = self.arrays["item.vector"].shape[1]
        return width - self.bias_columns

    def stranger(self) -> Floats:
        """The factors and the bias of a user of whom nothing is known."""
        return np.zeros(self.factors + 1)

    def unknown_item(self) -> Floats:
        """The vector of an item of which nothing is known."""
        return np.eye(1, self.factors + self.bias_columns, self.factors).ravel()

    def served(self, own: Floats) -> Floats:
        """A user's factors and bias, laid out to meet the items' vectors."""
        vector: Floats = user_vectors(own[None, :-1], own[-1:], self.factors + self.bias_columns)[0]
        return vector

    def rate(self, taste: Taste | None, at: float, items: Keys, world: World) -> Floats:
        standard = np.zeros(len(items))  # the mean rating, where neither user nor item is known
        if taste is None:
            taste = Taste("baseline", {"vector": self.served(self.stranger())})
        else:
            standard += self.vector_at(taste, at) @ self.unknown_item()
        placed = world.items.placed(items)
        standard[placed] = self.score([taste], at, [items[placed]], world)[0]
        return self.scale.rating(standard)
