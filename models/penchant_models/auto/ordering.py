"""Trains the blend's network."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from penchant_models.auto.blend import Blend
from penchant_models.auto.member import Feature
from penchant_models.auto.replay import Cases
from penchant_models.data import Flags, Floats
from penchant_models.learning.torch_loop import Objective

_WIDTHS = 32, 8
_ABSENCE = 0.05  # how often a member is left out in training, so that the others learn to do without it
_LEAST_SPREAD = 0.05
_AT_ONCE = 512


class Ordering(Objective):
    """A row is a case. Features are standardised here, and `blend` takes that back.

    `settle` is called once, before the held cases join the others, and gives the features that stay.
    """

    def __init__(
        self,
        cases: Cases,
        features: Sequence[Feature],
        optional: Sequence[slice],
        plain: Blend,
        settle: Callable[[], Flags],
        device: str,
    ) -> None:
        super().__init__()
        self.rows = self.cases = len(cases.user)
        self._features, self._log_counts, self._wanted = (
            torch.from_numpy(column).to(device) for column in cases[:3]
        )
        self._plain, seen = plain, cases.sample()
        self.mean = nn.Buffer(torch.tensor(seen.mean(axis=0)))
        self.spread = nn.Buffer(torch.tensor(seen.std(axis=0) + _LEAST_SPREAD))
        self.weights = nn.Buffer(torch.tensor(plain.fixed + plain.learned))
        unbound = np.array([feature.floor is None for feature in features])
        self.varies = nn.Buffer(torch.tensor(unbound & (plain.low < plain.high)))
        self.present = nn.Buffer(torch.ones(len(features)))
        self.owners = nn.Buffer(torch.zeros(len(optional), len(features)))
        for row, columns in zip(self.owners, optional, strict=True):
            row[columns] = 1
        self.change = nn.Parameter(torch.zeros(len(features)))
        self.first, self.second = nn.Linear(len(features), _WIDTHS[0]), nn.Linear(*_WIDTHS)
        self.last = nn.Parameter(torch.randn(_WIDTHS[1]) * 0.01)
        self.settle: Callable[[], Flags] | None = settle

    def _standard(self) -> Blend:
        return self._plain._replace(
            learned=self.weights * self.spread + self.change * self.varies,
            first=self.first.weight.T * self.varies[:, None],
            first_bias=self.first.bias,
            second=self.second.weight.T,
            second_bias=self.second.bias,
            last=self.last,
        )

    def _scores(self, rows: Tensor, present: Tensor) -> Tensor:
        features = torch.addcmul(
            -self.mean / self.spread * present, self._features[rows].float(), present / self.spread
        )
        scores: Tensor = self._standard().within(features)
        return scores

    def loss(self, rows: Tensor) -> Tensor:
        present: Tensor = self.present
        if self.training and self.settle:
            absent = torch.rand(len(rows), 1, len(self.owners), device=rows.device) < _ABSENCE
            present = 1 - absent.float() @ self.owners
        return -(
            (self._scores(rows, present) + self._log_counts[rows]).log_softmax(1) * self._wanted[rows]
        ).sum()

    def error(self, rows: Tensor) -> Tensor:
        return torch.stack([self.loss(part) for part in rows.split(_AT_ONCE)]).sum() / len(rows)

    def stop_holding_back(self) -> None:
        if self.settle:
            self.present.copy_(torch.tensor(self.settle()))
            self.settle = None

    @torch.no_grad()
    def scores(self, first: int, present: Flags) -> Floats:
        """Of the cases from this one on, with some features at their mean."""
        rows, kept = torch.arange(first, self.rows).to(self.mean.device), torch.tensor(present).to(self.mean)
        return torch.cat([self._scores(part, kept) for part in rows.split(_AT_ONCE)]).cpu().numpy()

    @torch.no_grad()
    def blend(self) -> Blend:
        """For the features that are present, as they come."""
        standard, kept = self._standard(), self.present > 0
        fixed, low, high = torch.tensor(np.array(self._plain[:3])).to(self.mean)[:, kept]
        learned, first = (
            (standard.learned / self.spread)[kept] - fixed,
            (standard.first / self.spread[:, None])[kept],
        )
        parts = fixed, low, high, learned, first, standard.first_bias - self.mean[kept] @ first, *standard[6:]
        return Blend(*(part.numpy(force=True) for part in parts))
