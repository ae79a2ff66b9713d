"""`bakein inspect FILE`: what any input holds."""

import json
from argparse import ArgumentParser, Namespace
from importlib import import_module
from types import ModuleType
from typing import Any

from ...core.errors import UserError, about, suggestion
from ...core.files import Files, portable_path
from ...core.tensors.formats import refuse_with_advice
from ..console import say
from .tensor_flags import add_tensor_flags, style_flags

# Each is imported only when its turn comes. Those that know a file by its name or start go first.
VIEWS = ("kernel", "weights", "config", "model", "tuning")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=portable_path, help="weights, a model, a tuning file, a kernel or a config"
    )
    parser.add_argument("--json", action="store_true", help="for scripts; tensors get a SHA-256")
    parser.add_argument("--tensor", metavar="NAME", help="one tensor's values, range and NaN count")
    add_tensor_flags(parser)


def run(args: Namespace) -> int:
    files, path = Files(), args.file
    if args.tensor is None and style_flags(args):
        raise UserError("the flags for tensor text need --tensor NAME")
    with about(path):
        paths = files.glob(path) or [path]
        if args.tensor is not None or args.dtype or args.shape is not None or len(paths) > 1:
            shown = _tensors(files, path, args)
        else:
            view = _view(files, paths[0])
            shown = (view.as_json if args.json else view.as_text)(files, paths[0])
    say(shown if isinstance(shown, str) else json.dumps(shown))
    return 0


def _view(files: Files, path: str) -> ModuleType:
    for name in VIEWS:
        view = import_module(f"..views.{name}", __package__)
        if view.recognises(files, path):
            return view
    refuse_with_advice(files, path)
    raise UserError(
        "is not weights, a model, a tuning file or a config that bakein reads; "
        "if it is a raw tensor, give --dtype and --shape"
    )


def _tensors(files: Files, pattern: str, args: Namespace) -> str | dict[str, Any]:
    from ...core.prepare.options import Preparation
    from ...core.prepare.steps import prepare
    from ..views.weights import listing, records

    options = Preparation(source=(pattern,), dtype=args.dtype, shape=args.shape)
    tensors = prepare(files, options).tensors
    if args.tensor is None:
        return {"tensors": records(tensors)} if args.json else listing(tensors, pattern)
    by_name = {tensor.name: tensor for tensor in tensors}
    if args.tensor not in by_name:
        raise UserError(f"has no tensor {args.tensor!r}; {suggestion(args.tensor, by_name)}")
    from ..views.tensor import as_json, as_text

    return (as_json if args.json else as_text)(by_name[args.tensor], style_flags(args))
