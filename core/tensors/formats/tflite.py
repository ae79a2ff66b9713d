"""TFLite: the constant tensors of every subgraph, and every tensor's scales and zero points."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from ...binary.flatbuffer import Table, root
from ...errors import UserError
from ...files import Files
from ..dtypes import DTYPES
from ..limits import Expansion, check_count, checked, unusable
from ..sidecars import sidecar
from ..tensor import Tensor

T = TypeVar("T")

# Slot numbers, as in TFLite's schema.fbs.
_MODEL_SUBGRAPHS, _MODEL_BUFFERS, _MODEL_GROUPS, _MODEL_EXTERNALS = 2, 4, 8, 9
_SUBGRAPH_TENSORS, _GROUP_NAME = 0, 0
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTISATION, _SPARSITY, _EXTERNAL = 0, 1, 2, 3, 4, 6, 10
_BUFFER_DATA, _BUFFER_OFFSET, _BUFFER_SIZE = range(3)
_EXTERNAL_ID, _EXTERNAL_GROUP, _EXTERNAL_OFFSET, _EXTERNAL_SIZE, _EXTERNAL_PACKING = range(5)
_SCALE, _ZERO_POINT, _QUANTISED_DIMENSION = 2, 3, 6
_TYPES = dict(
    enumerate(
        """float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
        uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn
        float8_e5m2""".split()  # noqa: SIM905
    )
)


def read(files: Files, path: str) -> list[Tensor]:
    model = _Model(files, path)
    groups: list[tuple[str, str, list[Tensor]]] = []
    seen = 0
    for number, subgraph in enumerate(model.root.tables(_MODEL_SUBGRAPHS)):
        tables = subgraph.tables(_SUBGRAPH_TENSORS)
        check_count(seen := seen + len(tables))
        for index, table in enumerate(tables):
            name = table.string(_NAME)
            if group := [*model.constant(name, table), *_quantisation(name, table)]:
                groups.append((name, f"#{number}.{index}", group))
    # Names are only labels here: they may repeat, or be stripped. Then the place is added.
    uses = Counter(tensor.name for _, _, group in groups for tensor in group)
    tensors = []
    for name, place, group in groups:
        if not name or any(uses[tensor.name] > 1 for tensor in group):
            group = [replace(t, name=name + place + t.name.removeprefix(name)) for t in group]
        tensors += group
    return tensors


class _Model:
    def __init__(self, files: Files, path: str) -> None:
        data = files.map(path)
        if data[4:8] != b"TFL3":
            raise UserError("is not a TFLite model")
        self._path, self.root, self._expansion = path, root(data), Expansion()
        self._buffers = [_buffer(table, data) for table in self.root.tables(_MODEL_BUFFERS)]
        self._groups = self.root.tables(_MODEL_GROUPS)
        self._externals = {
            t.scalar(_EXTERNAL_ID, "I"): t for t in self.root.tables(_MODEL_EXTERNALS)
        }
        self._map = cache(lambda location: files.map(sidecar(files, path, location)))

    def constant(self, name: str, table: Table) -> Iterator[Tensor]:
        """The tensor, unless it is one that the model computes."""
        shape, number = table.scalars(_SHAPE, "i"), table.scalar(_TYPE, "b")
        if key := table.scalar(_EXTERNAL, "I"):
            data = self._external(name, key)
        else:
            data = _item(self._buffers, index) if (index := table.scalar(_BUFFER, "I")) else None
        sparsity = table.table(_SPARSITY)
        if not sparsity and (data is None or (not data and 0 not in shape)):
            return
        if (kind := _TYPES.get(number, f"TFLite type {number}")) not in DTYPES:
            yield unusable(name, kind, shape, self._path)
        elif sparsity:
            from .tflite_sparse import expanded

            dtype, data = DTYPES[kind], data or b""
            values = checked(name, dtype, [len(data) // dtype.block_bytes], data)
            yield self._expansion.add(expanded(values, shape, sparsity, self._path))
        else:
            yield checked(name, DTYPES[kind], shape, data or b"")

    def _external(self, name: str, key: int) -> memoryview:
        if not (entry := self._externals.get(key)):
            raise UserError(f"is damaged: tensor {name!r} names a buffer that is not there")
        if (packing := entry.string(_EXTERNAL_PACKING)) not in ("", "unpacked"):
            raise UserError(f"tensor {name!r} is stored with the unknown packing {packing!r}")
        data = self._map(
            _item(self._groups, entry.scalar(_EXTERNAL_GROUP, "I")).string(_GROUP_NAME)
        )
        return _span(data, entry.scalar(_EXTERNAL_OFFSET, "Q"), entry.scalar(_EXTERNAL_SIZE, "Q"))


def _buffer(table: Table, file: memoryview) -> memoryview | None:
    if (offset := table.scalar(_BUFFER_OFFSET, "Q")) > 1:  # past the flatbuffer, in a large model
        return _span(file, offset, table.scalar(_BUFFER_SIZE, "Q"))
    return table.bytes(_BUFFER_DATA) if table.has(_BUFFER_DATA) else None


def _quantisation(name: str, tensor: Table) -> Iterator[Tensor]:
    if not (table := tensor.table(_QUANTISATION)):
        return
    if scales := table.bytes(_SCALE, 4):
        yield Tensor.of(f"{name}.scale", DTYPES["float32"], [len(scales) // 4], scales)
    if zeros := table.bytes(_ZERO_POINT, 8):
        yield Tensor.of(f"{name}.zero_point", DTYPES["int64"], [len(zeros) // 8], zeros)
    if len(scales) > 4:
        axis = table.scalar(_QUANTISED_DIMENSION, "4s", bytes(4))
        yield Tensor.of(f"{name}.quantized_dimension", DTYPES["int32"], [], axis)


def _span(data: memoryview, offset: int, size: int) -> memoryview:
    if offset + size > len(data):
        raise UserError("is cut short: a buffer runs past the end of its file")
    return data[offset : offset + size]


def _item(items: Sequence[T], index: int) -> T:
    if index >= len(items):
        raise UserError("is damaged: a tensor names a buffer that is not there")
    return items[index]
