"""What a training is given besides its data, and how it says that it cannot go on."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self

if TYPE_CHECKING:
    from penchant_models.data import Snapshot

Device = Literal["auto", "cpu", "cuda"]


class TrainingError(Exception):
    """Training cannot give a usable model. The message is for the user and says what to change."""

    @classmethod
    def diverged(cls) -> Self:
        return cls("Training diverged. Lower the learning rate or raise the regularization.")


class Step[T](NamedTuple):
    """Work that needs nothing from the steps beside it. It and its result must survive pickling."""

    work: Callable[["Snapshot", "Run"], T]
    run: "Run"
    network: bool = False  # whether it trains one torch module, which several processes can share


class Cluster(Protocol):
    """Runs steps on other machines."""

    def results[T](self, data: "Snapshot", steps: Iterable[Step[T]], *, paced: bool) -> Generator[T]: ...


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
    cluster: Cluster | None = None
    peers: int = 1  # the processes, joined by torch.distributed, that all run this same training

    @property
    def device(self) -> str:
        return "cuda" if "cuda" in self.devices else "cpu"

    def part(self, start: float, end: float) -> "Run":
        """For a step that stands for this stretch of the whole."""
        return replace(self, report=lambda done: self.report(start + done * (end - start)))

    def results[T](self, data: "Snapshot", steps: Iterable[Step[T]], *, paced: bool = False) -> Generator[T]:
        """Each step's result as it ends. Without a cluster they run here, and each is drawn in its turn.

        A cluster draws them all at once, or if `paced`, only as it has room.
        """
        if self.cluster:
            return self.cluster.results(data, steps, paced=paced)
        return (step.work(data, step.run) for step in steps)

    def on_gpu(self, *, present: bool, remedy: str) -> bool:
        """Decides where to train, and records it."""
        if self.wanted == "cuda" and not present:
            raise TrainingError(f"The device is set to cuda, but no GPU can be used. {remedy}")
        chosen = present and self.wanted != "cpu"
        self.devices.add("cuda" if chosen else "cpu")
        return chosen
