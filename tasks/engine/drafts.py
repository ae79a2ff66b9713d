"""Writes outputs to their drafts, on several cores where that pays."""

import os
from collections.abc import Iterator

from ...core.files import Bytes
from ...core.output import Draft, Output
from .progress import Progress

_THREADS_FROM = 4 << 20
_MAX_THREADS = 8  # each holds buffers, and the disk is the limit by then


def write_drafts(label: str, outputs: list[Output], drafts: dict[str, Draft]) -> dict[str, str]:
    """Write each output to its draft, and return each one's digest by its name."""
    total = sum(output.size for output in outputs)
    abandoned = False

    def counted(output: Output) -> Iterator[Bytes]:
        for chunk in output.chunks():
            if abandoned:
                return
            yield chunk
            progress.advance(len(chunk))

    def write(output: Output) -> tuple[str, str]:
        return output.name, drafts[output.name].write(counted(output))

    with Progress(label, total, "written") as progress:
        if total < _THREADS_FROM:
            return dict(map(write, outputs))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            try:  # largest first, so that no core is left with a long job at the end
                return dict(pool.map(write, sorted(outputs, key=lambda output: -output.size)))
            finally:
                abandoned = True
