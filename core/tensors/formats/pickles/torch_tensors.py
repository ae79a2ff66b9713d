"""The calls that PyTorch pickles a tensor as, read without PyTorch."""

import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ....errors import UserError
from ....files import Bytes
from ...dtypes import DTYPES
from ...limits import check_shape, unusable
from ...tensor import Tensor
from .. import npy
from .inert import Inert
from .strided import view

# Each storage class's type, and the bytes of one element.
STORAGE_TYPES = {
    f"{kind}Storage": (dtype, DTYPES[dtype].block_bytes if dtype in DTYPES else 1)
    for kind, dtype in {
        "Untyped": "uint8",
        "Bool": "bool",
        "Byte": "uint8",
        "Char": "int8",
        "Short": "int16",
        "Int": "int32",
        "Long": "int64",
        "Half": "float16",
        "BFloat16": "bfloat16",
        "Float": "float32",
        "Double": "float64",
        "ComplexFloat": "complex64",
        "ComplexDouble": "complex128",
        "QInt8": "int8",
        "QUInt8": "uint8",
        "QInt32": "int32",
        "QUInt4x2": "quint4x2",
        "QUInt2x4": "quint2x4",
    }.items()
}
_FLOAT4_PAIRS = "float4_e2m1fn_x2"


class Storage(NamedTuple):
    size: int  # in bytes
    pieces: Callable[[], Iterable[Bytes]]


def is_tensor(value: Inert) -> bool:
    return value.name.startswith("_rebuild_") and value.module.startswith("torch")


class TorchTensors(NamedTuple):
    """Reads the tensors of one file."""

    path: str
    storages: Mapping[str, Storage]  # by the key that the pickle uses
    big_endian: bool = False

    def read(self, name: str, call: Inert) -> list[Tensor]:
        """Return the tensor that a call would rebuild, and then any scales and zero points."""
        match call:
            case Inert("_rebuild_qtensor", (storage, offset, shape, strides, scheme, *_)):
                values = self._view(name, storage, offset, shape, strides)
                return [values, *self._quantisation(name, scheme)]
            case Inert(
                "_rebuild_sparse_tensor", (_, (_, _, Inert("Size", (tuple() as shape,)), *_))
            ):
                why = "is sparse; save it after `.to_dense()`, or leave it out with `exclude`"
                return [unusable(name, "sparse", shape, self.path, why)]
            case Inert("_rebuild_meta_tensor_no_storage", (_, tuple() as shape, *_)):
                why = "was on the meta device, so it has no data; leave it out with `exclude`"
                return [unusable(name, "meta", shape, self.path, why)]
        return [self._plain(name, call)]

    def _plain(self, name: str, call: Any) -> Tensor:
        match call:
            case Inert("_rebuild_tensor" | "_rebuild_tensor_v2", args) if len(args) >= 4:
                tensor, flags = self._view(name, *args[:4]), args[6:7]
            case Inert(
                "_rebuild_tensor_v3", (storage, offset, shape, strides, _, _, Inert(dtype), *flags)
            ):
                tensor = self._view(name, storage, offset, shape, strides, dtype)
            case Inert(kind) if kind.startswith("_rebuild_") and "_rebuild_tensor" not in kind:
                return unusable(name, kind.removeprefix("_rebuild_")[:32], (), self.path)
            case _:
                raise self._damaged(name)
        if flags and isinstance(flags[0], Inert) and flags[0].items:
            why = "is a conjugated or negated view; save it after `.resolve_conj().resolve_neg()`"
            return unusable(name, "unresolved", tensor.shape, self.path, why)
        return tensor

    def _view(
        self, name: str, storage: Any, offset: Any, shape: Any, strides: Any, dtype: str = ""
    ) -> Tensor:
        match storage, shape, strides:
            case (
                Inert("persistent_id", (("storage", Inert(kind), str() as key, _, _, *part),)),
                tuple() | list(),
                tuple() | list(),
            ) if kind in STORAGE_TYPES and key in self.storages:
                dtype = dtype or STORAGE_TYPES[kind][0]
            case _:
                raise self._damaged(name)
        match part:
            case [(_, int() as start, _)] if type(offset) is int:  # old releases had storage views
                offset += start
        if dtype == _FLOAT4_PAIRS and shape:
            pairs = view(self._flat(name, key, "uint8"), offset, shape, strides)
            doubled = check_shape(name, (*shape[:-1], 2 * shape[-1]))
            return replace(pairs, dtype=DTYPES["float4_e2m1fn"], shape=doubled)
        if dtype not in DTYPES or DTYPES[dtype].block_elements > 1:
            return unusable(name, f"torch.{dtype[:32]}", shape, self.path)
        return view(self._flat(name, key, dtype), offset, shape, strides)

    def _flat(self, name: str, key: str, dtype_name: str) -> Tensor:
        """Return a whole storage, as little-endian elements of the given type."""
        storage, dtype = self.storages[key], DTYPES[dtype_name]
        pieces, code = storage.pieces, dtype.storage[1:]
        if self.big_endian:
            header = npy.Header(0, ">", code, False, (storage.size // int(code[1:]),))
            pieces = npy.stored_tensor(self.path, name, header, storage.size, pieces).pieces
        return Tensor(name, dtype, (storage.size // dtype.block_bytes,), pieces)

    def _quantisation(self, name: str, scheme: Any) -> list[Tensor]:
        match scheme:
            case (Inert("per_tensor_affine"), scale, zero_point):
                axis = []
            case (Inert(), scale, zero_point, int() as dimension):
                axis = [scalar(f"{name}.quantized_dimension", dimension, "int32")]
            case _:
                raise self._damaged(name)
        parts = [
            self._plain(part, value) if isinstance(value, Inert) else scalar(part, value, dtype)
            for part, value, dtype in (
                (f"{name}.scale", scale, "float64"),
                (f"{name}.zero_point", zero_point, "int64"),
            )
        ]
        return parts + axis

    def _damaged(self, name: str) -> UserError:
        return UserError(f"is damaged: tensor {name!r} lacks its storage, shape or scale")


def scalar(name: str, value: Any, dtype: str) -> Tensor:
    """Return a Python number as a tensor of the given type."""
    layout = {"float32": "<f", "float64": "<d", "int32": "<i", "int64": "<q"}[dtype]
    try:
        return Tensor.of(name, DTYPES[dtype], (), struct.pack(layout, value))
    except (struct.error, OverflowError):
        raise UserError(f"is damaged: {name!r} is not a number of type {dtype}") from None
