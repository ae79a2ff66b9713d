"""Reads one ONNX TensorProto or SparseTensorProto."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import prod
from typing import TYPE_CHECKING

from ...binary.protobuf_view import MessageView
from ...errors import UserError, about
from ...files import Bytes
from ..dtypes import DTYPES, DType
from ..limits import MAX_RANK, Expansion, check_shape, checked, is_usable, unusable
from ..tensor import Tensor

if TYPE_CHECKING:
    from ..sparse import Locate

_TYPES = dict(
    enumerate(
        """undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32
        uint64 complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2
        float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn
        float6_e3m2fn""".split()  # noqa: SIM905
    )
)
# The field that lists a tensor's values, by their storage type. All others are in `int32s`.
_FIELDS = {"<f4": "floats", "<f8": "doubles", "<i8": "int64s", "<u4": "uint64s", "<u8": "uint64s"}


class TensorReader:
    """Reads the tensors of the model at `path`. `map_external` maps a file that it names."""

    def __init__(self, path: str, map_external: Callable[[str], memoryview]) -> None:
        self._path, self._map_external, self._expansion = path, map_external, Expansion()

    def dense(self, name: str, proto: MessageView) -> Tensor:
        shape, number = _shape(name, proto), proto["data_type"]
        if (kind := _TYPES.get(number, f"ONNX type {number}")) not in DTYPES:
            return unusable(name, kind, shape, self._path)
        dtype = DTYPES[kind]
        if "segment" in proto:
            raise UserError(f"tensor {name!r} is stored in segments, which no ONNX tool reads")
        if proto["is_external"]:
            return checked(
                name, dtype, shape, self._external_data(name, proto, dtype.nbytes(prod(shape)))
            )
        if "raw_data" in proto:
            return checked(name, dtype, shape, proto.raw("raw_data")[-1])
        return self.from_list(name, dtype, shape, proto.raw(_FIELDS.get(dtype.storage, "int32s")))

    def from_list(
        self, name: str, dtype: DType, shape: tuple[int, ...], parts: list[Bytes]
    ) -> Tensor:
        """Return a tensor whose values are in a repeated field. All but floats are varints."""
        if "f" in dtype.storage:
            return checked(name, dtype, shape, parts[0] if len(parts) == 1 else b"".join(parts))
        width, unpacked = int(dtype.storage[2:]), dtype.name.startswith("float6")
        count = prod(shape) if unpacked else dtype.nbytes(prod(shape)) // width
        if count > sum(map(len, parts)):
            raise UserError(f"tensor {name!r} has fewer values than its shape holds")

        def pieces() -> Iterator[Bytes]:
            from ..arrays import flat_bytes, pack
            from .onnx_varints import decode

            with about(self._path):
                runs = map(flat_bytes, decode(name, parts, count, width))
                yield from [pack(dtype, b"".join(runs))] if unpacked else runs

        return Tensor(name, dtype, shape, pieces)

    def sparse(self, name: str, proto: MessageView) -> Tensor:
        import numpy as np

        from ..arrays import to_numpy
        from ..sparse import scatter

        shape = _shape(name, proto)
        values = self.dense(name, proto["values"])
        if not is_usable(values):
            return unusable(name, values.dtype.name, shape, self._path)
        indices = self.dense(name, proto["indices"])
        forms = [(values.count,), (values.count, len(shape))]  # flat indices, or coordinates
        if values.count and (indices.shape not in forms or indices.dtype.name != "int64"):
            raise UserError(f"sparse tensor {name!r} has indices that do not match its values")

        def locator() -> "Locate":
            found = to_numpy(indices) if values.count else np.empty(0, int)
            if found.ndim == 1:
                return lambda stored: np.unravel_index(found[stored], shape)
            return lambda stored: list(found[stored].T)

        return self._expansion.add(scatter(values, shape, locator, self._path))

    def _external_data(self, name: str, proto: MessageView, size: int) -> memoryview:
        entries = {entry["key"]: entry["value"] for entry in proto["external_data"]}
        location = entries.get("location", "")
        data = self._map_external(location)
        try:
            start, size = int(entries.get("offset") or 0), int(entries.get("length") or size)
        except ValueError:
            start = -1
        if not 0 <= start <= start + size <= len(data):
            raise UserError(f"tensor {name!r} lies outside {location}, which may be cut short")
        return data[start : start + size]


def _shape(name: str, proto: MessageView) -> tuple[int, ...]:
    return check_shape(name, list(islice(proto["dims"], MAX_RANK + 1)))
