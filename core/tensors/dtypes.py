"""Every element type, once. Names are numpy's, ml_dtypes' or, for quantised blocks, GGUF's."""

from typing import NamedTuple

from ..errors import UserError, suggestion


class DType(NamedTuple):
    name: str
    # numpy's code for the little-endian unit that C declares: the element itself where C has such
    # a type, its bit pattern for narrow floats, one part for complex, a byte for packed types.
    storage: str
    block_bytes: int
    block_elements: int = 1  # above 1 for packed and block-quantised types

    def nbytes(self, elements: int) -> int:
        return -(-elements // self.block_elements) * self.block_bytes


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("bool", "<u1", 1),
        *(DType(f"int{8 * size}", f"<i{size}", size) for size in (1, 2, 4, 8)),
        *(DType(f"uint{8 * size}", f"<u{size}", size) for size in (1, 2, 4, 8)),
        DType("float16", "<u2", 2),
        DType("bfloat16", "<u2", 2),
        DType("float32", "<f4", 4),
        DType("float64", "<f8", 8),
        DType("complex64", "<f4", 8),
        DType("complex128", "<f8", 16),
        DType("float8_e4m3fn", "<u1", 1),
        DType("float8_e4m3fnuz", "<u1", 1),
        DType("float8_e5m2", "<u1", 1),
        DType("float8_e5m2fnuz", "<u1", 1),
        DType("float8_e8m0fnu", "<u1", 1),
        DType("int4", "<u1", 1, 2),
        DType("uint4", "<u1", 1, 2),
    )
}


def dtype_named(name: str) -> DType:
    if name not in DTYPES:
        raise UserError(f"unknown dtype {name!r}; {suggestion(name, DTYPES)}")
    return DTYPES[name]
