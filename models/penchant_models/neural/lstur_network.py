"""LSTUR's two encoders."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from penchant_models.data import Floats
from penchant_models.neural.fields import Inputs
from penchant_models.neural.lstur_params import LsturParams
from penchant_models.neural.parts import Bags, spans, table, take, tensor, thinned, widened
from penchant_models.neural.titles import Titles

_QUERY_WIDTH = 16
_WINDOW = 3
_MEANING_LENGTH = 2.0


class Sizes(NamedTuple):
    slots: int
    labels: int
    meaning: int


class Articles(NamedTuple):
    """What describes some items."""

    words: Tensor
    starts: Tensor
    bags: Bags
    meanings: Tensor  # the title's gist, then what a pretrained encoder makes of it

    @classmethod
    def of(cls, titles: Titles, inputs: Inputs, device: str = "cpu") -> Self:
        bags = Bags.of(inputs.labels, inputs.slots, device)
        return cls(
            tensor(titles.words, device),
            tensor(titles.starts, device),
            bags,
            tensor(np.hstack([titles.gists, inputs.meanings]), device),
        )


class TitleEncoder(nn.Module):
    """Word vectors, a convolution and additive attention. Titles lie end to end, so none is padded."""

    def __init__(self, words: Floats, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.words = nn.Buffer(functional.normalize(tensor(words)), persistent=False)
        self.convolution = nn.Linear(_WINDOW * words.shape[1], width, bias=False)
        self.attention = nn.Sequential(nn.Linear(width, _QUERY_WIDTH), nn.Tanh(), nn.Linear(_QUERY_WIDTH, 1))

    def forward(self, articles: Articles, chosen: Tensor) -> Tensor:
        starts = articles.starts[chosen]
        places, owners = spans(starts, articles.starts[chosen + 1] - starts)
        words = thinned(
            take(self.words, articles.words[places]), self.dropout * self.training, (len(places), 1)
        )
        joined = (owners[1:] == owners[:-1])[:, None]
        before = functional.pad(words[:-1] * joined, (0, 0, 1, 0))[: len(words)]
        after = functional.pad(words[1:] * joined, (0, 0, 0, 1))[: len(words)]
        contexts = self.convolution(torch.cat([before, words, after], 1)).relu()
        weights = self.attention(contexts).float().clamp(-20, 20).exp()
        weighed = torch.cat([contexts * weights, weights], 1)
        sums = weighed.new_zeros(len(chosen), weighed.shape[1]).index_add(0, owners, weighed)
        return sums[:, :-1] / sums[:, -1:].clamp(min=1e-12)


class Lstur(nn.Module):
    """An item's vector is [title, topic, subtopic, other labels] plus its id's, its meanings and a bias."""

    def __init__(self, params: LsturParams, sizes: Sizes, words: Floats) -> None:
        super().__init__()
        self.variant, self.width, self.dropout = params.variant, params.factors, params.dropout
        slot = self.width // (2 if len(words) else 1) // max(1, sizes.slots)
        self.labels = table(sizes.labels, slot, 0.1)
        self.title = (
            TitleEncoder(words, self.width - slot * sizes.slots, self.dropout) if len(words) else None
        )
        self.appeal = table(self.width, 1, 0.0)
        short = {"ini": self.width, "short": self.width, "con": self.width // 2, "long": 0}[self.variant]
        self.long_width = {"ini": self.width, "short": 0}.get(self.variant, self.width - short)
        self.gru = nn.GRU(self.width, short, batch_first=True) if short else None
        self.parts = (self.width, words.shape[1], sizes.meaning, 1)
        pooled = sum(self.parts[:-1]) if params.pooling and short else 0
        self.pooling = nn.Parameter(torch.ones(pooled))
        self.emphasis = nn.Buffer(torch.ones(sum(self.parts)))

    def items(self, articles: Articles, chosen: Tensor, ids: Tensor | None = None) -> Tensor:
        vectors = articles.bags.embed(self.labels, chosen, self.dropout * self.training)
        if self.title is not None:
            vectors = torch.cat([self.title(articles, chosen), vectors], 1)
        vectors = widened(vectors, self.width)
        bias = (vectors @ self.appeal).float()
        if ids is not None:
            vectors, bias = vectors + ids[:, :-1], bias + ids[:, -1:]
        return torch.cat([vectors, _MEANING_LENGTH * take(articles.meanings, chosen), bias], 1)

    def users(self, clicked: Tensor, long_term: Tensor) -> Tensor:
        """Each user's vector before any of their clicked items, and after each."""
        count, steps, width = clicked.shape
        clicked = thinned(clicked[..., :-1], self.dropout * self.training, (count, 1, width - 1))
        long_term = long_term[:, None]
        states = long_term.expand(-1, steps + 1, -1)
        if self.gru is not None:
            start = long_term if self.variant == "ini" else clicked.new_zeros(count, 1, self.gru.hidden_size)
            # Under autocast, cuDNN may run a GRU in float16 even where gradients are not being scaled.
            with torch.autocast(clicked.device.type, enabled=False):
                later = (
                    [self.gru(clicked[..., : self.width].contiguous(), start.transpose(0, 1).contiguous())[0]]
                    if steps
                    else []
                )
            short_term = torch.cat([start, *later], 1)
            states = torch.cat([short_term, states], 2) if self.variant == "con" else short_term
        states = widened(states, width - 1)
        if len(self.pooling):
            means = clicked.cumsum(1) / torch.arange(1, steps + 1, device=clicked.device)[:, None]
            states = states + functional.pad(means * self.pooling, (0, 0, 1, 0))
        return functional.pad(states, (0, 1), value=1.0) * self.emphasis
