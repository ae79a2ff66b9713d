"""A whole file as one array of bytes."""

from ..ctext import identifier
from ..files import Bytes
from ..output import Output
from ..tensors.dtypes import DTYPES
from ..tensors.tensor import Tensor
from .array_sources import layout_digest, rendered, source_files
from .arrays import Array, Style


def blob_files(target: str, source: str, data: Bytes, style: Style) -> list[Output]:
    """Any payload, the file named `source`, which defines the array, and the header."""
    prefix = identifier(target)
    tensor = Tensor.of(target, DTYPES["uint8"], [len(data)], data)
    array = Array.of(tensor, prefix, f"{prefix}_data")
    header = Output(
        f"{target}.h",
        lambda: rendered("blob.h", prefix=prefix, array=array),
        layout_digest([array]),
    )
    return [*source_files(target, source, [array], style), header]
