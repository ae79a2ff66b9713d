"""Parses all the decimal numbers of a block in one call to Arrow.

arro3 can only build strings one by one, which takes twice as long as parsing them. So we hand it
the text without a copy, through Arrow's C data interface:
https://arrow.apache.org/docs/format/CDataInterface.html
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int64, c_void_p, py_object

import numpy as np
from arro3.core import Array, DataType

from .tokens import Block

_Release = ctypes.CFUNCTYPE(None, c_void_p)


class _ArrowArray(ctypes.Structure):
    _fields_ = (
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", POINTER(c_void_p)),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


_CAPSULE_NAME = b"arrow_array"
_new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_open_capsule = ctypes.PYFUNCTYPE(POINTER(_ArrowArray), py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# Python owns the buffers, so there is nothing to release. The callback is a built-in function,
# because a Ctrl-C that arrived during one written in Python would be lost.
_RELEASE_NOTHING = _Release(id)


def parse_decimals(block: Block, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's value as int64, uint64 or float64, and whether it failed to parse."""
    # Arrow's strings must be contiguous, so each gap between two tokens becomes a null string.
    count, length = block.count, 2 * block.count - 1
    is_token = np.full(count // 4 + 1, 0b01010101, np.uint8)
    arrays = (is_token, block.edges.astype(np.int64, copy=False), block.codes)
    buffers = (c_void_p * 3)(*(array.ctypes.data for array in arrays))
    strings = _ArrowArray(length, count - 1, 0, 3, 0, buffers, release=_RELEASE_NOTHING)
    parsed = Array.from_arrow_pycapsule(
        DataType.large_string().__arrow_c_schema__(),
        _new_capsule(ctypes.addressof(strings), _CAPSULE_NAME, None),
    ).cast(getattr(DataType, dtype)())

    _, capsule = parsed.__arrow_c_array__()  # this keeps the result's buffers alive
    validity, values = _open_capsule(capsule, _CAPSULE_NAME).contents.buffers[:2]
    failed = np.zeros(count, bool)
    if parsed.null_count >= count:
        failed = (
            np.unpackbits(_bytes_at(validity, -(-length // 8)), bitorder="little")[:length:2] == 0
        )
    return _bytes_at(values, 8 * length).view(dtype)[::2].copy(), failed


def _bytes_at(address: int, size: int) -> np.ndarray:
    return np.asarray(_Memory(address, size))


class _Memory:
    """Lets numpy read memory that Arrow owns, without a copy."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, True),
        }
