"""Turns a variant into a job for glslc, with the key under which its result is kept."""

import posixpath
import re
from typing import NamedTuple

from ..digests import digest
from ..errors import UserError, about
from ..files import Files
from ..kernels.languages import GLSL_STAGES
from ..kernels.variants import Variant
from ..steps import step_key
from ..tools import Tool
from .flags import parse_flags
from .selection import Selection, Sources
from .source import INPUT_NAME, Piece, define_piece

# Older versions differ in how they splice comments and count lines.
_RECENT_VERSION = re.compile(rb"4[2-9]0(\s+\w+)?|3[1-9]0\s+es")


class Job(NamedTuple):
    """One compilation. If it has `pieces`, glslc is given those; if not, the user's own file."""

    key: str
    variant: Variant
    flags: tuple[str, ...]
    stage_flag: tuple[str, ...]  # empty if `flags` or a pragma gives the stage
    digests: dict[str, str]  # of each file that it reads
    version: bytes = b""
    pieces: list[Piece] | None = None

    def text(self, input_name: str) -> bytes:
        """Return the whole source, with marks that tell its errors from those of other inputs."""
        body = b"".join([piece.text for piece in self.pieces or ()])
        return b"#version %s\n%s" % (self.version, body.replace(INPUT_NAME, input_name.encode()))


def plan_job(files: Files, sources: Sources, glslc: Tool, variant: Variant) -> Job:
    """Return the job for a variant whose flags include the target's."""
    with about(variant.path):
        flags = parse_flags(variant.flags)
        values = dict(flags.defines + variant.defines)  # the last value of a macro wins
        defines = [define_piece(macro, value) for macro, value in sorted(values.items())]
    selection = Selection(sources, variant.path, defines, flags.include_dirs)
    digests = {source.path: source.digest for source in selection.sources}
    has_pragma = any(source.names_its_stage for source in selection.sources)
    stage = posixpath.splitext(variant.path)[1][1:].lower()
    if not (flags.sets_stage or has_pragma or stage in GLSL_STAGES):
        fix = 'end its name in .comp, .vert or the like, or add the flag "-fshader-stage=comp"'
        raise UserError(f"has no stage; {fix}. If it is a header, exclude it", variant.path)
    stage_flag = () if flags.sets_stage or has_pragma else (f"-fshader-stage={stage}",)

    if (
        flags.needs_real_files
        or any(source.needs_real_lines for source in selection.sources)
        or not _RECENT_VERSION.fullmatch(selection.version)
        or (has_pragma and stage in GLSL_STAGES)  # the suffix counts wherever the pragma is skipped
    ):
        if marked := [source.path for source in selection.sources if source.has_bom]:
            cause = "starts with a byte order mark, which glslc refuses; save it without one"
            raise UserError(cause, marked[0])
        digests |= {path: files.digest(path) for path in flags.limit_files}
        arguments = (*variant.flags, *variant.define_flags)
        key = step_key("file", glslc.identity, arguments, stage_flag, digests)
        return Job(key, variant, arguments, stage_flag, digests)

    pieces, version = selection.pieces(), selection.version
    text = digest(b"".join([piece.minified for piece in pieces]))
    key = step_key("text", glslc.identity, flags.others, stage_flag, version.split(), text)
    return Job(key, variant, flags.others, stage_flag, digests, version, pieces)
