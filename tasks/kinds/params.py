"""`[params.NAME]`: weights as typed arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...core.emit.shards import shard_file
from ...core.files import Files
from ...core.output import Output
from .options import Shards
from .storage import ArrayOptions
from .tensor_sources import TensorSources, tensors_of


@dataclass(frozen=True, kw_only=True)
class Options(ArrayOptions, TensorSources):
    endian: Literal["little", "big"] = "little"
    shards: Shards | None = None
    table: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.validate_sources()


def bake(name: str, options: Options, files: Files) -> Iterator[Output | str]:
    from ...core.emit.arrays import Style
    from ...core.emit.params import params_files

    tensors, remarks = tensors_of(options, files)
    yield from remarks
    options.check_size(f"params:{name}", sum(tensor.nbytes for tensor in tensors))
    style = Style(options.encoding, options.align, options.section, options.endian)
    yield from params_files(name, tensors, style, options.shards, options.table)


def known_files(name: str, options: Options) -> list[str]:
    suffix = ".S" if options.encoding == "asm" else ".c"
    shards = [shard_file(name, index, suffix) for index in range(options.shards or 0)]
    return [f"{name}.h", *[f"{name}.c"] * options.table, *shards]


def sizes(options: Options, files: Files) -> dict[str, int]:
    return {tensor.name: tensor.nbytes for tensor in tensors_of(options, files)[0]}
