"""Tensors as numpy arrays, and back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UserError
from ..files import Bytes
from .dtypes import GGML_BLOCKS, DType, dtype_named
from .tensor import PIECE, Tensor

_REORDERED = 16 * PIECE  # bytes reordered at once; with more, each column is visited less often
_TILE = 256


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """Return an element's little-endian numpy type, from ml_dtypes where numpy has none."""
    if dtype.name in GGML_BLOCKS:
        raise UserError(f"{dtype.name} blocks stay raw: numpy has no type for their elements")
    if hasattr(np, dtype.name):
        return np.dtype(dtype.name).newbyteorder("<")
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, dtype.name))


def elements(dtype: DType, data: Bytes) -> np.ndarray:
    """Return the bytes as a flat array. A packed type is unpacked to one element a byte."""
    wanted = numpy_dtype(dtype)
    if dtype.block_elements == 1:
        return np.frombuffer(data, wanted)
    width = _bits_per_element(dtype)
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    bits = bits[: len(bits) - len(bits) % width].reshape(-1, width)
    return np.packbits(bits, axis=1, bitorder="little").ravel().view(wanted)


def widened(dtype: DType, data: Bytes) -> np.ndarray:
    """Return the bytes as a flat array of floats, widened to float32 if they are narrower."""
    if dtype.name == "bfloat16":  # the top half of a float32, which spares the import of ml_dtypes
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    values = elements(dtype, data)
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return values if values.itemsize >= 4 else values.astype(np.float32)


def to_numpy(tensor: Tensor) -> np.ndarray:
    """Return the tensor's values, as a read-only view of its file where that is possible."""
    return elements(tensor.dtype, tensor.data())[: tensor.count].reshape(tensor.shape)


def from_numpy(name: str, array: np.ndarray) -> Tensor:
    """Return a tensor over the array, whatever its strides and byte order."""
    array = np.asarray(array)
    dtype = dtype_named(array.dtype.name)
    if dtype.block_elements == 1:
        return Tensor(name, dtype, array.shape, lambda: row_major(array))
    return Tensor.of(name, dtype, array.shape, pack(dtype, array.tobytes()))


def pack(dtype: DType, codes: Bytes) -> Bytes:
    """Pack elements that take a byte each, putting the first in the lowest bits."""
    column = np.frombuffer(codes, np.uint8).reshape(-1, 1)
    bits = np.unpackbits(column, axis=1, count=_bits_per_element(dtype), bitorder="little")
    return np.packbits(bits, bitorder="little").data


def row_major(array: np.ndarray) -> Iterator[memoryview]:
    """Yield the array's little-endian, row-major bytes, copied a piece at a time if need be."""
    little = array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else array.dtype
    if array.flags.c_contiguous and array.dtype == little:
        yield flat_bytes(array)
    elif array.nbytes <= _REORDERED:
        copy = np.empty(array.shape, little)
        _copy_in_tiles(array, copy)
        yield flat_bytes(copy)
    elif rows := _REORDERED // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield from row_major(array[start : start + rows])
    else:
        for row in array:
            yield from row_major(row)


def flat_bytes(array: np.ndarray) -> memoryview:
    """Return a contiguous array's bytes without copying them."""
    return array.reshape(-1).view(np.uint8).data


def _copy_in_tiles(source: np.ndarray, target: np.ndarray) -> None:
    """Copy in small tiles, since numpy's own transposing misses the cache on every element."""
    if source.size <= _TILE * _TILE or source.flags.c_contiguous:
        target[...] = source
        return
    axis = int(np.argmax(source.shape))
    for halves in zip(*(np.array_split(a, 2, axis) for a in (source, target)), strict=True):
        _copy_in_tiles(*halves)


def _bits_per_element(dtype: DType) -> int:
    return 8 * dtype.block_bytes // dtype.block_elements
