"""How `check` calls each language's compiler, and how it reads the errors."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .languages import GLSL_STAGES, LanguageName


class Arguments(NamedTuple):
    common: list[str]  # the text comes on standard input
    compile: list[str]  # what to add for compiling it, as opposed to preprocessing it


class Compiler(NamedTuple):
    program: str
    variable: str  # the environment variable that may name another
    # It is given the kernel's path, its text followed by its options, and the OpenCL version.
    arguments: Callable[[str, bytes, str], Arguments]
    entry_point: bytes  # a pattern for the word that every compiled kernel has
    takes_defines: bool = True  # if not, they are written in front of the text


# The SPIR target has every extension, and is the same on every machine.
_CLANG = "-x cl -target spir64 -Xclang -finclude-default-header -w -ferror-limit=5"
_PLAIN_ERRORS = "-fno-caret-diagnostics -fno-color-diagnostics -fno-crash-diagnostics"
# These vendors' functions are only in clang's full header, which takes much longer to parse.
_VENDOR_FUNCTION = rb"\b(?:intel_sub_group_|amd_|arm_dot)"
_ERROR = r"^(.+?)(?::(\d+)(?::(\d+))?|\((\d+)\)): (?:fatal |catastrophic )?error(?: #[\w-]+)?: (.*)"


class Diagnostic(NamedTuple):
    cause: str
    path: str
    line: int
    column: int | None


def errors_in(report: str) -> list[Diagnostic]:
    """Return the errors in a compiler's output that name a file and line."""
    return [
        Diagnostic(cause.strip(), path, int(line or other_line), int(column) if column else None)
        for path, line, column, other_line, cause in re.findall(_ERROR, report, re.MULTILINE)
    ]


def _clang(path: str, text: bytes, version: str) -> Arguments:
    common = [*_CLANG.split(), *_PLAIN_ERRORS.split(), f"-cl-std=CL{version}"]
    # A driver defines these two, and clang does not.
    common += [f"-D__OPENCL_VERSION__={version.replace('.', '')}0", "-D__IMAGE_SUPPORT__=1"]
    if re.search(_VENDOR_FUNCTION, text):
        common += ["-cl-no-stdinc", "-D__opencl_c_images=1"]  # or it hides those for images
    return Arguments(common, ["-fsyntax-only"])


def _glslc(path: str, text: bytes, version: str) -> Arguments:
    """Take the stage from `a.frag` or `a.frag.glsl`, then from a #pragma, or else use compute."""
    suffixes = path.lower().rpartition("/")[2].split(".")[1:]
    stages = [suffix for suffix in suffixes if suffix in GLSL_STAGES]
    if not stages and b"shader_stage" not in text:
        stages = ["comp"]
    common = ["-w", *(f"-fshader-stage={stage}" for stage in stages[-1:])]
    return Arguments(common, ["-c", "-o", "-"])


def _nvcc(path: str, text: bytes, version: str) -> Arguments:
    return Arguments(["-x", "cu", "-w"], ["--ptx", "-o", "-"])


COMPILERS: dict[LanguageName, Compiler] = {
    "opencl": Compiler("clang", "CLANG", _clang, rb"\b(?:__)?kernel\b"),
    "glsl": Compiler("glslc", "GLSLC", _glslc, rb"\bmain\b"),
    # A -DT=float would break the templates in the headers that nvcc itself includes first.
    "cuda": Compiler("nvcc", "NVCC", _nvcc, rb"\b(?:__)?global(?:__|\)\))", takes_defines=False),
}
