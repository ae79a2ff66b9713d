"""The element types. Their names are numpy's, ml_dtypes' or, for blocks, GGUF's."""

from typing import NamedTuple

from ..errors import UserError, suggestion


class DType(NamedTuple):
    name: str
    # numpy's code for the little-endian unit that C declares: the element itself where C has such
    # a type, its bit pattern for narrow floats, one part for complex, a byte for packed types.
    storage: str
    block_bytes: int
    block_elements: int = 1  # above 1 for packed and block-quantised types

    @property
    def is_float(self) -> bool:
        """Whether it is a real floating-point type of whole bytes: one that a cast applies to."""
        return "float" in self.name and self.block_elements == 1

    def nbytes(self, elements: int) -> int:
        return -(-elements * self.block_bytes // self.block_elements)


# GGML's quantised blocks: the type's number in a GGUF file, then a block's bytes and elements.
# These follow ggml.h and ggml-common.h. The gguf package lags behind them.
GGML_BLOCKS = {
    "Q4_0": (2, 18, 32),
    "Q4_1": (3, 20, 32),
    "Q5_0": (6, 22, 32),
    "Q5_1": (7, 24, 32),
    "Q8_0": (8, 34, 32),
    "Q8_1": (9, 36, 32),
    "Q2_K": (10, 84, 256),
    "Q3_K": (11, 110, 256),
    "Q4_K": (12, 144, 256),
    "Q5_K": (13, 176, 256),
    "Q6_K": (14, 210, 256),
    "Q8_K": (15, 292, 256),
    "IQ2_XXS": (16, 66, 256),
    "IQ2_XS": (17, 74, 256),
    "IQ3_XXS": (18, 98, 256),
    "IQ1_S": (19, 50, 256),
    "IQ4_NL": (20, 18, 32),
    "IQ3_S": (21, 110, 256),
    "IQ2_S": (22, 82, 256),
    "IQ4_XS": (23, 136, 256),
    "IQ1_M": (29, 56, 256),
    "TQ1_0": (34, 54, 256),
    "TQ2_0": (35, 66, 256),
    "MXFP4": (39, 17, 32),
    "NVFP4": (40, 36, 64),
    "Q1_0": (41, 18, 128),
    "Q2_0": (42, 18, 64),
}
_FP8 = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")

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
        *(DType(f"float8_{layout}", "<u1", 1) for layout in _FP8),
        *(DType(f"{sign}int{bits}", "<u1", 1, 8 // bits) for bits in (4, 2) for sign in ("", "u")),
        DType("float4_e2m1fn", "<u1", 1, 2),
        DType("float6_e2m3fn", "<u1", 3, 4),
        DType("float6_e3m2fn", "<u1", 3, 4),
        *(DType(name, "<u1", size, count) for name, (_, size, count) in GGML_BLOCKS.items()),
    )
}


def dtype_named(name: str) -> DType:
    if name not in DTYPES:
        raise UserError(f"unknown dtype {name!r}; {suggestion(name, DTYPES)}")
    return DTYPES[name]
