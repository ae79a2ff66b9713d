"""Gives the SPIR-V of each variant, and compiles those whose result is not kept already."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..digests import Bytes
from ..errors import UserError
from ..files import Files
from ..kernels.variants import Variant
from ..tools import Tool
from .diagnostics import as_error, as_remarks
from .jobs import plan_job
from .selection import Sources


class Shaders(NamedTuple):
    spirv: dict[str, Bytes]  # by the variant's name
    remarks: list[str]


def build_shaders(files: Files, variants: Sequence[Variant], secret: bool) -> Shaders:
    """Compile what is needed. If `secret`, no text and no SPIR-V goes into a temporary file."""
    glslc, sources = _find_glslc(files), Sources(files)
    jobs = [plan_job(files, sources, glslc, variant) for variant in variants]
    names: defaultdict[str, list[str]] = defaultdict(list)
    for job in jobs:  # variants with the same text and flags share one compilation
        names[job.key].append(job.variant.name)
    results = {key: kept for key in names if (kept := files.steps.get(key)) is not None}
    remarks = []
    if due := {job.key: job for job in reversed(jobs) if job.key not in results}:
        from .pool import compile_jobs  # threads and temporary files are slow to import

        compiled, diagnostics = compile_jobs(files, glslc, list(due.values()), secret)
        results |= compiled
        if errors := [found for found in diagnostics if found.is_error]:
            raise as_error(errors, names)
        count = sum(len(names[key]) for key in due)
        remarks = [f"compiled {count:,} of {len(jobs):,}", *as_remarks(diagnostics, names)]
    return Shaders({job.variant.name: results[job.key] for job in jobs}, remarks)


def _find_glslc(files: Files) -> Tool:
    if glslc := files.tool("glslc", "GLSLC"):
        return glslc
    raise UserError(
        f"cannot run {os.environ.get('GLSLC') or 'glslc'}, which compiles shaders. Install the "
        "Vulkan SDK, Debian's or Ubuntu's `glslc`, or Homebrew's or conda-forge's `shaderc`; "
        "then put glslc on PATH, or name it in the GLSLC variable"
    )
