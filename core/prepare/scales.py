"""Recognises quantisation scales by their names, since most file formats cannot mark them."""

import re
from dataclasses import replace

from ..tensors.tensor import Tensor

_SCALE_WORD = re.compile(r"(scale[^.]*|absmax|SCB)\Z")
_OWNER = re.compile(r"(.*)([._])(?:scales?|scale_inv|absmax|nested_absmax)", re.DOTALL)
_WEIGHT_NAMES = ("weight", "qweight", "weight_packed")
_ATTENTION_SCALES = ("k_scale", "v_scale", "kv_scale")  # of a cache, which is not in the file


def mark_scales(tensors: list[Tensor]) -> list[Tensor]:
    """Mark each tensor that is named like a scale, and has something quantised beside it."""
    candidates = [tensor.name for tensor in tensors if _SCALE_WORD.search(tensor.name)]
    if not candidates:
        return tensors
    quantised = {t.name for t in tensors if not t.dtype.is_float or t.dtype.block_bytes == 1}
    scales = {name for name in candidates if _is_scale(name, quantised)}
    return [replace(t, is_scale=True) if t.name in scales else t for t in tensors]


def _is_scale(name: str, quantised: set[str]) -> bool:
    layer, dot, last = name.rpartition(".")
    beside = [layer + dot + weight for weight in _WEIGHT_NAMES]
    if owner := _OWNER.fullmatch(name):
        beside += [owner[1], f"{owner[1]}{owner[2]}zero_point"]
    return last in _ATTENTION_SCALES or not quantised.isdisjoint(beside)
