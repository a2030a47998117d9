"""The network that convolves a user's vector with an item's."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from penchant_models.data import (
    Arrays,
    Attributes,
    Events,
    Flags,
    Floats,
    Item,
    Keys,
    Kind,
    Snapshot,
    User,
    nest,
    unnest,
)
from penchant_models.factorization.base import FactorModel
from penchant_models.factorization.liked import Liked, liked_and_placed
from penchant_models.factorization.rating import Rated, Scale, placed_ratings
from penchant_models.features import Description
from penchant_models.learning.devices import torch_device
from penchant_models.model import Taste, Traits
from penchant_models.neural.cclfm_head import Cases, Head
from penchant_models.neural.cclfm_params import CclfmParams
from penchant_models.neural.fields import Fields
from penchant_models.run import Run, TrainingError
from penchant_models.world import World

_PROBES = 512  # items that stand for the whole catalogue
_NEGATIVE_PROBES = 128
_DECAYS = {"clicks": 0.4, "ratings": 2.0}
_LATITUDE = 15  # how much more users vary than their trained vectors, which decay has shrunk
_NOTHING = Description((), {})


class Cclfm(FactorModel[CclfmParams]):
    """The conditional-convolution latent factor model (Li, Sheng and Ni).

    Its score is not a product of two vectors. So a user's state holds their `signal`, and also a `vector`
    whose product with the items comes closest to the score. That one retrieves the candidates.
    """

    params_type = CclfmParams
    traits = Traits(rough_scan=1_000)
    bias_columns = 1

    def __init__(self, params: CclfmParams, arrays: Arrays) -> None:
        super().__init__(params, arrays)
        self._head = Head(arrays["head"], float(arrays["bias"]), not self.predicts_ratings)
        self._users, self._items = (
            _Side(unnest(name, arrays), params.factors) for name in ("users", "items")
        )

    @property
    def predicts_ratings(self) -> bool:
        return self.params.target == "ratings"

    @classmethod
    def fit(cls, data: Snapshot, params: CclfmParams, run: Run) -> Self:
        target = params.target or _usual_target(data.events)
        params = params.model_copy(update={"target": target})
        if target == "ratings":
            _, users, user, items, item, ratings, scale = Rated.of(data.events)
        else:
            users, items, liked = Liked.of(data.events)
            (user, item), ratings, scale = liked.nonzero(), None, Scale(0, 1, 0, 1)
        user_fields, user_inputs = Fields.fit(
            [_described_user(data.users[key], params) for key in users.tolist()]
        )
        item_fields, item_inputs = Fields.fit(
            [_described_item(data.items[key], params) for key in items.tolist()]
        )
        from penchant_models.learning.torch_loop import train_network, training
        from penchant_models.neural import cclfm_training, parts

        device = torch_device(run) or "cpu"
        with training(params.seed, device):
            network = cclfm_training.Cclfm(
                cclfm_training.Side(user_inputs, np.bincount(user), params.factors, device),
                cclfm_training.Side(item_inputs, np.bincount(item), params.factors, device),
                (user, item),
                ratings,
                params,
                device,
            )
            rate, decay = params.learning_rate, params.regularization * _DECAYS[target]
            train_network(network, rate=rate, decay=decay, epochs=params.epochs, device=device, run=run)
        weights = parts.weights_of(network)
        user_vectors, item_vectors, ids = (
            network.users.vectors(),
            network.items.vectors(),
            weights["users.ids"],
        )
        del weights["items.ids"]
        if not np.isfinite(item_vectors).all():
            raise TrainingError.diverged()
        probes = np.random.default_rng(params.seed).permutation(item_vectors)[:_PROBES]
        spread = np.average(np.square(ids).mean(axis=1), weights=np.bincount(user))
        return cls.assemble(
            data,
            params,
            (users[:0], user_vectors[:0]),
            (items, item_vectors),
            user_keys=users,
            scale=np.array(scale),
            probes=probes,
            fitting=np.linalg.pinv(probes - probes.mean(axis=0), rtol=1e-3),
            precision=np.array(1 / (_LATITUDE * spread)),
            usual_user=user_vectors.mean(axis=0),
            **weights,
            **nest("users", user_fields.arrays),
            **nest("items", item_fields.arrays),
        )

    @classmethod
    def fit_placing(cls, items: Sequence[Item], vectors: Floats, seed: int) -> Arrays:
        return {}

    def place(self, items: Sequence[Item]) -> tuple[Floats, Flags]:
        return self._items.place([_described_item(item, self.params) for item in items])

    def encode_user(self, user: User, world: World) -> Taste | None:
        if (state := self.fold_in(user, world)) is not None:
            return Taste("personal", state)
        (signal,), (placed,) = self._users.place([_described_user(user.attributes, self.params)])
        return Taste("attributes", self._state(signal)) if placed else None

    def fold_in(self, user: User, world: World) -> Arrays | None:
        if (now := self._cases(user.history, world)) is None:
            return None
        (signal,), _ = self._users.place([_described_user(user.attributes, self.params)])
        before, row = self._cases(user.history[~user.fresh], world), self.trained_row(user)
        if row is None or before is None:
            before = Cases(*(column[:0] for column in now))
        else:
            signal[: self.params.factors] = self.arrays["users.ids"][row]
        if not all(map(np.array_equal, before, now)):
            signal = self._head.adjust(
                signal, self.arrays["precision"] * np.eye(self.params.factors), before, now
            )
        return self._state(signal)

    def _cases(self, history: Events, world: World) -> Cases | None:
        """What training would see of this history, with the probes in the place of random items."""
        pairs = placed_ratings(history, world) if self.predicts_ratings else liked_and_placed(history, world)
        if not (count := len(pairs.item)):
            return None
        items = world.items.take("vector", pairs.item)
        if self.predicts_ratings:
            return Cases(items, self._scale.standard(pairs.value), np.ones(count))
        probes = self.arrays["probes"][:_NEGATIVE_PROBES]
        sizes = (count, len(probes))
        weights = np.repeat([1, self.params.negatives * count / len(probes)], sizes)
        return Cases(np.vstack([items, probes]), np.repeat([1.0, 0.0], sizes), weights)

    def _state(self, signal: Floats) -> Arrays:
        signal = signal.astype(np.float32)
        scores = self._head.scores(signal, self.arrays["probes"])
        return {
            "signal": signal,
            "vector": (self.arrays["fitting"] @ (scores - scores.mean())).astype(np.float32),
        }

    def _score(self, taste: Taste, at: float, items: Keys, world: World) -> Floats:
        if taste.source == "similar":
            return super()._score(taste, at, items, world)
        return self._head.scores(taste.arrays["signal"], world.items.take("vector", items)).astype(np.float32)

    def rate(self, taste: Taste | None, at: float, items: Keys, world: World) -> Floats:
        placed, standard = world.items.placed(items), np.zeros(len(items))
        signal = self.arrays["usual_user"] if taste is None else taste.arrays["signal"]
        if taste is not None and not placed.all():
            standard += self._head.scores(signal, self.arrays["probes"]).mean()
        standard[placed] = self._head.scores(signal, world.items.take("vector", items[placed]))
        return self._scale.rating(standard)

    @property
    def _scale(self) -> Scale:
        return Scale(*self.arrays["scale"].tolist())


class _Side:
    """The first layer, for users or items that have no id vector."""

    def __init__(self, arrays: Arrays, factors: int) -> None:
        self._arrays, self._fields, self._factors = arrays, Fields(arrays), factors

    def place(self, described: Sequence[Description]) -> tuple[Floats, Flags]:
        inputs = self._fields.inputs(described)
        labels = (inputs.labels @ self._arrays["labels"]).reshape(len(described), -1)
        ids, ones = (
            np.zeros((len(described), self._factors), np.float32),
            np.ones((len(described), 1), np.float32),
        )
        return np.hstack([ids, labels, inputs.meanings @ self._arrays["meaning"], ones]), inputs.filled


def _usual_target(events: Events) -> str:
    ratings, feedback = (events.kind == Kind.RATING).sum(), (events.kind != Kind.IMPRESSION).sum()
    return "ratings" if 2 * ratings > feedback else "clicks"


def _described_user(attributes: Attributes, params: CclfmParams) -> Description:
    return Description.of_user(attributes) if params.user_attributes else _NOTHING


def _described_item(item: Item, params: CclfmParams) -> Description:
    return Description.of_item(item) if params.item_attributes else _NOTHING
