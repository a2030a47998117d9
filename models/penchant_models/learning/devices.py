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


def load_cuda(run: Run) -> bool:
    """Loads the CUDA libraries that come with torch. Only a machine with a GPU pays for the import."""
    if run.wanted == "cpu" or not _has_driver():
        return False
    import torch

    return torch.cuda.is_available()


def torch_device(run: Run) -> str | None:
    """Where torch should train; None without a GPU."""
    if run.on_gpu(present=load_cuda(run), remedy=_REMEDY):
        return "cuda"
    return "cpu" if run.rehearse_gpu else None
