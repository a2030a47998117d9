"""Arrays as bytes for the cache."""

import msgspec
import numpy as np

from penchant_models.data import Arrays

Packed = dict[str, tuple[str, tuple[int, ...], bytes]]

encode = msgspec.msgpack.encode
_decode_packed = msgspec.msgpack.Decoder(Packed).decode


def arrays_to_bytes(arrays: Arrays) -> bytes:
    return encode({name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()})


def arrays_from_bytes(data: bytes) -> Arrays:
    return {name: np.ndarray(shape, dtype, raw) for name, (dtype, shape, raw) in _decode_packed(data).items()}
