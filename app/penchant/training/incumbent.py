"""The live version of a model that is being trained again: a place to start from, and a bar to clear."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.bundles import Lost
from penchant.deployment import Deployment
from penchant.store import versions
from penchant_models.bundle import BundleError, EncoderMark
from penchant_models.data import Floats, Snapshot
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.model import Model
from penchant_models.registry import restore
from penchant_models.run import Run

_SPARED_SHARE, _LEAST_SPARED, _MOST_SPARED = 0.02, 50, 2_000  # events
_LEAST_TO_BEQUEATH, _MOST_GROWTH = 20_000, 1.3  # events; fewer are soon measured again
_STANDARD_ERRORS, _LEAST_LOSS = 2.33, 0.03

log = logging.getLogger(__name__)


class Incumbent(NamedTuple):
    model: Model[Any]
    head: int
    encoder: EncoderMark | None
    metrics: Mapping[str, float]

    @classmethod
    def load(cls, deployment: Deployment, name: str) -> Self | None:
        """None if there is none that loads, as a new training is the cure for that.

        A model store that is down raises, or its outage would let a worse successor through unjudged.
        """
        with deployment.db.read() as connection:
            if (bundle := versions.live(connection).get(name)) is None:
                return None
            version = versions.live_version(connection, name)
        try:
            manifest, arrays = deployment.bundles.load(bundle)
        except (Lost, BundleError) as error:
            log.warning("%s", error)
            return None
        model = restore(manifest.model, manifest.params, arrays)
        return cls(model, bundle.head, manifest.encoder, version.metrics if version else {})

    def bequest(self, events: int) -> dict[str, float]:
        """Its metrics, for a successor that started from it; none if the log has changed much since those."""
        measured = self.metrics.get("measured_at", self.metrics.get("events", 0))
        if measured >= _LEAST_TO_BEQUEATH and 1 / _MOST_GROWTH <= events / measured <= _MOST_GROWTH:
            return {**self.metrics, "resumed": 1, "measured_at": measured}
        return {}

    def spare(self, head: int) -> int:
        """How many of the latest events its successor does without, so that both can be judged on them."""
        count = int(min((head - self.head) / 2, _SPARED_SHARE * head, _MOST_SPARED))
        return count if count >= _LEAST_SPARED else 0

    def objection(self, successor: Model[Any], data: Snapshot, spared: int, run: Run) -> str | None:
        """Why the successor is clearly worse on the last events of `data`, if it is."""
        exam = Exam(data, Plan("replay", test_share=spared / len(data.events), most_lists=_MOST_SPARED))
        old, new = (
            exam.gains(self.model, run.part(0, 0.5).report),
            exam.gains(successor, run.part(0.5, 1).report),
        )
        if not is_clearly_worse(old, new):
            return None
        return (
            f"On {len(new)} events that neither had seen, its NDCG@10 was {new.mean():.3f} and the live "
            f"version's {old.mean():.3f}. So it was kept but not made live."
        )


def is_clearly_worse(old: Floats, new: Floats) -> bool:
    """By a paired test at the 1% level, and by enough to matter."""
    if len(new) < 2:
        return False
    doubt = _STANDARD_ERRORS * np.std(old - new, ddof=1) / np.sqrt(len(new))
    return bool(np.mean(old - new) > max(doubt, _LEAST_LOSS * old.mean()))
