"""Gathers what a training learns from."""

from collections.abc import Callable
from typing import NamedTuple

from penchant import encoder
from penchant.deployment import Deployment
from penchant.store import arrays
from penchant.store.revisions import Revision
from penchant_models.bundle import EncoderMark
from penchant_models.data import Snapshot
from penchant_models.feedback import Signals
from penchant_models.learning.devices import torch_device
from penchant_models.run import Run


class Material(NamedTuple):
    data: Snapshot
    signals: Signals
    revision: Revision
    spared: int  # how many of the last events are set apart, to judge on
    encoder: EncoderMark | None = None


def gather(
    deployment: Deployment, run: Run, *, meanings: bool, spare: Callable[[int], int] = lambda head: 0
) -> Material:
    """Everything stored. With `meanings`, the encoder reads the titles if one is set."""
    settings = deployment.settings
    stored = Material(*arrays.snapshot(deployment.db, settings.event_weights, spare))
    if not (
        meanings and settings.text_encoder and any(item.title or item.text for item in stored.data.items)
    ):
        return stored
    import torch

    # Its threads wait for each other by spinning, so one that shares a core with a server stalls them all.
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    # The version records where the model was trained, whatever the encoder ran on.
    reader = encoder.Encoder(settings.text_encoder, torch_device(Run(run.wanted)) or "cpu")
    return stored._replace(
        data=reader.read_all(stored.data, settings.folder(), run.report), encoder=reader.mark
    )
