"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled at its first call."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def serving_kernel[F: Callable[..., Any]](signature: str) -> Callable[[F], F]:
    """Compiled on import, so that no request waits for it.

    In the signature, b, i, l, f and d are arrays of bool, int32, int64, float32 and float64. Their rank
    follows, and then a ! if they are written to.
    """
    return cast(Callable[[F], F], numba.njit(tuple(_TYPES[word] for word in signature.split()), **_OPTIONS))


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read_keep_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.inttoptr(given[0], cgutils.voidptr_t), *read_keep_data])

    return numba.void(address), build


@kernel
def prefetch(array: Any, start: int, stop: int) -> None:
    """Asks for these rows ahead of their use. It is a mere hint, so rows that do not exist do no harm."""
    first, size = np.int64(array.ctypes.data), array.strides[0]
    for address in range(first + start * size & -64, first + stop * size, 64):
        _prefetch(address)  # type: ignore[call-arg]
