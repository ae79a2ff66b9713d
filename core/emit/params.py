"""Tensors as a header, a table that finds them by name, and shards that hold their data."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from ..ctext import identifier, name_bytes
from ..errors import UserError
from ..output import Output
from ..tensors.dtypes import DTYPES
from ..tensors.tensor import Tensor
from .array_sources import layout_digest, rendered, source_files
from .arrays import Array, Style, dtype_tag
from .shards import default_shards, shard_file, shard_of
from .symbols import symbols

MAX_NAME_LENGTH = 1000  # bytes; even as escapes, its string stays within every compiler's limit
# Little enough to recompile at once, and enough to repay starting the compiler.
_SHARD_MIB = {"literal": 1, "auto": 4, "string": 4, "asm": 16, "embed": 16}
_TENSOR_COST = 1024  # a definition takes a compiler as long as this many bytes of strings
_THREADS_FROM = 32 << 20


def params_files(
    target: str, tensors: Sequence[Tensor], style: Style, shards: int | None, table: bool
) -> Iterator[Output]:
    """All files of a params target. The tensors' order makes no difference."""
    prefix = identifier(target)
    arrays = _arrays(prefix, tensors)
    layout = layout_digest(arrays)
    values = {"target": target, "prefix": prefix, "arrays": arrays, "table": table}
    tags = {name.upper(): dtype_tag(dtype) for name, dtype in DTYPES.items()}
    yield Output(f"{target}.h", lambda: rendered("params.h", **values, tags=tags), layout)
    if table:
        starts = list(accumulate((len(array.tensor.shape) for array in arrays), initial=0))
        yield Output(f"{target}.c", lambda: rendered("table.c", **values, starts=starts), layout)

    outputs = chain.from_iterable(_shards(target, arrays, style, shards))
    yield from {output.name: output for output in outputs}.values()  # equal payloads are one file


def _arrays(prefix: str, tensors: Sequence[Tensor]) -> list[Array]:
    """In the order of their names' bytes, which the table is searched by."""
    named = {name_bytes(tensor.name): tensor for tensor in tensors}
    if len(longest := max(named, key=len)) > MAX_NAME_LENGTH:
        raise UserError(
            f"the name of tensor {named[longest].name[:40]!r}... is over {MAX_NAME_LENGTH} bytes "
            "long; shorten it, or exclude the tensor"
        )
    ordered = [named[name] for name in sorted(named)]
    found = symbols(prefix, [tensor.name for tensor in ordered])
    return [Array.of(tensor, prefix, name) for tensor, name in zip(ordered, found, strict=True)]


def _shards(
    target: str, arrays: list[Array], style: Style, count: int | None
) -> Iterator[list[Output]]:
    total = sum(array.nbytes for array in arrays)
    per_shard = _SHARD_MIB[style.encoding] << 20
    count = count or default_shards(total + _TENSOR_COST * len(arrays), per_shard)
    groups: list[list[Array]] = [[] for _ in range(count)]
    for array in arrays:
        groups[shard_of(array.tensor.name, count)].append(array)

    def files(index: int) -> list[Output]:
        name = shard_file(target, index, ".S" if style.encoding == "asm" else ".c")
        return source_files(target, name, groups[index], style)

    if total < _THREADS_FROM:
        yield from map(files, range(count))
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:  # hashing is all that is done for most shards
        yield from pool.map(files, range(count))
