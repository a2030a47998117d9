"""The formula's inputs and unknowns. With the bias as the last column of each vector:

    r̂ = b_u + b_i + Σ_k P_uk Q_ik Φ_k + b_{i,bin} + b_{u,day} + γ · echo        P_u = user_u + dev · drift_u

`user_u` is the whole of p_u + |N(u)|^-½ Σ x_j + Σ y_a, and only its distance from those sums is penalised.
That is the published model with other unknowns: a rating's step then touches no x or y, and the sums are
fitted to the vectors once an epoch. The same holds for items.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Array, Events, Floats, Keys, Kind, Snapshot, dense
from penchant_models.factorization import smoothing
from penchant_models.factorization.rating import Rated
from penchant_models.factorization.time_terms import BINS, Calendar, day_of, spans_of
from penchant_models.features import Description, Sparse, Vocabulary

_SURPRISE_DAMPING = 5.0
_START_SPREAD = 0.15  # the length of a vector before learning


@dataclass(frozen=True)
class Terms:
    """Which parts of the formula a model has."""

    factors: int
    biases: bool = True
    implicit: bool = False
    raters: bool = False  # implicit feedback on the item's side: who touched it
    user_attributes: bool = False
    item_attributes: bool = False
    confidence: bool = False
    timed: bool = False
    window: int = 0
    smoothing: float = 0.0  # above 0, every rating of a pair counts, in order
    residual: bool = False


class Rows(NamedTuple):
    """One entry a rating. The columns of a term that is off are empty."""

    user: Keys
    item: Keys
    target: Floats
    weight: Floats
    deviation: Floats
    bin: Keys  # indexes the flattened table of items' bins
    day: Keys
    lags: Floats
    echoes: Floats

    def take(self, order: Keys) -> "Rows":
        columns: list[Array] = [column.take(order, axis=0) if len(column) else column for column in self]
        return Rows(*columns)


class Unknowns(NamedTuple):
    user: Floats
    item: Floats
    drift: Floats
    bins: Floats
    days: Floats
    lags: Floats
    echoes: Floats
    user_sums: Floats  # x, y and the like: one row for each column of the users' features
    item_sums: Floats


class Features(NamedTuple):
    """What one side's vectors are drawn towards: implicit feedback, attributes, and a constant."""

    matrix: "sp.csc_array[np.float32]"
    block: Keys  # of each column

    @classmethod
    def of(cls, blocks: Sequence[Sparse]) -> "Features":
        widths = [block.shape[1] for block in blocks]
        return cls(
            sp.hstack(blocks, format="csc", dtype=np.float32), np.repeat(np.arange(len(blocks)), widths)
        )


IMPLICIT, ATTRIBUTES, CONSTANT = range(3)


