"""Runs glslc. Starting it costs several compilations, so one process is given many jobs."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import NamedTuple

from .diagnostics import Diagnostic, read_diagnostics
from .jobs import Job
from .scratch import Scratch, can_keep_in_memory

_POLL_SECONDS = 0.1
_FUNCTION_END = 0x0001_0038.to_bytes(4, sys.byteorder)  # the last instruction of a module
_PLAIN_EXITS = (0, 1)  # any other status means that glslc crashed or was interrupted


class Compiler(NamedTuple):
    """glslc as one build runs it. Any thread may call `run`."""

    program: str
    root: str  # the folder that the paths of shaders start from
    secret: bool  # whether text and SPIR-V must stay off the disk
    on_compiled: Callable[[Job, bytes], None]
    stop: Event

    def can_batch(self, job: Job) -> bool:
        """Return whether the job can share a process, which takes files rather than pipes."""
        return job.pieces is not None and (not self.secret or can_keep_in_memory())

    def run(self, jobs: Sequence[Job]) -> list[Diagnostic]:
        """Compile jobs that have the same flags, and return their errors and warnings."""
        if len(jobs) == 1:
            return self._run_one(jobs[0])
        diagnostics, compiled = self._run_batch(jobs)
        explained = compiled | {found.key for found in diagnostics if found.is_error}
        for job in jobs:  # such as those that came after a crash
            if job.key not in explained:
                diagnostics += self._run_one(job)
        return diagnostics

    def _run_one(self, job: Job) -> list[Diagnostic]:
        """Compile one job, through pipes alone."""
        path, from_file = job.variant.path, job.pieces is None
        source = (f"./{path}" if path.startswith("-") else path) if from_file else "-"
        text = b"" if from_file else job.text("0.glsl")
        *_, result = self._call([*job.flags, *job.stage_flag, source, "-o", "-"], self.root, text)
        assert result
        diagnostics = read_diagnostics(result.stderr, [job])
        if result.returncode == 0 and result.stdout:
            self.on_compiled(job, result.stdout)
        elif not any(found.is_error for found in diagnostics):
            cause = f"error: glslc exited with status {result.returncode}, and wrote no SPIR-V"
            diagnostics.append(Diagnostic(job.key, path, None, cause))
        return diagnostics

    def _run_batch(self, jobs: Sequence[Job]) -> tuple[list[Diagnostic], set[str]]:
        """Hand on each result as it appears. Return the diagnostics, and the keys that compiled."""
        compiled: set[str] = set()
        with Scratch(in_memory=self.secret) as scratch:
            arguments = ["-c", *jobs[0].flags]
            for index, job in enumerate(jobs):
                scratch.create(name := f"{index}.glsl", job.text(name))
                arguments += [*job.stage_flag, name]
            outputs = [Path(scratch.create(f"{index}.spv")) for index in range(len(jobs))]
            handled, result = 0, None
            for result in self._call(arguments, scratch.path):
                written = [i for i in range(handled, len(jobs)) if os.path.getsize(outputs[i])]
                if not (result and result.returncode in _PLAIN_EXITS):
                    del written[-1:]  # glslc works in order, so only the last can be partial
                for index in written:
                    spirv = outputs[index].read_bytes()
                    if spirv.endswith(_FUNCTION_END):  # glslc may not notice that the disk is full
                        self.on_compiled(jobs[index], spirv)
                        compiled.add(jobs[index].key)
                    handled = index + 1
        assert result
        return read_diagnostics(result.stderr, jobs), compiled

    def _call(
        self, arguments: list[str], folder: str, text: bytes = b""
    ) -> Iterator[subprocess.CompletedProcess[bytes] | None]:
        """Run glslc. Yield None at short intervals while it works, and then its result."""
        if self.stop.is_set():
            raise CancelledError
        pipe, command = subprocess.PIPE, [self.program, *arguments]
        process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
        # `communicate` gets a thread, because after a timeout it would send no more of its input.
        with process, ThreadPoolExecutor(1) as thread:
            try:
                streams = thread.submit(process.communicate, text)
                while not wait([streams], _POLL_SECONDS).done:
                    if self.stop.is_set():
                        raise CancelledError
                    yield None
                yield subprocess.CompletedProcess(command, process.returncode, *streams.result())
            finally:
                process.kill()
