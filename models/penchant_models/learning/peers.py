"""Shares each batch of the torch loop among processes that torch.distributed has joined."""

from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


class _Loss(nn.Module):
    """DistributedDataParallel follows only what goes through `forward`."""

    def __init__(self, module: nn.Module, loss: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.module, self._loss = module, loss

    def forward(self, rows: Tensor) -> Tensor:
        return self._loss(rows)


class Peers:
    """Every peer holds all rows. Batches keep their size and number, so no parameter needs retuning."""

    def __init__(self, module: nn.Module, loss: Callable[[Tensor], Tensor]) -> None:
        self._rank, self._count = distributed.get_rank(), distributed.get_world_size()
        self._shared = DistributedDataParallel(
            _Loss(module, loss), broadcast_buffers=False, find_unused_parameters=True
        )
        if self._rank:
            # With one seed, all would draw the same negatives and masks.
            torch.manual_seed(torch.initial_seed() + (self._rank << 24))

    def agreed(self, value: Tensor) -> Tensor:
        """The first peer's value, so that all take the same batches and stop at the same epoch."""
        distributed.broadcast(value, 0)
        return value

    def loss(self, rows: Tensor) -> Tensor:
        """Of this peer's share of the rows, weighed so that the peers' mean gradient is that of them all."""
        own = rows[self._rank :: self._count]
        # A peer without a row must still take part in the exchange.
        loss: Tensor = self._shared(own) * self._count if len(own) else self._shared(rows[:1]) * 0
        return loss
