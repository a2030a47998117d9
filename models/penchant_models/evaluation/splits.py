"""Which events a model learns from, and which it is judged on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from penchant_models.data import Events, Flags, Kind, Snapshot

Split = Literal["time", "random", "last", "replay"]


@dataclass(frozen=True)
class Plan:
    """How to evaluate."""

    split: Split = "time"
    test_share: float = 0.2
    k: int = 10
    sampled: int | None = None  # rank among this many other items, instead of the whole catalogue
    repeats: bool = False
    most_lists: int = 2_000
    most_ratings: int = 100_000
    seed: int = 0

    @property
    def is_chronological(self) -> bool:
        return self.split in ("time", "replay")

    def held(self, events: Events) -> Flags:
        """Marks the test events."""
        held = np.zeros(len(events), bool)
        count = round(len(events) * self.test_share)
        if self.is_chronological:
            held[len(events) - count :] = True
        elif self.split == "random":
            held[np.random.default_rng(self.seed).permutation(len(events))[:count]] = True
        else:
            rows = np.flatnonzero(events.kind != Kind.IMPRESSION)[::-1]
            _, newest, counts = np.unique(events.user[rows], return_index=True, return_counts=True)
            held[rows[newest[counts > 1]]] = True
        return held

    def training_part(self, data: Snapshot) -> Snapshot:
        return replace(data, events=data.events[~self.held(data.events)])
