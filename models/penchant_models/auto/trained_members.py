"""The members that read a trained model."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from penchant_models.auto.member import (
    Asked,
    Feature,
    Member,
    Search,
    TalliedMember,
    halved,
    restored,
    signed,
    softened,
)
from penchant_models.auto.recent import LAST, LONG, SHORT_CLICKS, Recent
from penchant_models.data import NO_KEYS, Array, Arrays, Floats, Keys, User
from penchant_models.factorization.base import FactorModel
from penchant_models.tallies import Tally, totals
from penchant_models.world import Basis, World

_SAMPLED = 4_096  # items, which stand for the catalogue when a user's scores are scaled
_SCANNED_FEATURES = 24
_MOST_READ = 30  # items, for each that is nominated
_EASE_SCALES = np.array([100, 200, 500], np.float32)


class _ByProduct(Member):
    """It retrieves by one product with the item vectors of a `part`."""

    part: ClassVar[str] = "als"

    @abstractmethod
    def _vectors(self, states: Sequence[Arrays], weights: Floats) -> Floats:
        """With zeros for a state that has none."""

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        if self.name in state:
            state[self.name] = restored(state[self.name])

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        if any(self.name in state for state in states):
            rows += world.parts[self.part].items.dot("vector", self._vectors(states, weights))

    def nominate(self, search: Search, weights: Floats, count: int, world: World) -> Iterable[Keys]:
        model, found = self.parts.models[self.part], [NO_KEYS] * len(search.states)
        assert isinstance(model, FactorModel)
        if known := [n for n, state in enumerate(search.states) if self.name in state]:
            vectors, scopes = self._vectors(search.states, weights)[known], [search.scopes[n] for n in known]
            for n, keys in zip(
                known,
                model.nearest(vectors, scopes, count, world.parts[self.part], most=_MOST_READ * count),
                strict=True,
            ):
                found[n] = keys[: 2 * count]  # no more, however many tie
        return found


class Factors(_ByProduct):
    """Scaled so that items like the user's own score about 1."""

    name, quota = "als", 75
    features = (
        Feature("last", retrieves=True),
        Feature("last few", 2, retrieves=True),
        Feature("all", 3, retrieves=True),
        Feature("cosine with the last"),
        Feature("cosine with the last few"),
        Feature("cosine with all"),
    )

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        table = world.parts["als"].items
        if (whole := self.parts.als.fold_in(user, world.parts["als"])) is None:
            return {}
        sums = recent.weights.T @ table.take_or_zeros("vector", recent.items)
        vectors = np.vstack([sums[:LONG] @ self._inverse, whole["vector"]])
        usual = np.maximum(np.vecdot(vectors, sums), 0)
        scales = usual + 0.25 * self.parts.peaks(vectors)
        return {"als": halved(vectors / scales[:, None])}

    def _vectors(self, states: Sequence[Arrays], weights: Floats) -> Floats:
        nothing = np.zeros((3, self.parts.als.params.factors), np.float32)
        vectors: Floats = weights[:3] @ np.array([state.get("als", nothing) for state in states])
        return vectors

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        table = world.parts["als"].items
        for state, span in asked.having("als"):
            vectors = state["als"]
            out[:3, span] = found = table.products("vector", vectors, asked.items[span])
            out[3:, span] = found / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[:, None]
        out *= table.basis.take(asked.items) != Basis.NOTHING
        out[3:] *= table.take("shortness", asked.items).T

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.parts.als.arrays["gram"]).astype(np.float32)


class Attributes(_ByProduct):
    """The side-information vector of a user who has liked nothing yet, scaled so that its best score is 1."""

    name, required = "attributes", True
    quota = 100
    features = (Feature("score", 5, retrieves=True, floor=3),)

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        if len(recent.items) or (vector := self.parts.als.from_attributes(user)) is None:
            return {}
        return {"attributes": halved(vector[None] / self.parts.peaks(vector[None]))}

    def _vectors(self, states: Sequence[Arrays], weights: Floats) -> Floats:
        nothing = np.zeros((1, self.parts.als.params.factors), np.float32)
        vectors: Floats = weights * np.concatenate([state.get("attributes", nothing) for state in states])
        return vectors

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        table = world.parts["als"].items
        for state, span in asked.having("attributes"):
            items = asked.items[span]
            out[:, span] = table.products("vector", state["attributes"], items) * table.placed(items)


class Ease(TalliedMember):
    name, quota = "ease", 40
    features = (
        Feature("last", retrieves=True),
        Feature("last few", 0.2, retrieves=True),
        Feature("all", 0.3, retrieves=True),
    )

    def tally(self, state: Arrays, at: float, world: World) -> Tally:
        found = self.parts.links["ease"].spread(state["items"], state["weights"] * _EASE_SCALES)
        signed(found.values)
        return found


