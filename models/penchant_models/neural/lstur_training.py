"""LSTUR's loss, which predicts every click of a stretch from one pass of the GRU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from penchant_models.clicks import Clicks
from penchant_models.data import Arrays, Flags, Floats, Keys
from penchant_models.learning.torch_loop import Objective
from penchant_models.neural.emphasis import emphasis
from penchant_models.neural.lstur_network import Articles, Lstur
from penchant_models.neural.lstur_params import LsturParams
from penchant_models.neural.parts import id_masking, masked, table, take, tensor

_RIVALS = 384  # drawn once a batch, for the clicks that came from no shown list
_RIVAL_POWER = 0.75  # of an item's clicks, by which it is drawn
_OUT = -1e4  # the score of an item that was no rival
_NEVER = 2**31 - 1
_SHORT = 8  # clicks. Stretches no longer than this are not padded to the length of the others.
_ITEMS_AT_ONCE, _ROWS_AT_ONCE = 2_048, 256
_SPARED_NEGATIVES = 32


class _Batch(NamedTuple):
    """Some clicks, each with its user's vector just before. The first of them came from shown lists."""

    targets: Tensor
    users: Tensor  # one for each row
    row: Tensor
    states: Tensor
    clicked: Tensor
    passed: Tensor
    rivals: Tensor


def _log_total(states: Tensor, rivals: Tensor, log_odds: Tensor, out: Tensor) -> Tensor:
    """The log-sum-exp of each state's scores. Its gradient is taken through the softmax's mean rival,
    which spares several passes over the table of scores.
    """
    with torch.no_grad():
        scores = torch.addmm(-log_odds, states, rivals.T).float().masked_fill_(out, _OUT)
        shares = scores.softmax(1)
        total = scores.amax(1) - shares.amax(1).log()
    mean = (shares @ rivals * states).sum(1)
    return total + mean - mean.detach()


