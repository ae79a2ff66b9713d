"""The part of `bakein convert` that turns one form of Paddle model into another."""

import os
import posixpath
from argparse import ArgumentParser, Namespace

from ...core.errors import UserError
from ...core.files import Bytes
from ...core.models.versions import check_runtime
from ...core.output import write_file
from ...core.sizes import human_size
from ...core.tensors.formats.paddle.forms import read_model
from ...core.tensors.formats.paddle.locate import NB_FORMS, PROGRAM_SUFFIX, WEIGHTS_SUFFIX
from ..console import say
from .spared_inputs import SparedInputs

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
    flags.add_argument(
        "--allow-older-runtime",
        action="store_true",
        help="allow a --lite-version older than the model's opt, though its results may be wrong",
    )


def run(args: Namespace) -> int:
    output = args.output.replace(os.sep, "/")
    form = args.format or ("protobuf" if output.lower().endswith(PROGRAM_SUFFIX) else "nb")
    try:
        check_runtime(args.lite_version, form)
    except UserError as error:
        raise UserError(f"--lite-version: {error.cause}") from None
    outputs = _convert(args, form, output)
    for path, chunks in outputs.items():
        write_file(path, chunks)
    size = human_size(sum(len(chunk) for chunks in outputs.values() for chunk in chunks))
    say(f"wrote {args.output}: {form}, {size}")
    return 0


def _convert(args: Namespace, form: str, output: str) -> dict[str, list[Bytes]]:
    """Return the chunks of each file to write, by its path."""
    from ...core.models.convert import convert

    source = args.input.replace(os.sep, "/")
    model = read_model(files := SparedInputs(source), source)
    converted = convert(
        model, form, "model", args.unoptimised, args.lite_version, args.allow_older_runtime
    )
    outputs = _by_path(converted, form, output)
    if any(os.path.exists(p) and os.path.samefile(p, source) for p in (output, *outputs)):
        # OUT is IN. Windows cannot replace a file that is mapped, so keep no view of it.
        return {path: [b"".join(chunks)] for path, chunks in outputs.items()}
    files.refuse_to_overwrite(outputs)
    return outputs


def _by_path(converted: dict[str, list[Bytes]], form: str, output: str) -> dict[str, list[Bytes]]:
    """Give each file its path. Refuse to replace one that is not part of an earlier model."""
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
