"""The one training loop of every torch module."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import torch

from penchant_models.model import TrainingError

_NO_ROOM = "The GPU ran out of memory. Use fewer factors, or set the device to cpu."
_STEPS_AN_EPOCH = 100
_LEAST_BATCH, _MOST_BATCH = 128, 65_536


class Objective(torch.nn.Module, ABC):
    """A module that holds its training rows, with the held ones last."""

    @abstractmethod
    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        """These rows' part of the whole loss."""

    @abstractmethod
    def error(self, rows: torch.Tensor) -> torch.Tensor:
        """Their mean error, without any penalty."""


class TorchLearner:
    """Adam on shuffled batches. On the CPU, a seed gives the same model again."""

    def __init__(
        self, objective: Objective, *, rows: int, held: int, rate: float, seed: int, device: str
    ) -> None:
        self._objective, self._device = objective.to(device), device
        self._rows, self.held, self._rate = rows, held, rate
        self._optimizer = torch.optim.Adam(objective.parameters(), rate)
        self._dice = torch.Generator(device).manual_seed(seed)

    def epoch(self, pace: float, *, everything: bool) -> None:
        self._objective.train()
        self._optimizer.param_groups[0]["lr"] = self._rate * pace
        count = self._rows if everything else self._rows - self.held
        size = min(max(count // _STEPS_AN_EPOCH, _LEAST_BATCH), _MOST_BATCH)
        for batch in torch.split(torch.randperm(count, generator=self._dice, device=self._device), size):
            self._optimizer.zero_grad()
            try:
                torch.autograd.backward(self._objective.loss(batch) / size)
                self._optimizer.step()
            except torch.OutOfMemoryError as error:
                raise TrainingError(_NO_ROOM) from error

    @torch.no_grad()
    def error(self) -> float:
        """On all rows if none is held."""
        self._objective.eval()
        first = self._rows - (self.held or self._rows)
        return float(self._objective.error(torch.arange(first, self._rows, device=self._device)))

    def checkpoint(self) -> Callable[[], object]:
        return partial(self._objective.load_state_dict, deepcopy(self._objective.state_dict()))
