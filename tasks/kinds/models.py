"""`[models.NAME]`: a Paddle or Paddle-Lite model, in the form that the runtime wants."""

from collections.abc import Iterator
from typing import Literal

from ...core.errors import UserError
from ...core.files import Files
from ...core.models.versions import check_runtime
from ...core.options import BaseOptions
from ...core.output import Output
from ...core.tensors.formats.paddle.locate import file_names, programs
from .options import OptionError

Format = Literal["nb", "nb1", "nb0", "naive", "protobuf"]


class Options(BaseOptions):
    source: str
    format: Format = "nb"
    unoptimised: bool = False
    lite_version: str = ""
    allow_older_runtime: bool = False

    def validate(self) -> None:
        try:
            check_runtime(self.lite_version, self.format)
        except UserError as error:
            raise OptionError("lite_version", error.cause) from None


def bake(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.models.convert import convert
    from ...core.tensors.formats.paddle.forms import read_model

    model = read_model(files, _source(options, files))
    converted = convert(
        model,
        options.format,
        name,
        options.unoptimised,
        options.lite_version,
        options.allow_older_runtime,
    )
    for file, chunks in converted.items():
        yield Output(file, chunks.copy, size=sum(map(len, chunks)))


def known_files(name: str, options: Options) -> list[str]:
    return file_names(options.format, name)


def sizes(options: Options, files: Files) -> dict[str, int]:
    from ...core.tensors.formats.paddle.forms import read_model

    weights = read_model(files, _source(options, files)).weights
    return {weight.tensor.name: weight.tensor.nbytes for weight in weights}


def _source(options: Options, files: Files) -> str:
    """Return the path of the model. A glob may match several of its files."""
    paths = files.expand([options.source])
    found = sorted({program for path in paths for program in programs(files, path)})
    if len(found) > 1:
        raise UserError(
            f"{options.source!r} matches several models; name one of {', '.join(found)}"
        )
    return found[0] if found and len(paths) > 1 else paths[0]