class Follows(TalliedMember):
    name, quota = "follows", 40
    features = (Feature("last", 0.2, retrieves=True), Feature("last few", 0.2, retrieves=True))

    def tally(self, state: Arrays, at: float, world: World) -> Tally:
        weights = 200 * state["weights"][:SHORT_CLICKS, LAST:LONG]
        found = self.parts.links["follows"].spread(state["items"][:SHORT_CLICKS], weights)
        softened(found.values)
        return found


class Together(TalliedMember):
    name, quota = "together", 40
    features = (
        Feature("last", retrieves=True),
        Feature("last few", 0.1, retrieves=True),
        Feature("all", 0.1, retrieves=True),
    )

    def tally(self, state: Arrays, at: float, world: World) -> Tally:
        found = self.parts.links["together"].spread(state["items"], 100 * state["weights"])
        softened(found.values)
        return found


class Content(Member):
    name, quota = "content", 25
    features = tuple(
        Feature(f"{kind} of {items}", prior, retrieves=True)
        for kind in ("words", "labels", "meaning")
        for items, prior in (("the last", 0.3), ("the last few", 1), ("all", 1))
    )

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        table, items = world.parts["contents"].items, state["items"]
        profile = self.parts.contents.profile(items, state["weights"], table)
        is_label = (profile.keys & 1)[:, None].astype(np.float32)
        values = np.hstack([profile.values * (1 - is_label), profile.values * is_label])
        state |= profile._replace(values=_unit(values, axis=0)).named("content")
        if self.parts.contents.has_meanings:
            state["content.meanings"] = _unit(
                state["weights"].T @ table.take_or_zeros("meaning", items), axis=1
            )

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        table = world.parts["contents"].items
        for row, state in zip(rows, states, strict=True):
            self.parts.contents.scan(_weightiest(state, weights), row, table)
        if self.parts.contents.has_meanings:
            meanings = np.array([state["content.meanings"] for state in states])
            rows += table.dot("meaning", weights[6:] @ meanings)

    def nominate(self, search: Search, weights: Floats, count: int, world: World) -> Iterable[Keys]:
        table = world.parts["contents"].items
        for state, scope in zip(search.states, search.scopes, strict=True):
            yield self.parts.contents.nominate(_weightiest(state, weights), scope, count, table)

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        table = world.parts["contents"].items
        features, own = table.take("features", asked.items), table.take_or_zeros("weights", asked.items)
        for state, span in zip(asked.states, asked.spans, strict=True):
            out[:6, span] = Tally.within(state, "content").match(features[span], own[span]).T
        for state, span in asked.having("content.meanings"):
            items = asked.items[span]
            out[6:, span] = table.products("meaning", state["content.meanings"], items) * table.placed(items)


def _weightiest(state: Arrays, weights: Floats) -> Tally:
    features, values, _ = Tally.within(state, "content")
    sums = totals(values, weights[:6])
    kept = np.argsort(-sums, kind="stable")[:_SCANNED_FEATURES]
    return Tally.of(features[kept], sums[kept, None])


def _unit(vectors: Floats, axis: int) -> Floats:
    unit: Floats = vectors / np.sqrt(np.square(vectors).sum(axis, keepdims=True) + np.float32(0.01))
    return unit


class Network(_ByProduct):
    """The network's logit, less that of a usual item."""

    name, part, quota = "lstur", "lstur", 50
    features = (Feature("logit", 0.4, retrieves=True), Feature("sureness"))

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        if (
            not len(recent.items)
            or (taste := self.parts.models["lstur"].encode_user(user, world.parts["lstur"])) is None
        ):
            return {}
        logits = self._sample @ taste.arrays["vector"]
        usual = logits.max() + np.log(np.exp(logits - logits.max()).mean())
        return {
            "lstur": halved(taste.arrays["vector"][None]),
            "lstur.logits": np.array([usual, logits.std()]),
        }

    def _vectors(self, states: Sequence[Arrays], weights: Floats) -> Floats:
        nothing = np.zeros((1, self._sample.shape[1]), np.float32)
        vectors: Floats = weights[0] * np.concatenate([state.get("lstur", nothing) for state in states])
        return vectors

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        super().lift(rows, states, at, weights, world)
        if len(unplaced := np.flatnonzero(world.parts["lstur"].items.basis == Basis.NOTHING)):
            usual = np.array([state.get("lstur.logits", [0])[0] for state in states], np.float32)
            rows[:, unplaced] += weights[0] * usual[:, None]

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        table = world.parts["lstur"].items
        for state, span in asked.having("lstur"):
            usual, out[1, span] = state["lstur.logits"].tolist()
            out[0, span] = table.products("vector", state["lstur"], asked.items[span])[0] - usual
        out[0] *= table.basis.take(asked.items) != Basis.NOTHING

    @cached_property
    def _sample(self) -> Floats:
        arrays = self.parts.models["lstur"].arrays
        trained = np.flatnonzero(arrays["item.basis"] == Basis.EVENTS)
        sample: Floats = arrays["item.vector"][trained[:: 1 + len(trained) // _SAMPLED]]
        return sample
