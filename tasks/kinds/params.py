"""`[params.NAME]`: weights as typed arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...core.emit.shards import shard_file
from ...core.errors import UserError
from ...core.files import Files
from ...core.output import Output
from .options import OptionError, Shards
from .storage import ArrayOptions

if TYPE_CHECKING:
    from ...core.tensors.tensor import Tensor


@dataclass(frozen=True, kw_only=True)
class Options(ArrayOptions):
    source: tuple[str, ...]
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    dtype: str | None = None  # what floats are cast to; with `shape`, what a raw source holds
    shape: tuple[int, ...] | None = None
    endian: Literal["little", "big"] = "little"
    shards: Shards | None = None
    table: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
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


def bake(name: str, options: Options, files: Files) -> Iterator[Output | str]:
    from ...core.emit.arrays import Style
    from ...core.emit.params import params_files

    tensors, idle = _selected(options, files)
    for pattern in idle:
        yield f"exclude: {pattern!r} matches no tensor"
    options.check_size(f"params:{name}", sum(tensor.nbytes for tensor in tensors))
    style = Style(options.encoding, options.align, options.section, options.endian)
    yield from params_files(name, tensors, style, options.shards, options.table)


def known_files(name: str, options: Options) -> list[str]:
    suffix = ".S" if options.encoding == "asm" else ".c"
    shards = [shard_file(name, index, suffix) for index in range(options.shards or 0)]
    return [f"{name}.h", *[f"{name}.c"] * options.table, *shards]


def sizes(options: Options, files: Files) -> dict[str, int]:
    return {tensor.name: tensor.nbytes for tensor in _selected(options, files)[0]}


def _selected(options: Options, files: Files) -> tuple[list["Tensor"], list[str]]:
    """The tensors to bake, and the patterns of `exclude` that match none."""
    from ...core.tensors.selection import read_sources, select

    tensors = read_sources(files, options.source, options.dtype, options.shape)
    return select(tensors, options.include, options.exclude)
