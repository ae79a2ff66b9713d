"""The keys of `[params.NAME]` that say which tensors it bakes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.errors import UserError
from ...core.files import Files
from .options import OptionError

if TYPE_CHECKING:
    from ...core.tensors.tensor import Tensor


@dataclass(frozen=True, kw_only=True)
class TensorSources:
    source: tuple[str, ...]
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    dtype: str | None = None  # what floats are cast to; with `shape`, what a raw source holds
    shape: tuple[int, ...] | None = None

    def validate_sources(self) -> None:
        if not self.source:
            raise OptionError("source", "must name at least one file")
        if self.shape is not None and self.dtype is None:
            raise OptionError("shape", "describes a raw file, which needs a dtype as well")
        if self.dtype is not None:
            from ...core.tensors.dtypes import dtype_named

            try:
                castable = dtype_named(self.dtype).is_float
            except UserError as error:
                raise OptionError("dtype", error.cause) from None
            if self.shape is None and not castable:
                raise OptionError(
                    "dtype", "only casts to a float type; for a raw file, give its shape as well"
                )


def tensors_of(options: TensorSources, files: Files) -> tuple[list["Tensor"], list[str]]:
    """Return the tensors to bake, and remarks for the log."""
    from ...core.tensors.selection import read_sources, select

    found = read_sources(files, options.source, options.dtype, options.shape)
    tensors, unmatched = select(found, options.include, options.exclude)
    return tensors, [f"exclude: {pattern!r} matches no tensor" for pattern in unmatched]
