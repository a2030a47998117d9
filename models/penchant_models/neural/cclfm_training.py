"""CCLFM as a torch module, with its loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from penchant_models.data import Floats, Keys
from penchant_models.learning.torch_loop import Objective
from penchant_models.neural.cclfm_params import CclfmParams
from penchant_models.neural.convolution import convolve, feature_count, spectra
from penchant_models.neural.fields import Inputs
from penchant_models.neural.parts import Bags, id_masking, masked, table, take, tensor

_SPREAD = 0.03  # of the first vectors
_SLOT_MASKING = 0.1


class Side(nn.Module):
    """The users' or the items' vectors: the id's, one for each slot of attributes, the meaning's, and a 1.

    The 1 lets the other side's vector into the score by itself, which serves as its bias.
    """

    def __init__(self, inputs: Inputs, counts: Keys, factors: int, device: str) -> None:
        super().__init__()
        parts = inputs.slots + bool(inputs.meanings.shape[1])
        part = (factors - 1) // max(1, parts)
        self.width = factors + part * parts + 1
        self.ids = table(len(counts), factors, _SPREAD)
        self.labels = table(inputs.labels.shape[1], part, _SPREAD)
        self.meaning = table(inputs.meanings.shape[1], part * (parts - inputs.slots), _SPREAD)
        self._bags, self._meanings = (
            Bags.of(inputs.labels, inputs.slots, device),
            tensor(inputs.meanings, device),
        )
        self._masking = tensor(id_masking(counts, described=bool(parts)), device)

    def forward(self, chosen: Tensor) -> Tensor:
        ids = take(self.ids, chosen)
        ids = masked(ids, self._masking[chosen]) if self.training else ids
        labels = self._bags.embed(self.labels, chosen, _SLOT_MASKING * self.training)
        joined = torch.cat([ids, labels, (self._meanings[chosen] @ self.meaning).float()], 1)
        return functional.pad(joined, (0, 1), value=1.0)

    @torch.no_grad()
    def vectors(self) -> Floats:
        vectors: Floats = self.eval()(torch.arange(len(self.ids), device=self.ids.device)).cpu().numpy()
        return vectors


class Cclfm(Objective):
    """A row is a pair of a user and an item, with its standardised rating if ratings are the target."""

    mixed_precision = True
    most_batch = 2_048

    def __init__(
        self,
        users: Side,
        items: Side,
        pairs: tuple[Keys, Keys],
        ratings: Floats | None,
        params: CclfmParams,
        device: str,
    ) -> None:
        super().__init__()
        self.users, self.items = users, items
        self._count = feature_count(users.width, items.width)
        self.head = nn.Parameter(torch.randn(self._count) * 0.2)
        self.bias = nn.Parameter(torch.zeros(()))
        self.rows = self.cases = len(pairs[0])
        order = np.random.default_rng(params.seed).permutation(self.rows)
        self._user, self._item = (tensor(column[order], device) for column in pairs)
        self._ratings = None if ratings is None else tensor(ratings[order], device)
        self._negatives = params.negatives if ratings is None else 0

    def loss(self, rows: Tensor) -> Tensor:
        others = torch.randint(len(self.items.ids), (len(rows), self._negatives), device=rows.device)
        users = self._spectra(self.users, self._user[rows, None])
        items = self._spectra(self.items, torch.cat([self._item[rows, None], others], 1))
        scores = (
            functional.hardtanh(convolve(torch, users, items, self._count)) @ self.head
        ).float() + self.bias
        if self._ratings is not None:
            return (scores[:, 0] - self._ratings[rows]).square().sum()
        return functional.softplus(-scores[:, 0]).sum() + functional.softplus(scores[:, 1:]).sum()

    def error(self, rows: Tensor) -> Tensor:
        return torch.stack([self.loss(part) for part in rows.split(self.most_batch)]).sum() / len(rows)

    def _spectra(self, side: Side, chosen: Tensor) -> Tensor:
        distinct, found = chosen.unique(return_inverse=True)
        return torch.view_as_complex(
            take(torch.view_as_real(spectra(torch, side(distinct), self._count)), found)
        )
