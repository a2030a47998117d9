"""Runs a training's steps and an export's shards as Ray tasks."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from copy import deepcopy
from functools import cached_property
from itertools import count, islice
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from penchant.cluster import networks
from penchant.cluster.errands import REPORT_SECONDS, Board, Errand, Outcome, perform
from penchant.cluster.parcels import Packer, Parcel
from penchant.errors import Conflict, Problem
from penchant_models.data import Snapshot
from penchant_models.run import Run, Step, TrainingError

_MOST_LOSSES = 3  # of the process or the node under one task

log = logging.getLogger(__name__)


class RayCluster:
    def __init__(self, workers: int) -> None:
        self._workers, self._packer, self._numbers = workers, Packer(), count()
        own = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._beside = {"num_cpus": 0, "scheduling_strategy": own}  # so no other node's loss touches it

    @classmethod
    @contextmanager
    def connected(cls, address: str, workers: int) -> Iterator[Self]:
        # Ray prints its news of lost nodes to standard output, where an export may be going.
        with redirect_stdout(sys.stderr):
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except Exception as error:
                raise Conflict(
                    f"The Ray cluster at {address} cannot be joined ({_gist(error)}). This machine must be "
                    f"one of its nodes: `ray start --address {address}` makes it one."
                ) from error
            try:
                yield cls(workers)
            finally:
                ray.shutdown()

    def results[T](self, data: Snapshot, steps: Iterable[Step[T]], *, paced: bool) -> Generator[T]:
        """Only the oldest step under way reports, and so only it can end the wait."""
        parcel, waiting = self._packer.pack(data), iter(steps)
        running: dict[Any, tuple[int, Run]] = {}
        with _ending(running):
            while True:
                for step in islice(waiting, self._workers - len(running) if paced else None):
                    number = next(self._numbers)
                    running[self._start(step, parcel, number)] = number, step.run
                if not running:
                    return
                number, oldest = next(iter(running.values()))
                oldest.report(ray.get(self._board.read.remote(number)))
                for task in ray.wait(list(running), timeout=REPORT_SECONDS, fetch_local=False)[0]:
                    # A copy, as the object store's memory is gone once the cluster is left.
                    outcome: Outcome[T] = deepcopy(ray.get(task))
                    _, run = running.pop(task)
                    run.devices |= outcome.devices
                    run.curves |= outcome.curves
                    yield outcome.result

    def in_order[S, T](self, work: Callable[[S], T], shards: Iterable[S]) -> Iterator[T]:
        """Like `map`, with a few shards under way at a time. One may be worked on twice."""
        task = ray.remote(max_retries=_MOST_LOSSES)(_apply)
        running = deque[Any]()
        with _ending(running):
            for shard in shards:
                running.append(task.remote(work, shard))
                if len(running) == self._workers:
                    yield ray.get(running.popleft())
            while running:
                yield ray.get(running.popleft())

    @cached_property
    def _board(self) -> Any:
        return ray.remote(**self._beside)(Board).remote()

    def _start[T](self, step: Step[T], parcel: Parcel, number: int) -> Any:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        run = Run(step.run.wanted, rehearse_gpu=step.run.rehearse_gpu, learning=step.run.learning)
        run.earlier = step.run.earlier
        gpu = run.wanted != "cpu" and any("GPU" in node for node in nodes)
        errand = Errand(step.work, parcel, run, self._board, number)
        if step.network:
            lead = ray.remote(**self._beside)(networks.lead)
            return lead.remote(errand, self._workers, _MOST_LOSSES, gpu=gpu)
        sizes = [node["CPU"] for node in nodes if "CPU" in node] or [1]
        # No more than the smallest node has, so that the task fits whichever nodes remain.
        cores = int(max(1, min(*sizes, sum(sizes) / self._workers)))
        return ray.remote(num_cpus=cores, num_gpus=int(gpu), max_retries=_MOST_LOSSES)(perform).remote(errand)


def _apply[S, T](work: Callable[[S], T], shard: S) -> T:
    return work(shard)


@contextmanager
def _ending(running: Iterable[Any]) -> Iterator[None]:
    """Stops the tasks that are left, and raises a task's failure as it would be raised in this process."""
    try:
        yield
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, TrainingError | Problem | MemoryError):
            raise cause from None
        log.error("A task failed on the Ray cluster: %s", error)
        raise Conflict(f"A task failed on the Ray cluster ({_gist(cause)}). The log has more.") from error
    finally:
        if ray.is_initialized():  # or else the next call would start a cluster of its own
            for task in running:
                with suppress(RayError):
                    ray.cancel(task, force=True)


def _gist(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
