"""`bakein embed FILE… -o DIR`: blobs with no config, in a folder that may hold the user's files."""

import glob
import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any, get_args

from ...core.ctext import identifier
from ...core.errors import UserError, about
from ...core.files import Files, portable_path, relative
from ..console import brief, complain, say
from ..engine.baked import Baked, bake
from ..engine.folder import Folder
from ..engine.publish import publish
from ..kinds import blobs
from ..kinds.options import parse_options
from ..kinds.storage import Encoding
from ..project.names import refuse_reserved
from ..project.project import Target

_NOT_KEYS = ("files", "output", "name")  # every other flag is a key of [blobs.NAME]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=portable_path, metavar="FILE", help="a folder becomes one set")
    add("-o", "--output", required=True, type=portable_path, metavar="DIR", help="made if need be")
    add("--name", help="for one file; by default logo.png is named logo_png")
    add("--symbol", metavar="NAME", help="also define NAME and NAME_len, as `xxd -i` does")
    add("--nul", action="store_const", const=True, help="put an uncounted NUL after the data")
    add("--key-file", type=portable_path, metavar="FILE", help="encrypt with this key")
    add("--key-env", metavar="VARIABLE", help="encrypt with the key in this variable")
    add("--compress", action=BooleanOptionalAction, help="default: only if there is a key")
    add("--export", action="store_const", const=True, help="show the symbols to other libraries")
    add("--encoding", choices=get_args(Encoding), help="default: auto")
    add("--machine", help="for coff: x86, x64 (the default) or arm64")
    add("--align", type=int, metavar="BYTES", help="default: 16")
    add("--section", help="the linker section for the data")
    add("--max-size", metavar="SIZE", help="refuse a larger result, as in 512KiB")


def run(args: Namespace) -> int:
    if not args.output or os.path.isfile(args.output):
        raise UserError(f"-o must name a folder, which {args.output!r} is not")
    files = Files()
    keys = {k: value for k, value in vars(args).items() if k not in _NOT_KEYS and value is not None}
    planned: list[tuple[Folder, Baked]] = []
    for name, path in _by_name(files.expand(args.files), args.name).items():
        with about(path):
            refuse_reserved(name)
            options = parse_options(blobs.Options, keys | _source_keys(path, args))
        baked = bake(Target("blobs", name, options), files, path)
        folder = Folder(name, args.output, os.path.abspath(args.output))
        folder.claim({output.name for output in baked.outputs})  # before anything is written
        planned.append((folder, baked))

    for folder, baked in planned:
        state = "wrote" if publish(folder, baked.outputs).written else "unchanged:"
        paths = (os.path.join(args.output, output.name) for output in baked.outputs)
        say(f"{folder.name}: {state} {brief(paths, 4)}")
        for remark in baked.remarks:
            complain(remark, "warning")
    return 0


def _by_name(paths: list[str], chosen: str | None) -> dict[str, str]:
    """Return each path by its C prefix, which also names its outputs."""
    paths = list(dict.fromkeys(paths))
    names = [identifier(chosen or os.path.basename(os.path.abspath(path))) for path in paths]
    owners: dict[str, str] = {}
    for name, path in zip(names, paths, strict=True):
        if (owner := owners.setdefault(name.lower(), path)) != path:  # some systems ignore case
            raise UserError(
                f"{owner} and {path} would both be named {name}; "
                "embed them one at a time, each with its own --name"
            )
    return dict(zip(names, paths, strict=True))


def _source_keys(path: str, args: Namespace) -> dict[str, Any]:
    """Make a folder a set of all its files, apart from the key and what we write."""
    if not os.path.isdir(path):
        return {"source": path}
    unwanted = filter(None, [args.output, args.key_file])
    inner = [relative(os.path.realpath(each), os.path.realpath(path)) for each in unwanted]
    if "." in inner:
        raise UserError("is also the output, so it would hold its own C; choose another -o")
    inside = [each for each in inner if not each.startswith("..") and not os.path.isabs(each)]
    return {"sources": path, "exclude": [glob.escape(f"{path}/{each}") for each in inside]}
