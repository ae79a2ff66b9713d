"""The `bakein` command."""

import argparse
import sys
from importlib import import_module
from typing import Any

from ..core import __version__
from ..core.errors import UserError
from .console import INTERRUPTED, StreamError, complain, say, use_utf8_in_pipes
from .process import dedicate_process

COMMANDS = {
    "init": "write bakein.toml, dodo.py and a key for what is in this folder",
    "build": "bring the outputs up to date",
    "watch": "build, then rebuild on every save",
    "check": "fail if any output is out of date; writes nothing",
    "verify": "fail unless a binary holds today's assets, and no plaintext of encrypted ones",
    "inspect": "show what weights, a model, a tuning file, a kernel or a config holds",
    "convert": "convert between tensor files, or between Paddle model forms",
    "diff": "show which tensors differ between two weights files, and by how much",
    "embed": "bake whole files into C, with no config",
    "key": "make a key, or print one as a C initialiser",
    "cmake-dir": "print the value for CMake's Bakein_DIR",
    "bazel-dir": "print the folder of the Bazel repository that has bakein_library",
    "mace-kernels": "stand in for MACE's encrypt_opencl_codegen.py",
    "mace-tuning": "stand in for MACE's binary_codegen.py",
}


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        if argv[:1] != ["watch"]:
            dedicate_process()
        use_utf8_in_pipes()
    try:
        return _dispatch(argv)
    except UserError as error:
        complain(str(error))
    except StreamError as error:
        if not error.reader_left:
            complain(f"standard output: {error}")
    except OSError as error:  # such as a working directory that was deleted
        complain(f"{error.filename or 'the system refused'}: {error.strerror}")
    except MemoryError:
        complain("out of memory")
    except KeyboardInterrupt:
        return INTERRUPTED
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


# argparse's own ways to print ignore a full or closed stream, and report success.
class _Parser(argparse.ArgumentParser):
    def print_help(self, file: Any = None) -> None:
        say(self.format_help(), end="")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        say(f"bakein {__version__}")
        parser.exit()


def _parser(program: str, purpose: str) -> argparse.ArgumentParser:
    parser = _Parser(program, description=purpose)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    return parser
