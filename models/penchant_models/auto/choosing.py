"""Learns the blend from a replay's cases, and which members are worth keeping."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from penchant_models.auto.blend import Blend
from penchant_models.auto.panel import Panel
from penchant_models.auto.replay import Cases
from penchant_models.auto.weighing import list_metrics, losses, plain_blend, weigh
from penchant_models.data import Flags, Floats
from penchant_models.learning.devices import torch_device
from penchant_models.run import Run

_LEAST_MEASURED = 100  # cases
_LEAST_FOR_NETWORK = 3_000
_HELD_SHARE = 0.2
_LEAST_GAIN = 0.004  # in log loss, which is the share by which the right item becomes likelier
_RATE, _DECAY, _EPOCHS = 0.008, 0.1, 14


class Choice(NamedTuple):
    members: Collection[str]
    blend: Blend
    retrieval: Floats
    found: dict[str, float]


def retrieval_weights(cases: Cases, panel: Panel, present: Flags | None = None) -> Floats:
    """They apply to the whole catalogue, so none that should be positive may turn negative."""
    features = [one._replace(floor=one.floor or 0) if one.prior > 0 else one for one in panel.features]
    retrieves = np.array([feature.retrieves for feature in features])
    # Its cases count in full, however little they do beside those from shown lists.
    cases = cases._replace(wanted=cases.wanted / np.minimum(cases.wanted.sum(axis=1, keepdims=True), 1))
    return weigh(cases, features, retrieves if present is None else retrieves & present, ~cases.is_listed)


def choose(cases: Cases, panel: Panel, seed: int, run: Run) -> Choice:
    """`cases` are in random order of users, so the last of them can be held back."""
    everything, count = np.ones(len(panel.features), bool), len(cases.user)
    first_held = count - int(count * _HELD_SHARE)
    held, found, kept = cases.take(slice(first_held, None)), {}, set(panel.columns)
    weights = weigh(cases, panel.features, everything, np.arange(count) < first_held)
    run.report(0.1)
    blend = None
    if count >= _LEAST_FOR_NETWORK:
        from penchant_models.auto.ordering import Ordering
        from penchant_models.learning.stopping import learn
        from penchant_models.learning.torch_loop import TorchLearner, training

        def settle() -> Flags:
            found.update(_judge(lambda present: ordering.scores(first_held, present), held, panel, kept))
            return _present(panel, kept)

        device = torch_device(run) or "cpu"
        with training(seed, device):
            optional = [panel.columns[member.name] for member in panel.members if not member.required]
            ordering = Ordering(
                cases, panel.features, optional, plain_blend(weights, cases, panel.features), settle, device
            )
            learner = TorchLearner(
                ordering, held=len(held.user), rate=_RATE, decay=_DECAY, device=device, run=run
            )
            learn(learner, _EPOCHS, run.part(0.1, 0.9))
        blend = ordering.blend()
    elif count >= _LEAST_MEASURED:
        found = _judge(lambda present: held.features @ (weights * present), held, panel)
    present = _present(panel, kept)
    if blend is None:
        blend = plain_blend(weigh(cases, panel.features, everything), cases, panel.features)
    return Choice(kept, blend, retrieval_weights(cases, panel, present)[present], found)


def _present(panel: Panel, members: Collection[str]) -> Flags:
    return np.array([member.name in members for member in panel.members for _ in member.features])


def _judge(
    score: Callable[[Flags], Floats], held: Cases, panel: Panel, kept: set[str] | None = None
) -> dict[str, float]:
    """Measures what each member adds to the others. Given `kept`, it takes the idle ones out, least first."""
    members, found = set(panel.columns), dict[str, float]()

    def loss(names: Collection[str]) -> float:
        return float(losses(score(_present(panel, names)), held)[0].sum() / held.wanted.sum())

    while optional := [m.name for m in panel.members if not m.required and m.name in members]:
        whole = loss(members)
        gains = {name: loss(members - {name}) - whole for name in optional}
        found |= {f"adds.{name}": gain for name, gain in gains.items()}
        if kept is None or gains[idlest := min(gains, key=gains.__getitem__)] >= _LEAST_GAIN:
            break
        members.remove(idlest)
        kept.remove(idlest)
        found[f"adds.{idlest}"] = 0
    # The baseline is trending at whichever of its paces does best.
    paces = [n for n, feature in enumerate(panel.features) if feature.name.startswith("share ")]
    trending = max((list_metrics(held.features[..., n], held) for n in paces), key=lambda m: m.get("ndcg", 0))
    found |= {f"trending.{name}": value for name, value in trending.items()}
    return found | list_metrics(score(_present(panel, members)), held)
