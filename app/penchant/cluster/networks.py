"""Trains one network on several processes, under Ray Train."""

import tempfile
from functools import partial

import ray

from penchant.cluster.errands import Errand, Outcome, perform
from penchant_models.run import TrainingError

_SILENCE_SECONDS = 600  # after which a peer gives up on the others


def lead[T](errand: Errand[T], most_peers: int, most_losses: int, *, gpu: bool) -> Outcome[T]:
    """After a loss it starts again, on as many processes as there is room for.

    Ray Train's elastic groups would do so too, but one whose job is killed keeps its share of the cluster
    from the next for three minutes.
    """
    from ray import train
    from ray.train.torch import TorchConfig, TorchTrainer
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

    room, losses = ray.cluster_resources(), 0
    while True:
        peers = int(max(1, min(most_peers, *(room.get(kind, 0) for kind in ("CPU", "GPU")[: 1 + gpu]))))
        try:
            with tempfile.TemporaryDirectory(prefix="penchant-") as folder:
                outcome: Outcome[T] | Exception = (
                    TorchTrainer(
                        partial(_take_part, errand, peers),
                        torch_config=TorchConfig(timeout_s=_SILENCE_SECONDS),
                        scaling_config=train.ScalingConfig(
                            num_workers=peers, use_gpu=gpu, resources_per_worker={"CPU": 1, "GPU": int(gpu)}
                        ),
                        run_config=train.RunConfig(
                            storage_path=folder,
                            failure_config=train.FailureConfig(controller_failure_limit=0),
                        ),
                    )
                    .fit()
                    .return_value
                )
        except train.TrainingFailedError as error:
            is_waiting = isinstance(
                getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError
            )
            losses += not is_waiting
            if losses > most_losses:
                raise
            room = ray.available_resources() if is_waiting else ray.cluster_resources()
        else:
            if isinstance(outcome, Exception):
                raise outcome
            return outcome


def _take_part[T](errand: Errand[T], peers: int) -> Outcome[T] | Exception | None:
    """A refusal is returned, as every peer meets it alike and another try would too."""
    from ray import train

    try:
        outcome = perform(errand, peers)
    except TrainingError as error:
        return error
    return None if train.get_context().get_world_rank() else outcome
