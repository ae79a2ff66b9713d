"""Has a real compiler check a kernel. We hand it the text through a pipe, never a file."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..digests import digest
from ..errors import UserError
from ..files import Files
from ..steps import Check, step_key
from ..tools import Tool
from .compilers import COMPILERS, Compiler, errors_in
from .languages import Language
from .lexer import logical_lines
from .marks import numbered_files

MAX_SECONDS = 300
MAX_ERRORS = 5  # for each kernel

_CONDITIONAL = rb"#[ \t]*+if"
_DIRECTIVE_LINE = rb"(?m)^[ \t]*+#.*"


@dataclass(frozen=True)
class Kernel:
    """A kernel to check. Its `text` has its includes, and #line marks."""

    path: str
    language: Language
    text: bytes
    opencl_version: str

    def check(self, files: Files, options: Sequence[str], label: str) -> Check:
        """Return the step that compiles the kernel with these options, which `label` describes."""
        compiler = COMPILERS[self.language.name]
        tool = files.tool(compiler.program, compiler.variable)
        identity, name = tool and tool.identity, f"{self.path} with {label}" if label else self.path
        key = step_key("check", identity, name, digest(self.text), self.opencl_version, options)
        kernel, flags = self, options
        if not compiler.takes_defines:
            flags = [option for option in options if not option.startswith("-D")]
            defines = [_as_directive(option) for option in options if option.startswith("-D")]
            kernel = replace(self, text=b"".join([*defines, self.text]))
        return Check(key, lambda: kernel._run(compiler, tool, flags, name))

    def _run(
        self, compiler: Compiler, tool: Tool | None, options: Sequence[str], name: str
    ) -> str | None:
        if not tool:
            program = os.environ.get(compiler.variable) or compiler.program
            fix = f"install {compiler.program}, or name it in the {compiler.variable} variable"
            raise UserError(f"`check` cannot run {program}; {fix}")
        words = b" ".join([self.text, *map(os.fsencode, options)])
        arguments = compiler.arguments(self.path, words, self.opencl_version)
        command = [tool.path, *arguments.common, *options]
        self._output_of([*command, *arguments.compile, "-"], name)
        if lack := self._lack(compiler, lambda: self._output_of([*command, "-E", "-"], name)):
            return f"check: {name} {lack} after preprocessing; give it `defines` or `variants`"
        return None

    def _lack(self, compiler: Compiler, preprocess: Callable[[], bytes]) -> str | None:
        """Say how the conditionals have left nothing worth checking, if they have."""
        written = logical_lines(self.text, self.language)
        code = written
        if re.search(_CONDITIONAL, written):
            code = self._without_prelude(preprocess())
        code = re.sub(_DIRECTIVE_LINE, b"", code)
        if not code.strip():
            return "is empty"
        entry_point = re.compile(compiler.entry_point)
        if entry_point.search(re.sub(_DIRECTIVE_LINE, b"", written)):
            return None if entry_point.search(code) else "has no entry point"
        return None

    def _without_prelude(self, preprocessed: bytes) -> bytes:
        """Drop the compiler's own declarations, which end where it returns to standard input."""
        *_, code = re.split(rb'(?m)^# 1 "(?:<stdin>|[^"\n]*_stdin)"(?: 2)?\r?$', preprocessed)
        return code

    def _output_of(self, command: list[str], name: str) -> bytes:
        program = COMPILERS[self.language.name].program
        try:
            done = subprocess.run(
                command, input=self.text, capture_output=True, timeout=MAX_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise UserError(f"{program} did not finish in {MAX_SECONDS} seconds", name) from None
        if not done.returncode:
            return done.stdout
        report = done.stderr.decode(errors="replace").strip()
        paths = {"<stdin>": self.path, **numbered_files(self.text)}
        distinct = list(dict.fromkeys(errors_in(report)))  # a macro repeats its arguments' errors
        errors = [
            UserError(cause, paths.get(path, path), line, column)
            for cause, path, line, column in distinct[:MAX_ERRORS]
        ]
        if not errors:
            raise UserError(f"{program} failed: {report}", name)
        first, *others = errors
        cause = first.cause if first.path == name else f"{first.cause} (while checking {name})"
        raise UserError("\n".join([cause, *map(str, others)]), first.path, first.line, first.column)


def _as_directive(option: str) -> bytes:
    macro, equals, value = option.removeprefix("-D").partition("=")
    return os.fsencode(f"#define {macro} {value if equals else 1}\n")
