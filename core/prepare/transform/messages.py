"""What the worker is asked, and how its result is laid out, in the pipe and in the step cache.

A result is the length of a JSON list of entries, that list, and the bytes of the new tensors.
A tensor that was passed through has an entry, and no bytes.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from ...digests import Bytes, digest_chunks
from ...errors import UserError
from ...steps import step_key
from ...tensors.dtypes import DTYPES
from ...tensors.limits import check_names
from ...tensors.tensor import Tensor
from ..sources import Sources

_ALIGNMENT = 16


class Request(NamedTuple):
    root: str
    path: str
    function: str
    sources: Sources  # the worker maps these itself, so that no tensor is copied to it
    names: dict[str, str]  # the new name of each selected tensor, by its name in the sources
    tensors_digest: str


def digest_tensors(tensors: Iterable[Tensor]) -> str:
    """Digest everything that the function is given."""
    arrays = [tensor for tensor in tensors if tensor.is_array]
    return step_key([(t.name, t.dtype.name, t.shape, digest_chunks(t.pieces())) for t in arrays])


def encode_result(results: Sequence[tuple[Tensor, str | None]]) -> tuple[int, Iterator[Bytes]]:
    """Return a result's size and bytes. Each tensor comes with the input that it is, if any."""
    entries = [[t.name, t.dtype.name, t.shape, origin] for t, origin in results]
    text = json.dumps(entries).encode()
    header = (len(text).to_bytes(8, "little") + text).ljust(_padded(8 + len(text)))
    new = [tensor for tensor, origin in results if origin is None]

    def chunks() -> Iterator[Bytes]:
        yield header
        for tensor in new:
            yield from tensor.pieces()
            yield bytes(_padded(tensor.nbytes) - tensor.nbytes)

    return len(header) + sum(_padded(tensor.nbytes) for tensor in new), chunks()


def decode_result(result: Bytes, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Return the function's tensors, followed by the inputs that numpy cannot hold."""
    data, by_name = memoryview(result), {tensor.name: tensor for tensor in inputs}
    scales = {tensor.name for tensor in inputs if tensor.is_scale}
    end = 8 + int.from_bytes(data[:8], "little")
    tensors = []
    for name, dtype_name, shape, origin in json.loads(bytes(data[8:end])):
        if origin is not None:
            tensors.append(replace(by_name[origin], name=name, shape=tuple(shape)))
            continue
        dtype, start = DTYPES[dtype_name], _padded(end)
        end = start + dtype.nbytes(prod(shape))
        tensors.append(Tensor.of(name, dtype, shape, data[start:end], is_scale=name in scales))
    tensors += [tensor for tensor in inputs if not tensor.is_array]
    if not tensors:
        raise UserError("the transform returned no tensor")
    check_names(tensors)
    return tensors


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT
