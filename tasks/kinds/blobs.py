"""`[blobs.NAME]`: a file, whole, as an array of bytes."""

from dataclasses import dataclass

from ...core.emit.shards import shard_file
from ...core.errors import UserError
from ...core.files import Files
from ...core.output import Output
from .storage import ArrayOptions


@dataclass(frozen=True, kw_only=True)
class Options(ArrayOptions):
    source: str


def bake(name: str, options: Options, files: Files) -> list[Output]:
    from ...core.emit.arrays import Style
    from ...core.emit.blobs import blob_files

    data = files.map(_path(options, files))
    options.check_size(f"blobs:{name}", len(data))
    _, source = known_files(name, options)
    return blob_files(name, source, data, Style(options.encoding, options.align, options.section))


def known_files(name: str, options: Options) -> list[str]:
    return [f"{name}.h", shard_file(name, 0, ".S") if options.encoding == "asm" else f"{name}.c"]


def sizes(options: Options, files: Files) -> dict[str, int]:
    path = _path(options, files)
    return {path: len(files.map(path))}


def _path(options: Options, files: Files) -> str:
    path, *others = files.expand([options.source])
    if others:
        raise UserError(
            f"{options.source!r} matches {path}, {others[0]}{' and more' * bool(others[1:])}, "
            "but a blob is one file; give each its own target"
        )
    if files.is_dir(path):
        raise UserError(
            f"is a folder, but a blob is one file; name it as {options.source}/FILE", path
        )
    return path
