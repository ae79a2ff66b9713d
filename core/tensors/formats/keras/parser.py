"""Lists and decodes an HDF5 file's datasets with h5py, following no link. Runs in a child."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import h5py

from ....binary.mapped_stream import MappedStream
from ....errors import UserError
from ...arrays import row_major
from ...limits import check_shape
from ...tensor import PIECE
from .hdf5 import Dataset, Label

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


def list_contents(data: memoryview) -> Iterator[Dataset | Label]:
    """Yield each dataset, and the name that Keras recorded for each layer."""
    with _opened(data) as root:
        yield from _group_contents(root, "", {root.id}, 0)


def decode(data: memoryview, names: list[str]) -> Iterator[bytes]:
    """Yield the little-endian, row-major bytes of these datasets, one after another."""
    with _opened(data) as root:
        for name in names:
            dataset = root[name]
            assert isinstance(dataset, h5py.Dataset)
            yield from map(bytes, _read_in_pieces(dataset))


@contextmanager
def _opened(data: memoryview) -> Iterator[h5py.Group]:
    try:
        root = h5py.File(_CheckedStream(data), "r")["/"]
        assert isinstance(root, h5py.Group)
        yield root
    except _DAMAGE as error:
        raise UserError(f"is cut short, damaged or not an HDF5 file ({error})") from None


class _CheckedStream(MappedStream):
    """Checks each heap of strings that HDF5 reads, since a damaged one makes it loop for ever."""

    def read(self, size: int = -1) -> bytes:
        start, piece = self._position, super().read(size)
        if piece.startswith(_HEAP_MAGIC) and len(piece) >= _HEAP_HEADER.size:
            heap = self._data[start : start + _HEAP_HEADER.unpack_from(piece)[1]]
            position = _HEAP_HEADER.size
            while position + _HEAP_HEADER.size <= len(heap):
                index, length = _HEAP_HEADER.unpack_from(heap, position)
                # Object 0 is the free space, whose length counts its header. Others are padded.
                step = _HEAP_HEADER.size + length + -length % 8 if index else length
                if not 0 < step <= len(heap) - position:
                    raise ValueError("a heap of strings is damaged")
                position += step
        return piece


def _group_contents(
    group: h5py.Group, prefix: str, seen: set[object], depth: int
) -> Iterator[Dataset | Label]:
    if depth > MAX_DEPTH:
        raise UserError(f"has groups nested more than {MAX_DEPTH} deep, which is the limit")
    for key in group:
        name, link = f"{prefix}{key}", group.get(key, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            yield Dataset(name, (), problem="external")
        if not isinstance(link, h5py.HardLink):
            continue  # a soft link is another name for something that is listed anyway
        child = group[key]
        if isinstance(child, h5py.Dataset) and child.shape is not None:
            yield _describe(name, child)
        elif isinstance(child, h5py.Group) and child.id not in seen:
            seen.add(child.id)
            if key == "vars" and (label := _name_attribute(child)):
                yield Label(name, label)
            yield from _group_contents(child, f"{name}/", seen, depth + 1)


def _name_attribute(group: h5py.Group) -> str | None:
    """Return the `name` attribute, if it is one string."""
    if "name" not in group.attrs or group.attrs.get_id("name").shape != ():
        return None
    return label if isinstance(label := group.attrs["name"], str) else None


def _describe(name: str, dataset: h5py.Dataset) -> Dataset:
    shape, dtype = check_shape(name, dataset.shape), dataset.dtype
    layout = dataset.id.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count():
        return Dataset(name, shape, problem="external")
    if dtype.kind in "OS":
        return Dataset(name, shape, problem="string")
    if any(layout.get_filter(n)[0] not in _FILTERS for n in range(layout.get_nfilters())):
        return Dataset(name, shape, problem="filtered")
    if dataset.chunks and dtype.itemsize * prod(dataset.chunks) > MAX_CHUNK:
        raise UserError(f"dataset {name!r} has chunks over the limit of {MAX_CHUNK:,} bytes")
    # Keras saves bfloat16 as opaque pairs of bytes, and says so in an attribute.
    is_bfloat16 = dtype.str == "|V2" and "dtype" in dataset.attrs
    if dtype.kind == "V" and not is_bfloat16:
        return Dataset(name, shape, problem="structured")
    size = dtype.itemsize * prod(shape)
    is_standard = dtype.kind not in "fiu" or dataset.id.get_type() == h5py.h5t.py_create(dtype)
    is_contiguous = is_standard and dataset.id.get_storage_size() == size
    offset = 0 if not size else dataset.id.get_offset() if is_contiguous else None
    return Dataset(name, shape, dtype.str, size, offset)


def _read_in_pieces(dataset: h5py.Dataset, index: tuple[int, ...] = ()) -> Iterator[memoryview]:
    """Yield the little-endian bytes of `dataset[index]`."""
    shape = dataset.shape[len(index) :]
    row = dataset.dtype.itemsize * prod(shape[1:])
    if row * prod(shape[:1]) <= _PIECE:
        yield from row_major(dataset[(*index, ...)])
    elif rows := _PIECE // row:
        for start in range(0, shape[0], rows):
            yield from row_major(dataset[(*index, slice(start, start + rows))])
    else:
        for number in range(shape[0]):
            yield from _read_in_pieces(dataset, (*index, number))