class NextClick(Objective):
    """A row is a stretch of one user's clicks."""

    mixed_precision = True
    most_batch = 2_048

    def __init__(
        self, network: Lstur, clicks: Clicks, spared: Flags, articles: Articles, params: LsturParams
    ) -> None:
        super().__init__()
        self.network, self._articles, self._params = network, articles, params
        self._device = device = str(articles.meanings.device)
        self.long_term = table(len(clicks.users), network.long_width, 0.0)
        self.ids = table(len(clicks.items), params.factors + 1, 0.01) if params.ids else None
        windows = clicks.windows(params.window)
        order = np.random.default_rng(params.seed).permutation(len(windows[0]))
        self._starts, self._lengths, self._opens = (tensor(column[order], device) for column in windows)
        self.rows, self.cases = len(order), len(clicks.item)
        self._clicks = {name: tensor(column, device) for name, column in clicks._asdict().items()}
        self._pairs, self._first_turns = (tensor(column, device) for column in clicks.first_turns())
        counts = np.bincount(clicks.item, minlength=len(clicks.items))
        described = len(articles.bags.features) or articles.meanings.numel()
        self._id_masking = tensor(id_masking(counts, described=bool(described)), device)
        odds = (counts + 1.0) ** _RIVAL_POWER
        odds /= odds.sum()
        self._odds, self._ladder = tensor(odds.astype(np.float32), device), tensor(odds.cumsum()[:-1], device)
        self._spared, self.emphasis = tensor(spared, device), network.emphasis.clone()

    @torch.no_grad()
    def start_from(self, network: Arrays, long_term: Floats, ids: Floats) -> None:
        self.network.load_state_dict({name: tensor(array) for name, array in network.items()})
        self.emphasis = self.network.emphasis.clone()
        self.network.emphasis.fill_(1)
        self.long_term.copy_(tensor(long_term))
        if self.ids is not None:
            self.ids.copy_(tensor(ids))

    def focus(self, turn: int) -> None:
        """Keeps the stretches with a click from this turn on, and as many older ones against forgetting."""
        new = self._clicks["turn"][self._starts + self._lengths - 1] >= turn
        kept = new | ((~new).cumsum(0) <= new.sum())
        self._starts, self._lengths, self._opens = self._starts[kept], self._lengths[kept], self._opens[kept]
        self.rows, self.cases = len(self._starts), int(self._lengths.sum())

    def loss(self, rows: Tensor) -> Tensor:
        return self._losses(rows).sum()

    def error(self, rows: Tensor) -> Tensor:
        losses = torch.cat([self._losses(part) for part in rows.split(_ROWS_AT_ONCE)])
        return losses.sum() / max(1, len(losses))

    def stop_holding_back(self) -> None:
        """Weighs the parts of the score on the spared clicks, which then join the others."""
        before = torch.cat([self._spared.new_zeros(1), self._spared]).cumsum(0)
        rows = (before[self._starts + self._lengths] > before[self._starts]).nonzero()[:, 0]
        if not len(rows):
            return
        products = []
        with torch.no_grad():
            for part in rows.split(_ROWS_AT_ONCE):
                batch = self.eval()._batch(part, rows[:0], _SPARED_NEGATIVES, spared=True)
                products.append(torch.cat([batch.clicked[:, None], batch.passed], 1) * batch.states[:, None])
        self.emphasis = tensor(emphasis(torch.cat(products).cpu().numpy(), self.network.parts))
        self._spared[:] = False

    def _losses(self, rows: Tensor) -> Tensor:
        rivals, log_odds = self._draw_rivals()
        batch = self._batch(rows, rivals, self._params.negatives, spared=False)
        sizes = [len(batch.passed), len(batch.states) - len(batch.passed)]
        listed, unlisted = batch.states.split(sizes)
        out = self._no_rival(batch.users, batch.row[len(listed) :], batch.targets[len(listed) :], rivals)
        passed = (batch.passed * listed[:, None]).sum(2).logsumexp(1)
        against = torch.cat([passed, _log_total(unlisted, batch.rivals, log_odds, out)])
        return functional.softplus(against - (batch.states * batch.clicked).sum(1))

    def _batch(self, rows: Tensor, rivals: Tensor, negatives: int, *, spared: bool) -> _Batch:
        clicks, lengths = self._clicks, self._lengths[rows]
        steps = torch.arange(int(lengths.max()), device=self._device)
        places = self._starts[rows, None] + torch.minimum(steps, lengths[:, None] - 1)
        wanted = (steps < lengths[:, None]) & ((steps > 0) | self._opens[rows, None])
        wanted &= self._spared[places] == spared
        listed = clicks["passed_count"][places] > 0
        with_list = (wanted & listed).nonzero()
        row, step = torch.cat([with_list, (wanted & ~listed).nonzero()]).T
        targets, users = places[row, step], clicks["user"][places[:, 0]]
        needed = [clicks["item"][places], self._draw_passed(targets[: len(with_list)], negatives), rivals]
        # Each distinct item is encoded once.
        distinct, found = torch.cat([part.flatten() for part in needed]).unique(return_inverse=True)
        pieces = found.split([part.numel() for part in needed])
        history, passed, rivals = (piece.view_as(part) for piece, part in zip(pieces, needed, strict=True))
        items = self._item_vectors(distinct)
        states = self._states(users, items, history, lengths, row, step)
        return _Batch(
            targets, users, row, states, *(take(items, at) for at in (history[row, step], passed, rivals))
        )

    def _item_vectors(self, items: Tensor) -> Tensor:
        ids = None if self.ids is None else take(self.ids, items)
        if ids is not None and self.training:
            ids = masked(ids, self._id_masking[items])
        return self.network.items(self._articles, items, ids)

    def _states(
        self, users: Tensor, items: Tensor, history: Tensor, lengths: Tensor, row: Tensor, step: Tensor
    ) -> Tensor:
        """The user's vector before each of these steps."""
        long_term = masked(take(self.long_term, users), self._params.masking if self.training else 0)
        states: list[Tensor] = []
        first = torch.zeros_like(lengths)
        for group in filter(len, ((lengths <= _SHORT).nonzero()[:, 0], (lengths > _SHORT).nonzero()[:, 0])):
            longest = int(lengths[group].max())
            first[group] = sum(map(len, states)) + longest * torch.arange(len(group), device=self._device)
            clicked = take(items, history[group, : longest - 1])
            states.append(self.network.users(clicked, take(long_term, group)).flatten(0, 1))
        return take(torch.cat(states), first[row] + step)

    def _draw_passed(self, targets: Tensor, negatives: int) -> Tensor:
        first, count = (self._clicks[name][targets, None] for name in ("passed_from", "passed_count"))
        draws = torch.randint(2**31, (len(targets), negatives), device=self._device)
        return self._clicks["passed"][first + draws % count]

    def _draw_rivals(self) -> tuple[Tensor, Tensor]:
        """Items, and the logarithm of how often each is expected, which makes them stand for all."""
        if len(self._odds) <= _RIVALS:
            return torch.arange(len(self._odds), device=self._device), torch.zeros_like(self._odds)
        rungs = torch.rand(_RIVALS, dtype=torch.float64, device=self._device)
        rivals = torch.searchsorted(self._ladder, (rungs + torch.arange(_RIVALS).to(rungs)) / _RIVALS)
        return rivals, (_RIVALS * self._odds[rivals]).log()

    def _no_rival(self, users: Tensor, row: Tensor, targets: Tensor, rivals: Tensor) -> Tensor:
        """Marks the clicked item itself, those that did not exist yet, and those the user was done with."""
        turn, item = (self._clicks[name][targets, None].int() for name in ("turn", "item"))
        out = (self._clicks["debut"][rivals].int() > turn) | (item == rivals.int())
        if len(self._pairs):
            asked = users[:, None] * len(self._odds) + rivals
            found = torch.searchsorted(self._pairs, asked).clamp(max=len(self._pairs) - 1)
            had_at = torch.where(self._pairs[found] == asked, self._first_turns[found], _NEVER)
            out |= take(had_at.int(), row) < turn
        return out

    def all_items(self) -> Floats:
        parts = torch.arange(len(self._odds), device=self._device).split(_ITEMS_AT_ONCE)
        with torch.no_grad():
            return torch.cat([self.eval()._item_vectors(part) for part in parts]).cpu().numpy()

    def latest_states(self, users: Keys, items: Floats) -> Floats:
        """These users' vectors after their newest click."""
        clicks, vectors = self.eval()._clicks, tensor(items, self._device)
        states = [vectors[:0]]
        for part in tensor(users, self._device).split(_ROWS_AT_ONCE) if len(users) else ():
            first, after = (torch.searchsorted(clicks["user"], part + n) for n in (0, 1))
            lengths = (after - first).clamp(max=self._params.window)
            steps = torch.arange(int(lengths.max()) + 1, device=self._device)
            places = torch.minimum((after - lengths)[:, None] + steps, after[:, None] - 1)
            row = torch.arange(len(part), device=self._device)
            with torch.no_grad():
                states.append(self._states(part, vectors, clicks["item"][places], lengths + 1, row, lengths))
        return torch.cat(states).cpu().numpy()
