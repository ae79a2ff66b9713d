"""The datasets of an HDF5 file. h5py sees only the mapped bytes, and no link is ever followed."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import NamedTuple

import h5py

from ....errors import UserError
from ....files import Bytes
from ...arrays import row_major
from ...dtypes import DTYPES
from ...limits import MAX_EXPANSION, check_count, check_shape, unusable
from ...tensor import PIECE, Tensor
from .. import npy
from ..zips import MAX_DEFLATION, MappedStream

MAX_DEPTH = 64
MAX_CHUNK = 1 << 28  # bytes; HDF5 inflates a whole chunk at once
_PIECE = 16 * PIECE  # large, so that few chunks are inflated twice
_HEAP_MAGIC = b"GCOL\x01"
_HEAP_HEADER = struct.Struct("<H6xQ")  # an object's index and length; the heap's length is alike
_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
# With any other filter, HDF5 would search the machine for a plugin to load.
_FILTERS = {
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_LZF,
}


class Hdf5(NamedTuple):
    tensors: list[Tensor]  # each is named by its path in the file, with no leading `/`
    labels: dict[str, str]  # for each group that has a `name` attribute, by its path


class _CheckedStream(MappedStream):
    """Checks each heap of strings that HDF5 reads, since a damaged one makes it loop for ever."""

    def read(self, size: int = -1) -> bytes:
        rest = self._data[self._position :]
        if rest[:5] == _HEAP_MAGIC and len(rest) >= _HEAP_HEADER.size:
            heap, position = rest[: _HEAP_HEADER.unpack_from(rest)[1]], _HEAP_HEADER.size
            while position + _HEAP_HEADER.size <= len(heap):
                index, length = _HEAP_HEADER.unpack_from(heap, position)
                # Object 0 is the free space, whose length counts its header. Others are padded.
                step = _HEAP_HEADER.size + length + -length % 8 if index else length
                if not 0 < step <= len(heap) - position:
                    raise ValueError("a heap of strings is damaged")
                position += step
        return super().read(size)


def read_hdf5(path: str, data: memoryview, verify: Callable[[], object]) -> Hdf5:
    """List the file. `verify` is called before any tensor's data is read."""
    found, seen = Hdf5([], {}), set()

    def visit(group: h5py.Group, prefix: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise UserError(f"has groups nested more than {MAX_DEPTH} deep, which is the limit")
        for key in group:
            name, link = f"{prefix}{key}", group.get(key, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                found.tensors.append(_elsewhere(path, name, ()))
            if not isinstance(link, h5py.HardLink):
                continue  # a soft link is another name for something that is listed anyway
            child = group[key]
            if isinstance(child, h5py.Dataset) and child.shape is not None:
                found.tensors.append(_tensor(path, name, child, data, verify))
                check_count(len(found.tensors))
            elif isinstance(child, h5py.Group) and child.id not in seen:
                seen.add(child.id)
                if key == "vars" and (label := _label(child)):
                    found.labels[name] = label
                visit(child, f"{name}/", depth + 1)

    with _reading(path):
        root = h5py.File(_CheckedStream(data), "r")["/"]
        assert isinstance(root, h5py.Group)
        seen.add(root.id)
        visit(root, "", 0)
    limit = MAX_EXPANSION + MAX_DEFLATION * len(data)
    if sum(tensor.nbytes for tensor in found.tensors) > limit:
        raise UserError(f"its datasets are over the limit of {limit:,} bytes")
    return found


def _label(group: h5py.Group) -> str | None:
    """Return the `name` attribute. Its type is checked first, since a damaged one crashes HDF5."""
    if "name" not in group.attrs:
        return None
    attribute = group.attrs.get_id("name")
    is_text = attribute.shape == () and isinstance(attribute.get_type(), h5py.h5t.TypeStringID)
    return label if is_text and isinstance(label := group.attrs["name"], str) else None


def _tensor(
    path: str, name: str, dataset: h5py.Dataset, data: memoryview, verify: Callable[[], object]
) -> Tensor:
    shape, dtype = check_shape(name, dataset.shape), dataset.dtype
    layout = dataset.id.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count():
        return _elsewhere(path, name, shape)
    if dtype.kind in "OS":
        return unusable(name, "string", shape, path)
    if any(layout.get_filter(n)[0] not in _FILTERS for n in range(layout.get_nfilters())):
        why = "is compressed with a filter that bakein does not read; save it with gzip"
        return unusable(name, "filtered", shape, path, why)
    if dataset.chunks and dtype.itemsize * prod(dataset.chunks) > MAX_CHUNK:
        raise UserError(f"dataset {name!r} has chunks over the limit of {MAX_CHUNK:,} bytes")
    # Keras saves bfloat16 as opaque pairs of bytes, and says so in an attribute.
    is_bfloat16 = dtype.str == "|V2" and "dtype" in dataset.attrs
    size, offset = dtype.itemsize * prod(shape), dataset.id.get_offset()
    is_standard = dtype.kind not in "fiu" or dataset.id.get_type() == h5py.h5t.py_create(dtype)
    is_mapped = offset is not None and is_standard and dataset.id.get_storage_size() == size
    stored = data[offset : offset + size] if is_mapped else None

    def pieces() -> tuple[Bytes] | Iterator[Bytes]:
        verify()
        return _read_in_pieces(path, dataset) if stored is None else (stored,)

    code = "u2" if is_bfloat16 else "[" if dtype.kind == "V" else dtype.str[1:]
    header = npy.Header(0, dtype.str[0] if is_mapped else "<", code, False, shape)
    tensor = npy.stored_tensor(path, name, header, size if stored is None else len(stored), pieces)
    return replace(tensor, dtype=DTYPES["bfloat16"]) if is_bfloat16 else tensor


def _read_in_pieces(
    path: str, dataset: h5py.Dataset, index: tuple[int, ...] = ()
) -> Iterator[Bytes]:
    """Yield the little-endian bytes of `dataset[index]`, for layouts that cannot be mapped."""
    shape = dataset.shape[len(index) :]
    row = dataset.dtype.itemsize * prod(shape[1:])
    with _reading(path):
        if row * prod(shape[:1]) <= _PIECE:
            yield from row_major(dataset[(*index, ...)])
        elif rows := _PIECE // row:
            for start in range(0, shape[0], rows):
                yield from row_major(dataset[(*index, slice(start, start + rows))])
        else:
            for number in range(shape[0]):
                yield from _read_in_pieces(path, dataset, (*index, number))


def _elsewhere(path: str, name: str, shape: tuple[int, ...]) -> Tensor:
    why = "is kept in another file, which bakein does not follow; save the weights in one file"
    return unusable(name, "external", shape, path, why)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(f"is cut short, damaged or not an HDF5 file ({error})", path) from None
