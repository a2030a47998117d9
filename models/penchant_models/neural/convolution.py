"""CCLFM's middle layer, with the transforms of scipy or of torch as its `library`."""

from typing import TYPE_CHECKING, Any

from scipy.fft import next_fast_len

from penchant_models.data import Array

if TYPE_CHECKING:
    from torch import Tensor


def feature_count(user_width: int, item_width: int) -> int:
    """One for each shift at which the two overlap, and a few that stay zero to suit the transform."""
    return 2 * int(next_fast_len((user_width + item_width) // 2, real=True))


def spectra[T: (Array, "Tensor")](library: Any, vectors: T, count: int) -> T:
    found: T = library.fft.rfft(vectors, count)
    return found


def convolve[T: (Array, "Tensor")](library: Any, signals: T, kernels: T, count: int) -> T:
    """z_s = Σ_b y_b x_{s+b}, from the spectra of x and y. Negative shifts count back from the end.

    Swapping the two only reverses z, so it does not matter which is the longer.
    """
    found: T = library.fft.irfft(signals * kernels.conj(), count)
    return found
