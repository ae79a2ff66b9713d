"""Shares jobs among the cores, and keeps each result as soon as it is there."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from math import ceil
from threading import Event

from ..errors import UserError, about
from ..file_status import status
from ..files import Files
from ..tools import Tool
from .diagnostics import Diagnostic
from .glslc import Compiler
from .jobs import Job, plan_job
from .selection import Sources

_MIN_BATCH = 4  # fewer jobs take less time than another start of glslc does
_MAX_BATCH = 200  # by which its start hardly counts
_ATTEMPTS = 3


def compile_jobs(
    files: Files, glslc: Tool, jobs: list[Job], secret: bool
) -> tuple[dict[str, bytes], list[Diagnostic]]:
    """Return the SPIR-V of each job that compiles, by its key, and all of glslc's messages."""
    results: dict[str, bytes] = {}
    diagnostics: list[Diagnostic] = []
    stamps: dict[str, object] = {}
    disturbed: list[Job] = []

    def keep(job: Job, spirv: bytes) -> None:
        if job.pieces is None and not _read_as_planned(files.root, glslc, job, stamps):
            disturbed.append(job)
            return
        files.steps.put(job.key, [spirv])
        results[job.key] = spirv
        advance(1)

    with files.progress(len(jobs)) as advance, about(glslc.path):
        for _ in range(_ATTEMPTS):
            paths = {path for job in jobs if job.pieces is None for path in job.digests}
            stamps.update({path: _stamp(files.root, path) for path in paths})
            diagnostics += _run_all(Compiler(glslc.path, files.root, secret, keep, Event()), jobs)
            if not disturbed:
                return results, diagnostics
            jobs, disturbed = disturbed, []
    raise UserError("changed while glslc was reading it; build again", jobs[0].variant.path)


def _run_all(compiler: Compiler, jobs: list[Job]) -> list[Diagnostic]:
    cores = os.cpu_count() or 1
    batches = sorted(_batches(compiler, jobs, cores), key=len, reverse=True)
    with ThreadPoolExecutor(cores) as pool:
        try:
            runs = [pool.submit(compiler.run, batch) for batch in batches]
            return [diagnostic for run in as_completed(runs) for diagnostic in run.result()]
        finally:
            compiler.stop.set()


def _batches(compiler: Compiler, jobs: Iterable[Job], cores: int) -> Iterator[list[Job]]:
    """Split the jobs of each set of flags evenly among the cores."""
    by_flags: defaultdict[tuple[tuple[str, ...], bool], list[Job]] = defaultdict(list)
    for job in jobs:
        if compiler.can_batch(job):
            # A stage flag also applies to the later inputs, so either all have one or none does.
            by_flags[job.flags, bool(job.stage_flag)].append(job)
        else:
            yield [job]
    for group in by_flags.values():
        count = min(cores * ceil(len(group) / cores / _MAX_BATCH), ceil(len(group) / _MIN_BATCH))
        # Neighbours cost about the same, so dealing them out in turn balances the batches.
        yield from (group[first::count] for first in range(count))


def _read_as_planned(root: str, glslc: Tool, job: Job, stamps: dict[str, object]) -> bool:
    """Return whether glslc, which opened the user's files itself, saw what the job's key says."""
    files = Files(root)
    with suppress(UserError):
        same_key = plan_job(files, Sources(files), glslc, job.variant).key == job.key
        return same_key and all(_stamp(root, path) == stamps[path] for path in job.digests)
    return False


def _stamp(root: str, path: str) -> object:
    """Return what any write to the file changes, even one that is then undone."""
    with suppress(OSError):
        info = status(os.path.join(root, path))
        return info.st_ino, info.st_mtime_ns, info.st_ctime_ns
