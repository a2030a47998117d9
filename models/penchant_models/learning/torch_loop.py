"""The one training loop of every torch module."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import ClassVar

import torch

from penchant_models.learning.peers import Peers
from penchant_models.learning.stopping import learn
from penchant_models.run import Run, TrainingError

_NO_ROOM = "The GPU ran out of memory. Use fewer factors, or set the device to cpu."
_STEPS_AN_EPOCH = 100
_LEAST_BATCH = 128  # cases
_RESUMING = (0.2, 0.07)  # shares of the learning rate
_HELD_SHARE, _MOST_HELD = 0.05, 30_000  # cases


class Objective(torch.nn.Module, ABC):
    """A module that holds its training rows in random order. A row has one or more cases to predict."""

    mixed_precision: ClassVar[bool] = False
    most_batch: ClassVar[int] = 65_536  # cases
    rows: int
    cases: int

    @abstractmethod
    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        """These rows' part of the whole loss."""

    @abstractmethod
    def error(self, rows: torch.Tensor) -> torch.Tensor:
        """Their cases' mean error, without any penalty."""

    def stop_holding_back(self) -> None:
        """Called before each of the last epochs, which learn from everything."""


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[None]:
    with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        torch.manual_seed(seed)
        yield


@contextmanager
def training(seed: int, device: str) -> Iterator[None]:
    """Build and train a module within this.

    A second thread barely speeds up steps this small, and with one a seed repeats on any number of cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's means for rare ids decay into numbers that are slow to handle
    try:
        with _seeded(seed, device):
            yield
    except torch.OutOfMemoryError as error:
        raise TrainingError(_NO_ROOM) from error
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


class TorchLearner:
    """AdamW on shuffled batches, with the last `held` rows held back."""

    def __init__(
        self, objective: Objective, *, held: int, rate: float, decay: float = 0, device: str, run: Run
    ) -> None:
        self._objective, self._device, self._rate = objective.to(device), device, rate
        self._held_rows, self.held = held, held * objective.cases // objective.rows
        self._batch = min(max(objective.cases // _STEPS_AN_EPOCH, _LEAST_BATCH), objective.most_batch)
        # Under Adam, decay pulls as hard as the root of the number of steps that an epoch has.
        decay /= math.sqrt(max(1, objective.cases / self._batch / _STEPS_AN_EPOCH))
        self._optimizer = torch.optim.AdamW(objective.parameters(), rate, weight_decay=decay, fused=True)
        mixed = objective.mixed_precision and (device == "cuda" or run.rehearse_gpu)
        # float16 has so narrow a range that its gradients must be scaled. Older GPUs have nothing else.
        narrow = mixed and device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self._precision = partial(torch.autocast, device, torch.float16 if narrow else torch.bfloat16, mixed)
        self._scaler = torch.GradScaler(device, enabled=narrow)
        self._peers = Peers(objective, objective.loss) if run.peers > 1 else None

    def epoch(self, pace: float, *, everything: bool) -> None:
        if everything:
            self._objective.stop_holding_back()
        objective = self._objective.train()
        self._optimizer.param_groups[0]["lr"] = self._rate * pace
        count = objective.rows if everything else objective.rows - self._held_rows
        size = max(1, self._batch * objective.rows // objective.cases)
        order, loss_of = torch.randperm(count, device=self._device), objective.loss
        if self._peers:
            order, loss_of = self._peers.agreed(order), self._peers.loss
        for batch in order.tensor_split(max(1, count // size)):
            self._optimizer.zero_grad()
            with self._precision():
                loss = loss_of(batch) / self._batch
            torch.autograd.backward(self._scaler.scale(loss))
            self._scaler.step(self._optimizer)
            self._scaler.update()

    @torch.no_grad()
    def error(self) -> float:
        """On all rows if none is held. Whatever is drawn at random is the same each time."""
        rows = self._objective.eval().rows
        with _seeded(0, self._device):
            first = rows - (self._held_rows or rows)
            error = self._objective.error(torch.arange(first, rows, device=self._device))
        return float(self._peers.agreed(error) if self._peers else error)

    def checkpoint(self) -> Callable[[], object]:
        return partial(self._objective.load_state_dict, deepcopy(self._objective.state_dict()))


def resume_network(objective: Objective, *, rate: float, decay: float, device: str, run: Run) -> None:
    """A few gentle passes, for a module that is nearly trained."""
    objective.to(device)
    if not objective.rows:
        return
    learner = TorchLearner(objective, held=0, rate=rate, decay=decay, device=device, run=run)
    for done, pace in enumerate(_RESUMING, 1):
        learner.epoch(pace, everything=True)
        run.report(done / len(_RESUMING))


def train_network(
    objective: Objective, *, rate: float, decay: float, epochs: int, device: str, run: Run
) -> None:
    held = int(objective.rows * min(_HELD_SHARE, _MOST_HELD / objective.cases))
    learn(TorchLearner(objective, held=held, rate=rate, decay=decay, device=device, run=run), epochs, run)