class Problem:
    def __init__(self, data: Snapshot, terms: Terms) -> None:
        self.terms = terms
        self.rated = rated = Rated.of(data.events, every=terms.smoothing > 0)
        times = data.events.time[rated.pairs.last]
        self.calendar = Calendar.of(times) if terms.timed else None
        no_floats, no_keys, no_table = (
            np.zeros(0, np.float32),
            np.zeros(0, np.int32),
            np.zeros((0, 0), np.float32),
        )
        weight = (
            confidences(data.events, rated.pairs.last) if terms.confidence else np.ones_like(rated.target)
        )
        self.rows = Rows(
            rated.user, rated.item, rated.target, weight, no_floats, no_keys, no_keys, no_table, no_table
        )
        self.kept: dict[str, Array] = {}  # what serving needs to form the same inputs
        if self.calendar:
            self._add_time(self.calendar, times)
        if terms.smoothing:
            self._add_sequence(len(data.items))
        self._add_features(data)

    def start(self, seed: int) -> Unknowns:
        dice, rows, factors = np.random.default_rng(seed), self.rows, self.terms.factors

        def zeros(*shape: int) -> Floats:
            return np.zeros(shape, np.float32)

        user, item = zeros(len(self.rated.users), factors + 1), zeros(len(self.rated.items), factors + 1)
        for vectors in (user, item):
            vectors[:, :-1] = dice.normal(0, _START_SPREAD / np.sqrt(factors), (len(vectors), factors))
        timed = self.calendar is not None
        return Unknowns(
            user=user,
            item=item,
            drift=zeros(len(user) * timed, factors + 1),
            bins=zeros(len(item) * BINS * timed),
            days=zeros(int(rows.day.max(initial=-1)) + 1),
            lags=zeros(self.terms.window, factors) + self.neutral_lag,
            echoes=zeros(rows.echoes.shape[1]),
            user_sums=zeros(len(self.user_features.block), factors + 1),
            item_sums=zeros(len(self.item_features.block), factors + 1),
        )

    @property
    def neutral_lag(self) -> np.float32:
        """The lag vector that makes Φ one after average ratings."""
        return np.float32(1 / max(0.1, self.rated.scale.unit(np.array(self.rated.scale.mean)).item()))

    def _add_time(self, calendar: Calendar, times: Floats) -> None:
        user, item = self.rated.user, self.rated.item
        spans, days = spans_of(user, times), day_of(times)
        first = int(days.min())
        user_days, day = np.unique(user.astype(np.int64) << 32 | days - first, return_inverse=True)
        self.rows = self.rows._replace(
            deviation=calendar.deviation(times, spans[user]),
            bin=item * BINS + calendar.bin(times),
            day=day.astype(np.int32),
        )
        self.kept |= {
            "calendar": np.array(calendar),
            "spans": spans,
            "days": ((user_days & 0xFFFFFFFF) + first).astype(np.int32),
            "day_starts": np.searchsorted(user_days >> 32, np.arange(len(spans) + 1)),
        }

    def _add_sequence(self, items: int) -> None:
        rated, terms = self.rated, self.terms
        position = smoothing.positions(rated.user)
        if terms.window:
            units = rated.scale.unit(rated.pairs.value)
            self.rows = self.rows._replace(
                lags=smoothing.lag_weights(position, units, terms.smoothing, terms.window)
            )
        if terms.residual:
            self.kept["usual"] = usual = np.zeros(items, np.float32)
            usual[rated.items] = rated.biases(_SURPRISE_DAMPING)[1]
            surprises = rated.target - usual[rated.pairs.item]
            self.rows = self.rows._replace(echoes=smoothing.echoes(position, surprises, terms.smoothing))

    def _add_features(self, data: Snapshot) -> None:
        terms, users, items = self.terms, self.rated.users, self.rated.items
        had, raters = _nothing(len(users)), _nothing(len(items))
        if terms.implicit:
            events = data.events[data.events.kind != Kind.IMPRESSION]
            self.kept["touched"], columns = dense(events.item)
            shape = (len(data.users), len(self.kept["touched"]))
            touched = sp.csr_array((np.ones(len(events), np.float32), (events.user, columns)), shape)[users]
            had = _evened(touched)
            if terms.raters:
                raters = _evened(touched.T.tocsr()[np.searchsorted(self.kept["touched"], items)])
        people = [
            Description.of_user(data.users[key] if terms.user_attributes else {}) for key in users.tolist()
        ]
        things = [
            Description.of_item(data.items[key]) if terms.item_attributes else Description((), {})
            for key in items.tolist()
        ]
        self.user_vocabulary, of_users = Vocabulary.fit(people, least=2)
        _, of_items = Vocabulary.fit(things, least=2)
        self.user_features = Features.of([had, of_users, _ones(len(users), terms.raters)])
        self.item_features = Features.of([raters, of_items, _ones(len(items), terms.raters)])


def confidences(events: Events, rows: Keys) -> Floats:
    """For the ratings in these rows: 1, raised by the logarithm of the pair's other events' weight."""
    if len(events) == len(rows):
        return np.ones(len(rows), np.float32)
    _, pair = np.unique(events.user.astype(np.int64) << 32 | events.item, return_inverse=True)
    evidence = np.bincount(pair, np.where(events.kind == Kind.RATING, 1, np.abs(events.strength)))
    weights: Floats = (1 + np.log(evidence[pair[rows]]) / 4).astype(np.float32)
    return weights


def _nothing(height: int) -> Sparse:
    return _ones(height, False)


def _ones(height: int, wanted: bool) -> Sparse:
    ones: Sparse = sp.csr_array(np.ones((height, int(wanted)), np.float32))
    return ones


def _evened(matrix: Sparse) -> Sparse:
    """Each row's entries set to one over the root of their number."""
    counts = np.diff(matrix.indptr)
    matrix.data = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    return matrix
