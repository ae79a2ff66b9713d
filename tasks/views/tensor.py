"""What `bakein inspect --tensor` shows: one tensor's range, NaN count and first values."""

from dataclasses import replace
from typing import Any

from ...core.sizes import human_size
from ...core.tensors.dtypes import DTYPES, GGML_BLOCKS
from ...core.tensors.summary import summarise
from ...core.tensors.tensor import Tensor
from ...core.tensors.text.header import TYPES, header_text
from ...core.tensors.text.printer import Style, format_tensor
from ...core.wording import counted, printable, shape_text
from .weights import records

SHOWN_ELEMENTS = 256


def as_json(tensor: Tensor, flags: dict[str, Any]) -> dict[str, Any]:
    (record,) = records([tensor])
    if tensor.dtype.name not in GGML_BLOCKS:
        record |= zip(("min", "max", "nans", "infinities"), summarise(tensor), strict=True)
    return {"tensors": [{**record, "text": _values(tensor, flags)}]}


def as_text(tensor: Tensor, flags: dict[str, Any]) -> str:
    facts = {
        "name": printable(tensor.name),
        "dtype": tensor.dtype.name,
        "shape": shape_text(tensor.shape),
        "size": f"{human_size(tensor.nbytes)}, {counted(tensor.count, 'element')}",
    }
    if tensor.dtype.name not in GGML_BLOCKS:
        least, greatest, nans, infinities = summarise(tensor)
        label = "|range|" if tensor.dtype.name.startswith("complex") else "range"
        facts[label] = "none" if least is None else f"{least} to {greatest}"
        facts |= {"NaN": f"{nans:,}", "inf": f"{infinities:,}"}
    facts["values" if _has_text(tensor) else "bytes"] = _values(tensor, flags)
    return "\n".join(f"{label:<8}{fact}" for label, fact in facts.items())


def _has_text(tensor: Tensor) -> bool:
    return any(element.dtype == tensor.dtype for element in TYPES.values())


def _values(tensor: Tensor, flags: dict[str, Any]) -> str:
    style = Style(**{"max_elements": SHOWN_ELEMENTS, **flags})
    if not _has_text(tensor):
        tensor = replace(tensor, dtype=DTYPES["uint8"], shape=(tensor.nbytes,))
        style = replace(style, mode="hex")
    elif style.mode == "auto" and tensor.dtype.block_elements > 1:  # numbers, not packed bytes
        style = replace(style, mode="unsigned" if "uint" in tensor.dtype.name else "signed")
    clipped = _clipped(tensor.shape, style.max_elements or 0)
    text = format_tensor(replace(tensor, shape=clipped), style)
    return header_text(tensor.shape, text.removeprefix(header_text(clipped, "")))


def _clipped(shape: tuple[int, ...], count: int) -> tuple[int, ...]:
    """Cut the shape just past `count` elements, or the printer would mark every omitted row."""
    if len(shape) < 2:
        return shape
    rows = -(-count // max(shape[-1], 1))
    *outer, inner = _clipped(shape[:-1], rows)
    return (*outer, min(inner, rows + 1), shape[-1])
