"""The part of `bakein convert` that turns one form of Paddle model into another."""

import os
import posixpath
from argparse import ArgumentParser, Namespace

from ...core.errors import UserError
from ...core.files import Bytes, Files
from ...core.output import write_file
from ...core.sizes import human_size
from ...core.tensors.formats.paddle.locate import NB_FORMS, PROGRAM_SUFFIX, WEIGHTS_SUFFIX
from ...core.tensors.formats.paddle.versions import check_runtime
from ..console import say

FORMATS = ("nb", "nb1", "nb0", "naive", "protobuf", "protobuf-separate")


def add_arguments(parser: ArgumentParser) -> None:
    flags = parser.add_argument_group("Paddle models")
    flags.add_argument(
        "--unoptimised",
        "--unoptimized",
        action="store_true",
        help="allow a model that has not been through opt, though it may crash on the device",
    )
    flags.add_argument(
        "--lite-version", default="", metavar="TEXT", help="the runtime's version, such as v2.13-rc"
    )


def run(args: Namespace) -> int:
    from ...core.models.convert import convert
    from ...core.tensors.formats.paddle.forms import read_model

    output = args.output.replace(os.sep, "/")
    form = args.format or ("protobuf" if output.lower().endswith(PROGRAM_SUFFIX) else "nb")
    try:
        check_runtime(args.lite_version, form)
    except UserError as error:
        raise UserError(f"--lite-version: {error.cause}") from None
    model = read_model(Files(), args.input.replace(os.sep, "/"))
    converted = convert(model, form, "model", args.unoptimised, args.lite_version)
    for path, chunks in _placed(converted, form, output).items():
        write_file(path, chunks)
    size = human_size(sum(len(chunk) for chunks in converted.values() for chunk in chunks))
    say(f"wrote {args.output}: {form}, {size}")
    return 0


def _placed(converted: dict[str, list[Bytes]], form: str, output: str) -> dict[str, list[Bytes]]:
    """The files by their paths. Only those of an earlier model in that place are replaced."""
    if not output:
        raise UserError("the output's name is empty; give a file or a folder")
    if form in NB_FORMS:
        if output.endswith("/") or os.path.isdir(output):
            raise UserError(f"is a folder, and {form} is one file; give that file's name", output)
        return {output: next(iter(converted.values()))}
    if form == "protobuf" and output.lower().endswith(PROGRAM_SUFFIX):
        paths = [output, posixpath.splitext(output)[0] + WEIGHTS_SUFFIX]
    elif os.path.isfile(output) or output.lower().endswith((".nb", PROGRAM_SUFFIX)):
        raise UserError(f"names a file, and {form} is a folder of files", output)
    else:
        paths = [posixpath.join(output, name) for name in converted]
    if not os.path.exists(paths[0]) and (other := next(filter(os.path.lexists, paths), None)):
        raise UserError("is in the way, and is not part of an earlier model; move it", other)
    return dict(zip(paths, converted.values(), strict=True))
