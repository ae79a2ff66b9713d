"""Recognises quantisation scales by their names, since most file formats cannot mark them."""

import re
from dataclasses import replace

from ..tensors.tensor import Tensor

_SCALE = re.compile(r"(.*)([._])(?:scale|scales|scale_inv)", re.DOTALL)


def mark_scales(tensors: list[Tensor]) -> list[Tensor]:
    """Mark each `X.scale` or `X_scale` that has a quantised `X`, or a zero point, beside it."""
    found = {t.name: m for t in tensors if "scale" in t.name and (m := _SCALE.fullmatch(t.name))}
    if not found:
        return tensors
    quantised = {t.name for t in tensors if not t.dtype.is_float or t.dtype.block_bytes == 1}
    scales = {
        name
        for name, match in found.items()
        if match[1] in quantised or f"{match[1]}{match[2]}zero_point" in quantised
    }
    return [replace(t, is_scale=True) if t.name in scales else t for t in tensors]
