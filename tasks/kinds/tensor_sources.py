"""The keys of `[params.NAME]` that say which tensors it bakes."""

from typing import TYPE_CHECKING

from ...core.errors import UserError
from ...core.files import Files
from ...core.prepare.options import Preparation, split_transform
from .options import OptionError

if TYPE_CHECKING:
    from ...core.tensors.tensor import Tensor


class TensorSources(Preparation):
    def validate_sources(self) -> None:
        if not self.source:
            raise OptionError("source", "must name at least one file")
        if self.shape is not None and self.dtype is None:
            raise OptionError("shape", "describes a raw file, which needs a dtype as well")
        if self.transform is not None:
            try:
                split_transform(self.transform)
            except UserError as error:
                raise OptionError("transform", error.cause) from None
        if self.dtype is not None:
            from ...core.tensors.dtypes import dtype_named

            try:
                castable = dtype_named(self.dtype).is_float
            except UserError as error:
                raise OptionError("dtype", error.cause) from None
            if self.shape is None and not castable:
                fix = "for int8, use `quantise`; for a raw file, give its shape as well"
                raise OptionError("dtype", f"only casts to a float type; {fix}")


def tensors_of(options: TensorSources, files: Files) -> tuple[list["Tensor"], list[str]]:
    """Return the tensors to bake, and remarks for the log."""
    from ...core.prepare.steps import prepare

    tensors, warnings, reports = prepare(files, options)
    return tensors, warnings + reports
