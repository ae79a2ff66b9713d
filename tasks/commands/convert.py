"""`bakein convert IN OUT`: between tensor files, or between Paddle model forms."""

import gc
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from dataclasses import replace

from ...core.errors import UserError, about
from ...core.files import Bytes, portable_path
from ...core.output import write_file
from ...core.prepare.options import Preparation
from ...core.prepare.steps import prepare
from ...core.sizes import human_size
from ...core.tensors.raw import stem
from ...core.tensors.tensor import Tensor
from ...core.tensors.writers import WRITERS, encode, format_named_by
from ...core.wording import counted
from ..console import complain, say
from . import convert_model
from .spared_inputs import SparedInputs
from .tensor_flags import add_tensor_flags, style_flags

_MODEL_SUFFIXES = (".nb", ".pdmodel")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="IN", type=portable_path, help="weights, a quoted glob of them, or a model"
    )
    parser.add_argument("output", metavar="OUT", type=portable_path)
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
    parser.add_argument(
        "--rename", action="append", type=_renaming, metavar="OLD=NEW", help="replace a prefix"
    )
    parser.add_argument("--transform", metavar="FILE.py:FUNCTION", help="apply your own function")
    parser.add_argument(
        "--quantise", "--quantize", action="append", metavar="GLOB", help="make these tensors int8"
    )
    add_tensor_flags(parser)
    convert_model.add_arguments(parser)


def run(args: Namespace) -> int:
    format = args.format or format_named_by(args.output)
    if format != "txt" and style_flags(args):
        raise UserError("the flags for tensor text apply only to a .txt file", args.output)
    if format not in WRITERS:
        return _convert_model(args)
    files = SparedInputs(args.input)
    with about(args.input):
        tensors, warnings, reports = prepare(files, _preparation(args))
    files.refuse_to_overwrite([args.output])
    for warning in warnings:
        complain(warning, "warning")
    size = human_size(sum(tensor.nbytes for tensor in tensors))
    summary = f"wrote {args.output}: {counted(len(tensors), 'tensor')}, {size}"

    chunks = _chunks(tensors, format, args)
    del files, tensors  # Windows cannot replace a mapped file, and OUT may be IN
    write_file(args.output, _then_unmapped(chunks))
    say("\n".join([*reports, summary]))
    return 0


def _preparation(args: Namespace) -> Preparation:
    return Preparation(
        source=(args.input,),
        include=args.include and tuple(args.include),
        exclude=tuple(args.exclude or ()),
        rename=dict(args.rename or ()),
        transform=args.transform,
        quantise=tuple(args.quantise or ()),
        dtype=args.dtype,
        shape=args.shape,
    )


def _chunks(tensors: list[Tensor], format: str, args: Namespace) -> Iterator[Bytes]:
    options = {}
    if format == "txt":
        from ...core.tensors.text.printer import Style

        options["style"] = Style(**style_flags(args))
        # A name that came only from the file's name is left out, so that IREE accepts the text.
        nameless = args.shape is not None or format_named_by(args.input) in ("npy", "txt")
        if nameless and [tensor.name for tensor in tensors] == [stem(args.input)]:
            tensors = [replace(tensors[0], name="")]
    with about(args.input):
        yield from encode(tensors, format, **options)


def _then_unmapped(chunks: Iterator[Bytes]) -> Iterator[Bytes]:
    """Yield the chunks, then free any map that a reader's reference cycles still hold."""
    yield from chunks
    if os.name == "nt":
        gc.collect()


def _renaming(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not of the form OLD=NEW")
    return old, new


def _convert_model(args: Namespace) -> int:
    if not args.format and not args.output.lower().endswith(_MODEL_SUFFIXES):
        known = ", ".join([*(f".{name}" for name in WRITERS), *_MODEL_SUFFIXES])
        raise UserError(f"give --format, or end the name in one of {known}", args.output)
    if _preparation(args) != Preparation(source=(args.input,)):
        raise UserError(
            "a model is converted whole: leave out the flags that pick or change tensors"
        )
    return convert_model.run(args)
