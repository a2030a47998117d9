"""The network that reads titles and follows a user's clicks in order."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from penchant_models.clicks import Clicks, click_rows
from penchant_models.data import Arrays, Flags, Floats, Item, Snapshot, User, nest, unnest
from penchant_models.factorization.base import FactorModel
from penchant_models.features import TOPICS, Description, places
from penchant_models.learning.devices import torch_device
from penchant_models.neural.fields import Fields
from penchant_models.neural.lstur_params import LsturParams
from penchant_models.neural.titles import Lexicon
from penchant_models.run import Run, TrainingError
from penchant_models.world import World

_AT_ONCE = 2_048
_NOTHING_DESCRIBED = (
    "With ids=false, lstur needs items that share title words, categories or tags. Send those, or use ids."
)


class Lstur(FactorModel[LsturParams]):
    """Long- and short-term user representations (An et al., 2019).

    Items are encoded once, so a list costs one product, as with any factor model.
    """

    params_type = LsturParams
    bias_columns = 1

    def __init__(self, params: LsturParams, arrays: Arrays) -> None:
        from penchant_models.neural import lstur_network, parts

        super().__init__(params, arrays)
        self._lexicon, self._fields = Lexicon(unnest("lexicon", arrays)), Fields(unnest("fields", arrays))
        sizes = lstur_network.Sizes(*arrays["sizes"].tolist())
        self._network = parts.for_serving(
            lambda: lstur_network.Lstur(params, sizes, self._lexicon.vectors), unnest("network", arrays)
        )

    @classmethod
    def fit(cls, data: Snapshot, params: LsturParams, run: Run) -> Self:
        clicks = Clicks.of(data.events)
        described = [_described(data.items[key], params) for key in clicks.items.tolist()]
        labels, spared = [one._replace(texts=()) for one in described], np.zeros(len(clicks.item), bool)
        if earlier := run.earlier if isinstance(run.earlier, Lstur) else None:
            lexicon, fields, inputs = earlier._lexicon, earlier._fields, earlier._fields.inputs(labels)
        else:
            spared = clicks.newest_listed() & (params.pooling and any(one.texts for one in described))
            lexicon = Lexicon.fit(described, clicks.user[~spared], clicks.item[~spared], params.seed)
            fields, inputs = Fields.fit(labels, TOPICS)
        if not (params.ids or len(lexicon.vectors) or inputs.filled.any()):
            raise TrainingError(_NOTHING_DESCRIBED)
        from penchant_models.learning.torch_loop import resume_network, train_network, training
        from penchant_models.neural import lstur_network, lstur_training, parts

        device = torch_device(run) or "cpu"
        sizes = lstur_network.Sizes(inputs.slots, inputs.labels.shape[1], inputs.meanings.shape[1])
        articles = lstur_network.Articles.of(lexicon.read(described), inputs, device)
        with training(params.seed, device):
            objective = lstur_training.NextClick(
                lstur_network.Lstur(params, sizes, lexicon.vectors), clicks, spared, articles, params
            )
            rate, decay = params.learning_rate, params.regularization
            if earlier:
                objective.start_from(unnest("network", earlier.arrays), *earlier._learned(clicks, data))
                objective.focus(earlier._first_unseen(clicks, data))
                resume_network(objective, rate=rate, decay=decay, device=device, run=run)
            else:
                train_network(objective, rate=rate, decay=decay, epochs=params.epochs, device=device, run=run)
        objective.network.emphasis.copy_(objective.emphasis)
        items = objective.all_items()
        described_users = np.flatnonzero([bool(data.users[key]) for key in clicks.users.tolist()])
        return cls.assemble(
            data,
            params,
            (clicks.users[described_users], objective.latest_states(described_users, items)),
            (clicks.items, items),
            user_keys=clicks.users,
            long_term=objective.long_term.numpy(force=True),
            sizes=np.array(sizes),
            extent=np.array(
                [
                    len(clicks.item),
                    *(column[-1] for column in (data.events.time, data.events.user, data.events.item)),
                ]
            ),
            **nest("lexicon", lexicon.arrays),
            **nest("fields", fields.arrays),
            **nest("network", parts.weights_of(objective.network)),
        )

    def _learned(self, clicks: Clicks, data: Snapshot) -> tuple[Floats, Floats]:
        """The long-term vectors of a later log's users, and what their ids add to its items."""
        rows, known = places(self.arrays["user_keys"], clicks.users)
        long_term = self.arrays["long_term"].take(rows, axis=0, mode="clip") * known[:, None]
        items = [data.items[key] for key in clicks.items.tolist()]
        own = self.encode_items(items)["vector"] - self.place(items)[0]
        return long_term, np.hstack([own[:, : self.params.factors], own[:, -1:]])

    def _first_unseen(self, clicks: Clicks, data: Snapshot) -> int:
        """The earliest turn that a later log's size, its times or the last event seen here point to."""
        (count, newest, user, item), events = self.arrays["extent"], data.events
        last_seen = np.flatnonzero((events.user == user) & (events.item == item) & (events.time == newest))
        by_time = np.searchsorted(events.time, newest, "right")
        return int(min([by_time, *np.sort(clicks.turn)[int(count) :][:1], *last_seen[-1:] + 1]))

    @classmethod
    def fit_placing(cls, items: Sequence[Item], vectors: Floats, seed: int) -> Arrays:
        return {}

    def place(self, items: Sequence[Item]) -> tuple[Floats, Flags]:
        import torch

        from penchant_models.neural.lstur_network import Articles

        described = [_described(item, self.params) for item in items]
        titles = self._lexicon.read(described)
        inputs = self._fields.inputs([one._replace(texts=()) for one in described])
        articles = Articles.of(titles, inputs)
        vectors = [self._network.items(articles, part) for part in torch.arange(len(items)).split(_AT_ONCE)]
        return torch.cat(vectors).numpy(), (np.diff(titles.starts) > 0) | inputs.filled

    def fold_in(self, user: User, world: World) -> Arrays | None:
        import torch

        clicked = user.history.item[click_rows(user.history)]
        clicked = clicked[world.items.placed(clicked)][-self.params.window :]
        row, trained = self.trained_row(user), self.arrays["long_term"]
        if not len(clicked) or (row is None and self.params.variant == "long"):
            return None
        long_term = np.zeros_like(trained[0]) if row is None else trained[row]
        with torch.inference_mode():
            items = torch.from_numpy(world.items.take("vector", clicked))
            return {"vector": self._network.users(items[None], torch.tensor(long_term)[None])[0, -1].numpy()}


def _described(item: Item, params: LsturParams) -> Description:
    texts, labels, meaning = Description.of_item(item)
    kept = {name: v for name, v in labels.items() if (params.topics if name in TOPICS else params.attributes)}
    return Description(texts, kept, meaning) if params.titles else Description((), kept)
