"""What a training is given besides its data, and how it says that it cannot go on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

Device = Literal["auto", "cpu", "cuda"]


class TrainingError(Exception):
    """Training cannot give a usable model. The message is for the user and says what to change."""

    @classmethod
    def diverged(cls) -> Self:
        return cls("Training diverged. Lower the learning rate or raise the regularization.")


@dataclass
class Run:
    """One training's surroundings. `report` takes the share done, and raises to cancel."""

    wanted: Device = "auto"
    report: Callable[[float], None] = lambda done: None
    devices: set[str] = field(default_factory=set)  # those used so far, by any part
    rehearse_gpu: bool = False  # takes the GPU's way through torch, but on the CPU
    earlier: object = None  # a version of the same model and data, to start from
    clock: Callable[[], float] = lambda: 0.0  # seconds. Without one, a time budget rests on estimates.
    learning: str = ""  # the name of the model or member that is being fitted
    curves: dict[str, list[float]] = field(default_factory=dict)  # by that name: each epoch's held-out error

    @property
    def device(self) -> str:
        return "cuda" if "cuda" in self.devices else "cpu"

    def part(self, start: float, end: float) -> "Run":
        """For a step that stands for this stretch of the whole."""
        return replace(self, report=lambda done: self.report(start + done * (end - start)))

    def on_gpu(self, *, present: bool, remedy: str) -> bool:
        """Decides where to train, and records it."""
        if self.wanted == "cuda" and not present:
            raise TrainingError(f"The device is set to cuda, but no GPU can be used. {remedy}")
        chosen = present and self.wanted != "cpu"
        self.devices.add("cuda" if chosen else "cpu")
        return chosen
