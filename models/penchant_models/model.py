"""The contract that every model keeps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from penchant_models.data import Arrays, Floats, Item, Keys, Snapshot, User, unnest
from penchant_models.index.scope import Scope, scan_in_turns
from penchant_models.run import Run
from penchant_models.trend import DEFAULT_EVIDENCE
from penchant_models.world import Basis, ItemTable, World

Source = Literal["personal", "attributes", "similar", "trending", "newest", "explore", "pinned", "baseline"]
WINDOW = 1_000  # the most recent events of a user that a model is given when serving
PASSED_WINDOW = 200  # likewise of their impressions


@dataclass(frozen=True)
class Tuned:
    """In a parameter's annotation: the range that tuning searches, on a logarithmic scale if above 0."""

    low: float
    high: float


class Params(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A model's parameters. The API, the command line and the docs all read the subclasses."""

    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the random numbers of training.")


@dataclass(frozen=True)
class Traits:
    personal: bool = True  # whether different users get items in different orders
    needs_training: bool = True
    needs_ratings: bool = False
    timed: bool = False  # whether `at` moves its predictions
    resumes: bool = False  # whether training can start from an earlier version
    together: bool = False  # whether it knows which items are had together
    rough_scan: int = 0  # if `scan` only approximates `score`: how many of its best items are retrieved


class Taste(NamedTuple):
    """What a list is drawn up for: a user's state, or the items to resemble."""

    source: Source
    arrays: Arrays


class Model[P: Params](ABC):
    """A recommender. Its parameters and `arrays` are all that is saved of it.

    Arrays named `item.*` have one row an item. They are read through `World.items`, which also holds
    the rows of items added since training. `scan` and `score` are asked only about tastes that the
    model made, and their answers count only for items whose basis is not `NOTHING`. The tastes of one
    call to `scan`, `retrieve` or `score` are all for `similar`, or none is.
    """

    traits: ClassVar[Traits] = Traits()
    params_type: ClassVar[type[Params]]

    def __init__(self, params: P, arrays: Arrays) -> None:
        self.params, self.arrays = params, arrays

    @classmethod
    @abstractmethod
    def fit(cls, data: Snapshot, params: P, run: Run) -> Self: ...

    @property
    def predicts_ratings(self) -> bool:
        return self.traits.needs_ratings

    @property
    def findings(self) -> dict[str, float]:
        """What training itself measured on events that it held back."""
        return {name: float(value) for name, value in unnest("found", self.arrays).items()}

    def item_table(self) -> ItemTable:
        return ItemTable(unnest("item", self.arrays))

    def encode_items(self, items: Sequence[Item]) -> Arrays:
        """Rows for items added or changed since training. Each depends on its own item alone."""
        return {"basis": np.full(len(items), Basis.NOTHING, np.int8)}

    @abstractmethod
    def encode_user(self, user: User, world: World) -> Taste | None:
        """The state that is cached for a user; None if the model has nothing to go on."""

    @abstractmethod
    def encode_similar(self, items: Keys, world: World) -> Taste | None:
        """A taste for items like these; None if the model knows none of them."""

    def encode_together(self, items: Keys, world: World) -> Taste | None:
        """A taste for what is had with these items, if its traits say that it knows."""
        raise NotImplementedError

    def prepare(self, taste: Taste, at: float, world: World) -> Taste:
        """The taste as `scan` and `score` take it, with the work that they share done once."""
        return taste

    @abstractmethod
    def scan(self, tastes: Sequence[Taste], at: float, world: World) -> Floats:
        """Every item's score for each taste, in a new array. Rounding may vary with the batch."""

    def retrieve(
        self, tastes: Sequence[Taste], at: float, scopes: Sequence[Scope], k: int, world: World
    ) -> list[Keys]:
        """For each taste, sorted items of its scope among which are its k best, or nearly all of those.

        If it finds fewer than k, the ranker looks at every item.
        """
        depth = max(k, self.traits.rough_scan)
        return scan_in_turns(lambda part: self.scan(tastes[part], at, world), scopes, depth)

    @abstractmethod
    def score(self, tastes: Sequence[Taste], at: float, items: Sequence[Keys], world: World) -> list[Floats]:
        """For each taste, its own items' scores, which do not depend on what else is asked."""

    def rate(self, taste: Taste | None, at: float, items: Keys, world: World) -> Floats:
        """Predicted ratings, if it predicts them. Any item may be asked, `UNKNOWN` too."""
        raise NotImplementedError

    def score_parts(self, taste: Taste, at: float, item: Keys, world: World) -> dict[str, float]:
        """Named terms that add up to one item's score."""
        return {"match": float(self.score([taste], at, [item], world)[0][0])}

    def directions(self, items: Keys, world: World) -> Floats:
        """A row for each stored item, whose products are cosines. Zeros stand for an unplaced one."""
        return np.zeros((len(items), 0), np.float32)

    def trend_mix(self, at: float, world: World) -> Floats:
        """How the live counts are weighed where the model has nothing to say."""
        return world.trend.mix(at, float(self.arrays.get("evidence", DEFAULT_EVIDENCE)))
