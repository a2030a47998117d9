"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# All of fastmath but its promise that no value is NaN or infinite, which divergence would break.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_DTYPES = {"b": numba.bool_, "i": numba.int32, "l": numba.int64, "f": numba.float32, "d": numba.float64}
_TYPES = {
    "int": numba.int64,
    **{
        f"{name}{rank}{mark}": numba.types.Array(dtype, rank, "C", readonly=not mark)
        for name, dtype in _DTYPES.items()
        for rank in (1, 2)
        for mark in ("", "!")
    },
}


def kernel(function: F) -> F:
    """Compiled at its first call."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def serving_kernel(signature: str) -> Callable[[F], F]:
    """Compiled on import, so that no request waits for it.

    In the signature, b, i, l, f and d are arrays of bool, int32, int64, float32 and float64. Their rank
    follows, and then a ! if they are written to.
    """
    return cast(Callable[[F], F], numba.njit(tuple(_TYPES[word] for word in signature.split()), **_OPTIONS))
