"""The `bakein` command."""

import argparse
import os
import sys
from importlib import import_module

from ..core import __version__
from ..core.errors import UserError
from .console import INTERRUPTED, complain
from .process import dedicate_process

COMMANDS = {
    "init": "write bakein.toml, dodo.py and a key for what is in this folder",
    "build": "bring the outputs up to date",
    "watch": "build, then rebuild on every save",
    "check": "fail if any output is out of date; writes nothing",
    "inspect": "show what weights, a model, a tuning file, a kernel or a config holds",
    "convert": "convert between tensor files, or between Paddle model forms",
    "diff": "show which tensors differ between two weights files, and by how much",
    "embed": "bake whole files into C, with no config",
    "key": "make a key, or print one as a C initialiser",
    "cmake-dir": "print the value for CMake's Bakein_DIR",
    "mace-kernels": "stand in for MACE's encrypt_opencl_codegen.py",
    "mace-tuning": "stand in for MACE's binary_codegen.py",
}


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        if argv[:1] != ["watch"]:
            dedicate_process()
    try:
        return _dispatch(argv)
    except UserError as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        overview = _parser("bakein", "Bake kernels, tuning tables, weights and models into C.")
        commands = overview.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for name, purpose in COMMANDS.items():
            commands.add_parser(name, help=purpose)
        overview.parse_args(argv)
        overview.error("the command must come first")

    # Only the chosen command is imported: start-up time is most of a small build.
    command = import_module(f"{__package__}.commands.{argv[0].replace('-', '_')}")
    parser = _parser(f"bakein {argv[0]}", COMMANDS[argv[0]])
    command.add_arguments(parser)
    args, unknown = parser.parse_known_args(argv[1:])
    if unknown and not getattr(command, "IGNORES_UNKNOWN_FLAGS", False):
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if unknown:
        complain(f"ignoring {' '.join(unknown)}", "warning")
    return command.run(args)


def _parser(program: str, purpose: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, description=purpose)
    parser.add_argument("--version", action="version", version=f"bakein {__version__}")
    return parser
