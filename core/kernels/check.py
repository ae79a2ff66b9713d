"""Has clang check kernels as OpenCL C. Their text reaches it through a pipe, never a file."""

import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..errors import UserError
from .includes import Piece

MOST_SECONDS = 120

# The SPIR target has every extension, and is the same on every machine.
_FLAGS = "-x cl -target spir64 -fsyntax-only -Xclang -finclude-default-header -w -ferror-limit=5"
_PLAIN = "-fno-caret-diagnostics -fno-color-diagnostics -fno-crash-diagnostics"
_ERROR = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)", re.MULTILINE)


@dataclass
class Check:
    path: str
    pieces: Sequence[Piece]  # with #line marks
    passed: bool = False  # so that watch, which keeps this object, asks only once


def run_checks(checks: Sequence[Check], version: str, defines: Sequence[str]) -> None:
    """Raise the errors of the first kernel that has any."""
    clang = os.environ.get("CLANG") or "clang"
    command = [clang, *_FLAGS.split(), *_PLAIN.split(), f"-cl-std=CL{version}"]
    command += [*(f"-D{define}" for define in defines), "-"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda check: _run(command, check), [c for c in checks if not c.passed]))


def _run(command: list[str], check: Check) -> None:
    text = b"".join(piece.text for piece in check.pieces)
    try:
        result = subprocess.run(command, input=text, capture_output=True, timeout=MOST_SECONDS)
    except OSError as error:
        fix = "install clang, or name it in the CLANG variable"
        raise UserError(
            f"`check` cannot run {command[0]}: {error.strerror}; {fix}", check.path
        ) from None
    except subprocess.TimeoutExpired:
        raise UserError(f"clang did not finish in {MOST_SECONDS} seconds", check.path) from None
    if result.returncode:
        raise _first_error(result.stderr.decode(errors="replace"), check.path)
    check.passed = True


def _first_error(report: str, kernel: str) -> UserError:
    errors = _ERROR.findall(report)
    if not errors:
        return UserError(f"clang failed: {report.strip()}", kernel)
    (path, line, column, cause), *more = errors
    cause += "" if path == kernel else f" (while checking {kernel})"
    cause += "".join("\n{}:{}:{}: {}".format(*error) for error in more)
    return UserError(cause, path, int(line), int(column))
