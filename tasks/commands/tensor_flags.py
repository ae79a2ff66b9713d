"""The flags that `bakein inspect` and `bakein convert` share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any


def add_tensor_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--dtype", help="cast floats to this; with --shape, what a raw file holds")
    parser.add_argument("--shape", type=_shape, help='of a raw file: 2x3, or "" for a scalar')
    text = parser.add_argument_group("tensor text")
    text.add_argument("--dialect", choices=["current", "2019"])
    text.add_argument("--mode", choices=["auto", "signed", "unsigned", "float", "hex"])
    text.add_argument("--max-elements", type=int, metavar="N", help="`...` stands for the rest")
    text.add_argument(
        "--six-digits", action="store_const", const=True, help="IREE's floats, which lose precision"
    )


def style_flags(args: Namespace) -> dict[str, Any]:
    """Return the fields of the printer's `Style` that the command line sets."""
    fields = ("dialect", "mode", "max_elements", "six_digits")
    return {field: value for field in fields if (value := getattr(args, field)) is not None}


def _shape(text: str) -> tuple[int, ...]:
    sizes = text.lower().strip("[]() ").replace("x", " ").replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,18}", size) for size in sizes):
        raise ArgumentTypeError(f"{text!r} is not a shape such as 2x3")
    return tuple(map(int, sizes))
