"""`bakein convert IN OUT`: between tensor files, or between Paddle model forms."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace

from ...core.allocation import collector_paused
from ...core.errors import UserError, about
from ...core.files import Bytes, Files
from ...core.output import write_file
from ...core.sizes import human_size
from ...core.tensors.raw import stem
from ...core.tensors.selection import read_sources, select
from ...core.tensors.tensor import Tensor
from ...core.tensors.writers import WRITERS, encode, format_named_by
from ...core.wording import counted
from ..console import complain, say
from . import convert_model
from .tensor_flags import add_tensor_flags, style_flags

_MODEL_SUFFIXES = (".nb", ".pdmodel")


class _Sparing(Files):
    """Refuses to read OUT, unless it is IN: it would be a shard, or ONNX's external data."""

    def __init__(self, source: str, output: str) -> None:
        super().__init__()
        self._spared = {os.path.realpath(output)} - {os.path.realpath(source)}

    def _load(self, path: str, map_from: float) -> Bytes:
        if os.path.realpath(path) in self._spared:
            raise UserError("is part of the input, and would be lost; choose another OUT", path)
        return super()._load(path, map_from)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="weights, a quoted glob of them, or a model")
    parser.add_argument("output", metavar="OUT")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=[*WRITERS, *convert_model.FORMATS],
        help="by default, what OUT's name says",
    )
    parser.add_argument(
        "--include", "--tensor", action="append", metavar="GLOB", help="only these tensors"
    )
    parser.add_argument("--exclude", action="append", metavar="GLOB", help="not these tensors")
    add_tensor_flags(parser)
    convert_model.add_arguments(parser)


@collector_paused()
def run(args: Namespace) -> int:
    format = args.format or format_named_by(args.output)
    if format != "txt" and style_flags(args):
        raise UserError("the flags for tensor text apply only to a .txt file", args.output)
    if format not in WRITERS:
        return _convert_model(args)
    source = args.input.replace(os.sep, "/")
    with about(source):
        found = read_sources(_Sparing(source, args.output), [source], args.dtype, args.shape)
        tensors, idle = select(found, args.include, args.exclude or ())
    for pattern in idle:
        complain(f"exclude: {pattern!r} matches no tensor", "warning")
    write_file(args.output, _chunks(tensors, source, format, args))
    size = human_size(sum(tensor.nbytes for tensor in tensors))
    say(f"wrote {args.output}: {counted(len(tensors), 'tensor')}, {size}")
    return 0


def _chunks(tensors: list[Tensor], source: str, format: str, args: Namespace) -> Iterator[Bytes]:
    options = {}
    if format == "txt":
        from ...core.tensors.text.printer import Style

        options["style"] = Style(**style_flags(args))
        # A name that came only from the file's own is left out, so that IREE takes the text.
        nameless = args.shape is not None or format_named_by(source) in ("npy", "txt")
        if nameless and [tensor.name for tensor in tensors] == [stem(source)]:
            tensors = [replace(tensors[0], name="")]
    with about(source):
        yield from encode(tensors, format, **options)


def _convert_model(args: Namespace) -> int:
    if not args.format and not args.output.lower().endswith(_MODEL_SUFFIXES):
        known = ", ".join([*(f".{name}" for name in WRITERS), *_MODEL_SUFFIXES])
        raise UserError(f"give --format, or end the name in one of {known}", args.output)
    if args.include or args.exclude or args.dtype or args.shape is not None:
        raise UserError("a model is converted whole: leave out the flags that pick or cast tensors")
    return convert_model.run(args)
