"""One ONNX TensorProto or SparseTensorProto. Field numbers are those of onnx.proto."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import prod
from typing import TYPE_CHECKING

from ...errors import UserError, about
from ...files import Bytes
from ..dtypes import DTYPES, DType
from ..limits import MAX_RANK, Expansion, check_shape, checked, is_usable, unusable
from ..tensor import Tensor
from .wire import Message

if TYPE_CHECKING:
    from ..sparse import Locate

_DIMS, _TYPE, _SEGMENT, NAME, _RAW, _EXTERNAL, _LOCATION = 1, 2, 3, 8, 9, 13, 14
_FLOATS, _INT32S, _INT64S, _DOUBLES, _UINT64S = 4, 5, 7, 10, 11
SPARSE_VALUES, _SPARSE_INDICES, _SPARSE_DIMS = 1, 2, 3
_TYPES = dict(
    enumerate(
        """undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32
        uint64 complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2
        float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn
        float6_e3m2fn""".split()  # noqa: SIM905
    )
)
_FIELDS = {"<f4": _FLOATS, "<f8": _DOUBLES, "<i8": _INT64S, "<u4": _UINT64S, "<u8": _UINT64S}


class TensorReader:
    """Reads the tensors of the model at `path`. `external` maps a file that the model names."""

    def __init__(self, path: str, external: Callable[[str], memoryview]) -> None:
        self._path, self._external, self._expansion = path, external, Expansion()

    def plain(self, name: str, proto: Message) -> Tensor:
        shape, number = _shape(name, proto, _DIMS), proto.integer(_TYPE)
        if (kind := _TYPES.get(number, f"ONNX type {number}")) not in DTYPES:
            return unusable(name, kind, shape, self._path)
        dtype = DTYPES[kind]
        if _SEGMENT in proto:
            raise UserError(f"tensor {name!r} is stored in segments, which no ONNX tool reads")
        if proto.integer(_LOCATION):
            return checked(
                name, dtype, shape, self._outside(name, proto, dtype.nbytes(prod(shape)))
            )
        if _RAW in proto:
            return checked(name, dtype, shape, proto.parts(_RAW)[-1])
        return self.listed(name, dtype, shape, proto.parts(_FIELDS.get(dtype.storage, _INT32S)))

    def listed(self, name: str, dtype: DType, shape: tuple[int, ...], parts: list[Bytes]) -> Tensor:
        """A tensor whose values are in a repeated field: as they are if floats, else as varints."""
        if "f" in dtype.storage:
            return checked(name, dtype, shape, parts[0] if len(parts) == 1 else b"".join(parts))
        width, unpacked = int(dtype.storage[2:]), dtype.name.startswith("float6")
        count = prod(shape) if unpacked else dtype.nbytes(prod(shape)) // width
        if count > sum(map(len, parts)):
            raise UserError(f"tensor {name!r} has fewer values than its shape holds")

        def pieces() -> Iterator[Bytes]:
            from ..arrays import flat_bytes, pack
            from .varints import decode

            with about(self._path):
                runs = map(flat_bytes, decode(name, parts, count, width))
                yield from [pack(dtype, b"".join(runs))] if unpacked else runs

        return Tensor(name, dtype, shape, pieces)

    def sparse(self, name: str, proto: Message) -> Tensor:
        import numpy as np

        from ..arrays import to_numpy
        from ..sparse import dense

        shape = _shape(name, proto, _SPARSE_DIMS)
        values = self.plain(name, proto.message(SPARSE_VALUES))
        if not is_usable(values):
            return unusable(name, values.dtype.name, shape, self._path)
        indices = self.plain(name, proto.message(_SPARSE_INDICES))
        forms = [(values.count,), (values.count, len(shape))]  # flat indices, or coordinates
        if values.count and (indices.shape not in forms or indices.dtype.name != "int64"):
            raise UserError(f"sparse tensor {name!r} has indices that do not match its values")

        def locator() -> "Locate":
            found = to_numpy(indices) if values.count else np.empty(0, int)
            if found.ndim == 1:
                return lambda stored: np.unravel_index(found[stored], shape)
            return lambda stored: list(found[stored].T)

        return self._expansion.add(dense(values, shape, locator, self._path))

    def _outside(self, name: str, proto: Message, size: int) -> memoryview:
        entries = {entry.text(1): entry.text(2) for entry in proto.messages(_EXTERNAL)}
        location = entries.get("location", "")
        data = self._external(location)
        try:
            start, size = int(entries.get("offset") or 0), int(entries.get("length") or size)
        except ValueError:
            start = -1
        if not 0 <= start <= start + size <= len(data):
            raise UserError(f"tensor {name!r} lies outside {location}, which may be cut short")
        return data[start : start + size]


def _shape(name: str, proto: Message, number: int) -> tuple[int, ...]:
    return check_shape(name, list(islice(proto.integers(number), MAX_RANK + 1)))
