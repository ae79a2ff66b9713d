"""Has clang check kernels as OpenCL C. Their text reaches it through a pipe, never a file."""

import os
import re
import subprocess
from collections.abc import Sequence

from ..digests import digest
from ..errors import UserError
from ..steps import Check, step_key
from ..tools import Tool

MAX_SECONDS = 120

# The SPIR target has every extension, and is the same on every machine.
_FLAGS = "-x cl -target spir64 -fsyntax-only -Xclang -finclude-default-header -w -ferror-limit=5"
_PLAIN = "-fno-caret-diagnostics -fno-color-diagnostics -fno-crash-diagnostics"
_ERROR = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)", re.MULTILINE)


def clang_check(
    clang: Tool | None, path: str, text: bytes, version: str, defines: Sequence[str]
) -> Check:
    """`text` is the kernel with its includes, and with #line marks."""
    key = step_key("check", clang and clang.identity, digest(text), version, defines)
    return Check(key, lambda: _run(clang, path, text, version, defines))


def _run(clang: Tool | None, path: str, text: bytes, version: str, defines: Sequence[str]) -> None:
    if not clang:
        fix = "install clang, or name it in the CLANG variable"
        raise UserError(f"`check` cannot run {os.environ.get('CLANG') or 'clang'}; {fix}")
    command = [clang.path, *_FLAGS.split(), *_PLAIN.split(), f"-cl-std=CL{version}"]
    command += [*(f"-D{define}" for define in defines), "-"]
    try:
        result = subprocess.run(command, input=text, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise UserError(f"clang did not finish in {MAX_SECONDS} seconds", path) from None
    if result.returncode:
        raise _first_error(result.stderr.decode(errors="replace"), path)


def _first_error(report: str, kernel: str) -> UserError:
    errors = _ERROR.findall(report)
    if not errors:
        return UserError(f"clang failed: {report.strip()}", kernel)
    (path, line, column, cause), *more = errors
    cause += "" if path == kernel else f" (while checking {kernel})"
    cause += "".join("\n{}:{}:{}: {}".format(*error) for error in more)
    return UserError(cause, path, int(line), int(column))
