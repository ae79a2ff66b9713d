"""The calls that PyTorch pickles a tensor as, read without PyTorch."""

import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....errors import UserError
from ...dtypes import DTYPES
from ...limits import check_shape, unusable
from ...tensor import Tensor
from ..numpy_layout import from_big_endian
from .inert import Inert
from .strided import view
from .torch_storages import STORAGE_TYPES, Storage, read_embedded

_FLOAT4_PAIRS = "float4_e2m1fn_x2"


def is_tensor(value: Inert) -> bool:
    return value.name.startswith("_rebuild_") and value.module.startswith("torch")


class TorchTensors:
    """Reads the tensors of one file. Its storages are given by the keys that the pickle uses."""

    def __init__(
        self, path: str, storages: Mapping[str, Storage], big_endian: bool = False
    ) -> None:
        self._path, self._storages, self._big_endian = path, storages, big_endian
        self._embedded: dict[int, tuple[Any, dict[str, Storage]]] = {}  # by the id of their bytes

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
                return [unusable(name, "sparse", shape, self._path, why)]
            case Inert("_rebuild_meta_tensor_no_storage", (_, tuple() as shape, *_)):
                why = "was on the meta device, so it has no data; leave it out with `exclude`"
                return [unusable(name, "meta", shape, self._path, why)]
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
                return unusable(name, kind.removeprefix("_rebuild_")[:32], (), self._path)
            case _:
                raise self._damaged(name)
        if flags and isinstance(flags[0], Inert) and flags[0].items:
            why = "is a conjugated or negated view; save it after `.resolve_conj().resolve_neg()`"
            return unusable(name, "unresolved", tensor.shape, self._path, why)
        return tensor

    def _view(
        self, name: str, storage: Any, offset: Any, shape: Any, strides: Any, dtype: str = ""
    ) -> Tensor:
        storage, storages = self._resolve(storage)
        match storage, shape, strides:
            case (
                Inert("persistent_id", (("storage", Inert(kind), str() as key, _, _, *part),)),
                tuple() | list(),
                tuple() | list(),
            ) if kind in STORAGE_TYPES and key in storages:
                dtype = dtype or STORAGE_TYPES[kind][0]
            case _:
                raise self._damaged(name)
        match part:
            case [(_, int() as start, _)] if type(offset) is int:  # old releases had storage views
                offset += start
        if dtype == _FLOAT4_PAIRS and shape:
            pairs = view(self._flat(name, storages[key], "uint8"), offset, shape, strides)
            doubled = check_shape(name, (*shape[:-1], 2 * shape[-1]))
            return replace(pairs, dtype=DTYPES["float4_e2m1fn"], shape=doubled)
        if dtype not in DTYPES or DTYPES[dtype].block_elements > 1:
            return unusable(name, f"torch.{dtype[:32]}", shape, self._path)
        return view(self._flat(name, storages[key], dtype), offset, shape, strides)

    def _resolve(self, storage: Any) -> tuple[Any, Mapping[str, Storage]]:
        """Return a storage's persistent id, and the storages that its key is among."""
        match storage:
            case Inert("_load_from_bytes", (Inert("encode", (str() | memoryview() as saved, _)),)):
                is_text = True
            case Inert("_load_from_bytes", (str() | memoryview() as saved,)):
                is_text = False
            case _:
                return storage, self._storages
        if id(saved) not in self._embedded:
            self._embedded[id(saved)] = read_embedded(saved, is_text)
        return self._embedded[id(saved)]

    def _flat(self, name: str, storage: Storage, dtype_name: str) -> Tensor:
        """Return a whole storage, as little-endian elements of the given type."""
        dtype = DTYPES[dtype_name]
        flat = Tensor(name, dtype, (storage.size // dtype.block_bytes,), storage.pieces)
        return from_big_endian(flat) if self._big_endian else flat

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
