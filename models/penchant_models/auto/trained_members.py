"""The members that read a trained model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from penchant_models.auto.member import Feature, Member, TalliedMember, products
from penchant_models.auto.recent import LAST, LONG, SHORT_CLICKS, Recent
from penchant_models.data import Array, Arrays, Floats, Keys, User
from penchant_models.world import Basis, World

_SAMPLED = 4_096  # items, which stand for the catalogue when a user's scores are scaled
_SCANNED_FEATURES = 24


class Factors(Member):
    """Scaled so that items like the user's own score about 1."""

    name = "als"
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
        items = recent.items[: len(recent.weights)]
        sums = recent.weights.T @ table.take_or_zeros("vector", items)
        vectors = np.vstack([sums[:LONG] @ self._inverse, whole["vector"]])
        usual = np.maximum(np.vecdot(vectors, sums), 0)
        scales = usual + 0.25 * self.parts.peaks(vectors)
        return {"als": (vectors / scales[:, None]).astype(np.float32)}

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        nothing = np.zeros((3, self.parts.als.params.factors), np.float32)
        vectors = np.array([state.get("als", nothing) for state in states])
        rows += world.parts["als"].items.dot("vector", weights[:3] @ vectors)

    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        if (vectors := state.get("als")) is not None:
            table = world.parts["als"].items
            out[:3] = products(table, "vector", vectors, items)
            lengths = np.sqrt(np.vecdot(vectors, vectors) + 1e-12)
            out[3:] = out[:3] * table.take("shortness", items).T / lengths[:, None]

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.parts.als.arrays["gram"]).astype(np.float32)


class Attributes(Member):
    """The side-information vector of a user who has liked nothing yet, scaled so that its best score is 1."""

    name, required = "attributes", True
    features = (Feature("score", 5, retrieves=True, floor=3),)

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        if len(recent.items) or (vector := self.parts.als.from_attributes(user)) is None:
            return {}
        return {"attributes": (vector / self.parts.peaks(vector[None])).astype(np.float32)[None]}

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        for row, state in zip(rows, states, strict=True):
            if "attributes" in state:
                row += world.parts["als"].items.dot("vector", weights * state["attributes"])[0]

    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        if "attributes" in state:
            out[:] = products(world.parts["als"].items, "vector", state["attributes"], items)


class Ease(TalliedMember):
    name = "ease"
    features = (
        Feature("last", retrieves=True),
        Feature("last few", 0.2, retrieves=True),
        Feature("all", 0.3, retrieves=True),
    )

    def tally(self, state: Arrays, at: float, world: World) -> tuple[Keys, Floats]:
        keys, sums = self.parts.links["ease"].spread(state["items"], state["weights"])
        return keys, np.arcsinh(sums * np.array([100, 200, 500], np.float32))


class Follows(TalliedMember):
    name = "follows"
    features = (Feature("last", 0.2, retrieves=True), Feature("last few", 0.2, retrieves=True))

    def tally(self, state: Arrays, at: float, world: World) -> tuple[Keys, Floats]:
        keys, shares = self.parts.links["follows"].spread(
            state["items"][:SHORT_CLICKS], state["weights"][:SHORT_CLICKS, LAST:LONG]
        )
        return keys, np.log1p(200 * shares)


class Together(TalliedMember):
    name = "together"
    features = (
        Feature("last", retrieves=True),
        Feature("last few", 0.1, retrieves=True),
        Feature("all", 0.1, retrieves=True),
    )

    def tally(self, state: Arrays, at: float, world: World) -> tuple[Keys, Floats]:
        keys, cosines = self.parts.links["together"].spread(state["items"], state["weights"])
        return keys, np.log1p(100 * cosines)


class Content(Member):
    name = "content"
    features = tuple(
        Feature(f"{kind} of {items}", prior, retrieves=True)
        for kind in ("words", "labels", "meaning")
        for items, prior in (("the last", 0.3), ("the last few", 1), ("all", 1))
    )

    def prepare(self, state: dict[str, Array], at: float, world: World) -> None:
        table, items = world.parts["contents"].items, state["items"]
        features, values = self.parts.contents.profile(items, state["weights"], table)
        is_label = (features & 1)[:, None].astype(np.float32)
        values = np.hstack([values * (1 - is_label), values * is_label])
        state["content.features"], state["content.values"] = features, _unit(values, axis=0)
        meanings = table.take_or_zeros("meaning", items)
        state["content.meanings"] = _unit(state["weights"].T @ meanings, axis=1)

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        table = world.parts["contents"].items
        for row, state in zip(rows, states, strict=True):
            values = state["content.values"] @ weights[:6]
            best = np.argsort(-values, kind="stable")[:_SCANNED_FEATURES]
            self.parts.contents.scan(state["content.features"][best], values[best, None], row, table)
        if states[0]["content.meanings"].size:
            rows += table.dot(
                "meaning", weights[6:] @ np.array([state["content.meanings"] for state in states])
            )

    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        table = world.parts["contents"].items
        out[:6] = self.parts.contents.cosines(
            state["content.features"], state["content.values"], items, table
        ).T
        if state["content.meanings"].size:
            out[6:] = products(table, "meaning", state["content.meanings"], items)


def _unit(vectors: Floats, axis: int) -> Floats:
    unit: Floats = vectors / np.sqrt(np.square(vectors).sum(axis, keepdims=True) + np.float32(0.01))
    return unit


class Network(Member):
    """The network's logit, less that of a usual item."""

    name = "lstur"
    features = (Feature("logit", 0.4, retrieves=True), Feature("sureness"))

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        if (
            not len(recent.items)
            or (taste := self.parts.models["lstur"].encode_user(user, world.parts["lstur"])) is None
        ):
            return {}
        logits = self._sample @ taste.arrays["vector"]
        usual = logits.max() + np.log(np.exp(logits - logits.max()).mean())
        return {"lstur": np.append(taste.arrays["vector"], np.array([usual, logits.std()], np.float32))}

    def lift(
        self, rows: Floats, states: Sequence[Arrays], at: Sequence[float], weights: Floats, world: World
    ) -> None:
        table, nothing = world.parts["lstur"].items, np.zeros(self._sample.shape[1] + 2, np.float32)
        vectors = weights[0] * np.array([state.get("lstur", nothing) for state in states])
        rows += table.dot("vector", vectors[:, :-2])
        rows[:, table.basis == Basis.NOTHING] += vectors[:, -2:-1]

    def describe(self, state: Arrays, at: float, items: Keys, world: World, out: Floats) -> None:
        if (own := state.get("lstur")) is not None:
            table = world.parts["lstur"].items
            out[0] = products(table, "vector", own[None, :-2], items)[0] - own[-2] * table.placed(items)
            out[1] = own[-1]

    @cached_property
    def _sample(self) -> Floats:
        arrays = self.parts.models["lstur"].arrays
        trained = np.flatnonzero(arrays["item.basis"] == Basis.EVENTS)
        sample: Floats = arrays["item.vector"][trained[:: 1 + len(trained) // _SAMPLED]]
        return sample
