"""`[params.NAME]`: weights as typed arrays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import translate
from typing import TYPE_CHECKING, Literal

from ...core.emit.shards import shard_file
from ...core.errors import UserError, suggestion
from ...core.files import Files
from ...core.output import Output
from ..options import OptionError, Shards
from .array_options import ArrayOptions

if TYPE_CHECKING:
    from ...core.tensors.tensor import Tensor

MAPS_FILES = True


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
    tensors = _read(options, files)
    names = [tensor.name for tensor in tensors]
    kept = set(names) if options.include is None else set()
    for pattern in options.include or ():
        if not (found := _matching(pattern, names)):
            raise UserError(f"include: {pattern!r} matches no tensor; {suggestion(pattern, names)}")
        kept.update(found)
    excluded = {pattern: _matching(pattern, names) for pattern in options.exclude}
    kept.difference_update(*excluded.values())
    if not kept:
        cause = "include and exclude leave no tensor" if names else "the source holds no tensor"
        raise UserError(cause, ", ".join(options.source))
    idle = [pattern for pattern, found in excluded.items() if not found]
    return [tensor for tensor in tensors if tensor.name in kept], idle


def _matching(pattern: str, names: list[str]) -> list[str]:
    """A name such as `w[0]` also matches itself."""
    return list(filter(re.compile(rf"{re.escape(pattern)}\Z|{translate(pattern)}").match, names))


def _read(options: Options, files: Files) -> list["Tensor"]:
    from ...core.tensors.dtypes import dtype_named
    from ...core.tensors.formats import read_all

    paths = files.expand(options.source)
    if options.dtype is None:
        return read_all(files, paths)
    dtype = dtype_named(options.dtype)
    if options.shape is None:
        from ...core.tensors.cast import cast

        return [cast(tensor, dtype) for tensor in read_all(files, paths)]

    from ...core.tensors.raw import read_raw

    tensors: dict[str, Tensor] = {}
    for path in dict.fromkeys(paths):
        tensor = read_raw(files, path, dtype, options.shape)
        if tensors.setdefault(tensor.name, tensor) is not tensor:
            raise UserError(f"another file also gives tensor {tensor.name!r}; rename one", path)
    return list(tensors.values())
