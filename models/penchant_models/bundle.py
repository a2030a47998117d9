"""A trained version as one safetensors file, with a JSON manifest in its header. Nothing is pickled."""

import json
import mmap
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from penchant_models.data import Arrays
from penchant_models.feedback import Signals

FORMAT = 1
_DTYPES = {"BOOL": "?"} | {f"{k}{8 * n}": f"<{k.lower()}{n}" for k in "FIU" for n in (1, 2, 4, 8)}


class BundleError(Exception):
    """The file is not a bundle that this code can read."""


class EncoderMark(BaseModel, frozen=True):
    """Which pretrained encoder read the titles. Its vector for a fixed text shows if it has been replaced."""

    name: str
    sample: list[float]


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    model: str
    params: dict[str, Any]
    signals: Signals
    encoder: EncoderMark | None = None


def write(path: Path, manifest: Manifest, arrays: Arrays) -> None:
    # safetensors saves a strided array's memory as it lies, which scrambles it.
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:
        safetensors.numpy.save_file(packed, path, {"manifest": manifest.model_dump_json()})
    except safetensors.SafetensorError as error:  # which is how it reports a full disk
        raise OSError(str(error)) from error


def read(path: Path) -> tuple[Manifest, Arrays]:
    """Maps the file into memory, read-only, where safetensors' own loader would copy it."""
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(memory[:8], "little")
        header = json.loads(memory[8:start])
        manifest = json.loads(header.pop("__metadata__")["manifest"])
        if manifest["format"] > FORMAT:
            raise BundleError(f"{path.name} was made by a newer Penchant. Upgrade, or train again.")
        arrays = {
            name: np.ndarray(
                entry["shape"], _DTYPES[entry["dtype"]], memory, start + entry["data_offsets"][0]
            )
            for name, entry in header.items()
        }
        return Manifest.model_validate(manifest), arrays
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path.name} is damaged. Train again.") from error
