"""Finds out whether torch can use a GPU."""

import ctypes
import sys

from penchant_models.run import Run

_REMEDY = "Install an NVIDIA driver and a CUDA build of PyTorch, or set the device to auto."


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def require_cuda() -> None:
    """Refuses a machine that has no GPU at all, whichever library would use it."""
    Run("cuda").on_gpu(present=_has_driver(), remedy=_REMEDY)


def torch_device(run: Run) -> str | None:
    """Where torch should train; None without a GPU. Only a machine with one pays for the import."""
    present = False
    if run.wanted != "cpu" and _has_driver():
        import torch

        present = torch.cuda.is_available()
    if run.on_gpu(present=present, remedy=_REMEDY):
        return "cuda"
    return "cpu" if run.rehearse_gpu else None
