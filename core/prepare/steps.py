"""The steps from weights files to the tensors that a target bakes, or that `convert` writes."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import UserError
from ..files import Files
from ..tensors.dtypes import dtype_named
from ..tensors.tensor import Tensor
from ..wording import counted
from .options import Preparation
from .scales import mark_scales
from .selection import matching_each, rename, select
from .sources import Sources


class Prepared(NamedTuple):
    tensors: list[Tensor]
    warnings: list[str]
    reports: list[str]


def prepare(files: Files, options: Preparation) -> Prepared:
    """Read the sources, then select, rename, transform, quantise and cast, in that order."""
    sources = Sources.find(files, options.source, options.dtype, options.shape)
    selected, unused_globs = select(
        mark_scales(sources.read(files)), options.include, options.exclude
    )
    tensors, unused_prefixes = rename(selected, options.rename)
    warnings = [f"exclude: {pattern!r} matches no tensor" for pattern in unused_globs]
    warnings += [f"rename: no tensor's name starts with {prefix!r}" for prefix in unused_prefixes]
    reports: list[str] = []

    if options.transform is not None:
        from .transform import transformed

        by_old_name = {old.name: new for old, new in zip(selected, tensors, strict=True)}
        tensors = mark_scales(transformed(files, options.transform, sources, by_old_name))
    if options.quantise:
        tensors, report = _quantised(tensors, options.quantise)
        reports.append(report)
    if options.dtype is not None and options.shape is None:
        from ..tensors.cast import cast

        dtype = dtype_named(options.dtype)
        tensors = [cast(tensor, dtype) for tensor in tensors]
    return Prepared(tensors, warnings, reports)


def _quantised(tensors: list[Tensor], patterns: Sequence[str]) -> tuple[list[Tensor], str]:
    """Quantise the tensors that match. Also return a line that reports the worst error."""
    from ..tensors.quantise import can_quantise, quantise

    names = {tensor.name for tensor in tensors}
    candidates = [tensor.name for tensor in tensors if can_quantise(tensor)]
    chosen = matching_each(
        "quantise", patterns, candidates, "float tensor of two or more dimensions"
    )
    results: list[Tensor] = []
    errors: dict[str, float] = {}
    for tensor in tensors:
        if tensor.name not in chosen:
            results.append(tensor)
            continue
        values, scale, errors[tensor.name] = quantise(tensor)
        if scale.name in names:
            raise UserError(f"quantise: there is a tensor {scale.name!r} already; rename it")
        results += [values, scale]
    worst = max(errors, key=errors.__getitem__)
    done = f"quantised {counted(len(errors), 'tensor')}"
    return results, f"{done}; the worst error is {errors[worst]:.3g}, in {worst!r}"
