"""TFLite: the constant tensors of every subgraph, and every tensor's scales and zero points."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import prod
from typing import TypeVar

from ...binary import flatbuffer
from ...binary.cursor import pack_numbers
from ...binary.flatbuffer import TableView
from ...errors import UserError
from ...files import Files
from ..dtypes import DTYPES
from ..limits import Expansion, check_count, check_shape, checked, unusable
from ..sidecars import sidecar
from ..tensor import Tensor
from .tflite_schema import SCHEMA, checked_span, locate_buffer, open_model

T = TypeVar("T")

_TYPES = dict(
    enumerate(
        """float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
        uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn
        float8_e5m2""".split()  # noqa: SIM905
    )
)
_BLOCKWISE = 2  # a member of the union QuantizationDetails
_COMPRESSED = (
    "is compressed for TFLite Micro, which bakein does not decode; use the model from before "
    "its compression, bake this one as a blob, or leave the tensor out with `exclude`"
)
_UNKNOWN_QUANTISATION = (
    "is in a custom or multi-axis quantisation, which bakein does not read; "
    "bake the model as a blob, or leave the tensor out with `exclude`"
)


def read(files: Files, path: str) -> list[Tensor]:
    """Return each constant, followed by what describes its quantisation."""
    groups = list(_Model(files, path).groups())
    # TFLite's names are only labels, which may repeat or be stripped. Those get a suffix.
    uses = Counter(tensor.name for _, _, group in groups for tensor in group)
    tensors = []
    for name, suffix, group in groups:
        if not name or any(uses[tensor.name] > 1 for tensor in group):
            group = [replace(t, name=name + suffix + t.name.removeprefix(name)) for t in group]
        tensors += group
    return tensors


class _Model:
    def __init__(self, files: Files, path: str) -> None:
        data = files.map(path)
        self._path, self._root, self._expansion = path, open_model(data), Expansion()
        spans = (locate_buffer(buffer, data) for buffer in self._root["buffers"])
        self._buffers = [span and data[span] for span in spans]
        self._groups = self._root["groups"]
        self._external_buffers = {entry["id"]: entry for entry in self._root["external_buffers"]}
        self._map = cache(lambda location: files.map(sidecar(files, path, location)))

    def groups(self) -> Iterator[tuple[str, str, list[Tensor]]]:
        """For each of TFLite's tensors, yield its name, a unique suffix and what we read."""
        subgraphs, count = self._root["subgraphs"], 0
        compressed = set(self._compressed(subgraphs))
        for number, subgraph in enumerate(subgraphs):
            tables = subgraph["tensors"]
            check_count(count := count + len(tables))
            quantisations = [table["quantisation"] for table in tables]
            scales = {details["scales"] for details in map(_blockwise, quantisations) if details}
            for index, (table, quantisation) in enumerate(zip(tables, quantisations, strict=True)):
                name = table["name"]
                if (number, index) in compressed:
                    group = [unusable(name, "compressed", table["shape"], self._path, _COMPRESSED)]
                else:
                    group = list(self._constant(name, table, is_scale=index in scales))
                if quantisation:
                    group += self._quantisation(name, quantisation, tables)
                if group:
                    yield name, f"#{number}.{index}", group

    def _compressed(self, subgraphs: list[TableView]) -> Iterator[tuple[int, int]]:
        """Yield the subgraph and index of each tensor that holds TFLite Micro's encoded bytes.

        Its tools either list those in the metadata, or pass them to a decoding operator.
        """
        for entry in self._root["metadata"]:
            if entry["name"] == b"COMPRESSION_METADATA":
                data = _item(self._buffers, entry["buffer"]) or b""
                listed = flatbuffer.view(SCHEMA, "Compression", data)["subgraphs"]
                for number, subgraph in enumerate(listed):
                    yield from ((number, tensor["index"]) for tensor in subgraph["tensors"])
        codes = enumerate(self._root["operator_codes"])
        decoders = {index for index, code in codes if code["custom_code"] == b"TFLM_DECODE"}
        for number, subgraph in enumerate(subgraphs if decoders else ()):
            for operator in subgraph["operators"]:
                if operator["code_index"] in decoders:  # each input is followed by its tables
                    yield from ((number, index) for index in operator["inputs"][::2])

    def _constant(self, name: str, table: TableView, is_scale: bool = False) -> Iterator[Tensor]:
        """Yield the tensor, unless it is one that the model computes."""
        shape, number, sparsity = table["shape"], table["type"], table["sparsity"]
        data = self._data(name, table)
        if not sparsity and (data is None or (not data and 0 not in shape)):
            return
        if (kind := _TYPES.get(number, f"TFLite type {number}")) not in DTYPES:
            yield unusable(name, kind, shape, self._path)
            return
        dtype, data = DTYPES[kind], data or b""
        if sparsity:
            from .tflite_sparse import to_dense

            values = checked(name, dtype, [len(data) // dtype.block_bytes], data)
            tensor = self._expansion.add(to_dense(values, shape, sparsity, self._path))
        else:  # like TFLite, take a buffer that is padded
            size = dtype.nbytes(prod(check_shape(name, shape)))
            tensor = checked(name, dtype, shape, data[:size])
        yield replace(tensor, is_scale=True) if is_scale else tensor

    def _data(self, name: str, table: TableView) -> memoryview | None:
        if not (key := table["external_buffer"]):
            return _item(self._buffers, index) if (index := table["buffer"]) else None
        if not (entry := self._external_buffers.get(key)):
            raise UserError(f"is damaged: tensor {name!r} names a buffer that is not there")
        if (packing := entry["packing"]) not in ("", "unpacked"):
            raise UserError(f"tensor {name!r} is stored with the unknown packing {packing!r}")
        file = self._map(_item(self._groups, entry["group"])["name"])
        return file[checked_span(file, entry["offset"], entry["size"])]

    def _quantisation(
        self, name: str, quantisation: TableView, tables: list[TableView]
    ) -> Iterator[Tensor]:
        """Yield NAME.scale, NAME.zero_point and what says which elements each applies to."""
        if details := _blockwise(quantisation):  # these are other tensors of the subgraph
            scales = _item(tables, details["scales"], "scale")
            yield from self._constant(f"{name}.scale", scales, is_scale=True)
            if details["zero_points"] >= 0:
                zeros = _item(tables, details["zero_points"], "zero point")
                yield from self._constant(f"{name}.zero_point", zeros)
            if block_shape := details["block_shape"]:
                yield _int32s(f"{name}.block_shape", [len(block_shape)], block_shape)
            else:
                yield _int32s(f"{name}.block_size", [], [details["block_size"]])
            return
        if scales := quantisation.raw("scale", 4):
            float32, shape = DTYPES["float32"], [len(scales) // 4]
            yield Tensor.of(f"{name}.scale", float32, shape, scales, is_scale=True)
        elif quantisation["details_type"]:
            yield unusable(f"{name}.scale", "unknown", [], self._path, _UNKNOWN_QUANTISATION)
        if zeros := quantisation.raw("zero_point", 8):
            yield Tensor.of(f"{name}.zero_point", DTYPES["int64"], [len(zeros) // 8], zeros)
        if len(scales) > 4:
            yield _int32s(f"{name}.quantized_dimension", [], [quantisation["quantized_dimension"]])


def _blockwise(quantisation: TableView | None) -> TableView | None:
    is_blockwise = quantisation and quantisation["details_type"] == _BLOCKWISE
    return quantisation["details"] if quantisation and is_blockwise else None


def _int32s(name: str, shape: Sequence[int], values: Sequence[int]) -> Tensor:
    return Tensor.of(name, DTYPES["int32"], shape, pack_numbers("i", values))


def _item(items: Sequence[T], index: int, what: str = "buffer") -> T:
    if not 0 <= index < len(items):
        raise UserError(f"is damaged: a tensor names a {what} that is not there")
    return items[index]
