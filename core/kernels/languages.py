"""The languages of kernels, and where their text differs from C's."""

import re
from typing import Literal, NamedTuple

LanguageName = Literal["opencl", "cuda", "metal", "glsl", "wgsl"]


class Language(NamedTuple):
    name: LanguageName
    title: str
    suffixes: tuple[str, ...]
    tokens: Literal["c++", "clang", "glsl", "wgsl"]  # which rules find its literals and comments
    line_marks: Literal["named", "numbered"] | None  # how a #line directive names a file
    trigraphs: bool = False
    comments_continue: bool = True  # whether a backslash carries a // comment to the next line
    system_headers: bool = False  # whether its compiler brings headers of its own
    preprocessor: bool = True


GLSL_STAGES = ("vert", "frag", "tesc", "tese", "geom", "comp", "mesh", "task")
GLSL_STAGES += ("rgen", "rint", "rahit", "rchit", "rmiss", "rcall")

OPENCL = Language("opencl", "OpenCL C", ("cl", "opencl"), "clang", "named", trigraphs=True)
CUDA = Language("cuda", "CUDA", ("cu", "cuh"), "c++", "named", system_headers=True)
METAL = Language("metal", "Metal", ("metal",), "clang", "named", system_headers=True)
GLSL = Language("glsl", "GLSL", ("glsl", *GLSL_STAGES), "glsl", "numbered")
WGSL = Language(
    "wgsl", "WGSL", ("wgsl",), "wgsl", None, comments_continue=False, preprocessor=False
)
LANGUAGES = {language.name: language for language in (OPENCL, CUDA, METAL, GLSL, WGSL)}
BY_SUFFIX = {suffix: language for language in LANGUAGES.values() for suffix in language.suffixes}

_OLD_GLSL = GLSL._replace(comments_continue=False)
_OLD_VERSION = rb"(?m)^[ \t]*+#[ \t]*+version[ \t]++(?:1\d0|330|400|410)\b"


def language_of(path: str) -> Language:
    """Return the language that the suffix stands for. An unknown suffix stands for OpenCL."""
    return BY_SUFFIX.get(path.rpartition(".")[2].lower(), OPENCL)


def dialect_of(language: Language, text: bytes) -> Language:
    """Return the rules for one kernel: GLSL joins lines only from version 4.20 and ES 3.00."""
    if language is GLSL and re.search(_OLD_VERSION, text) and b"language_420pack" not in text:
        return _OLD_GLSL
    return language
