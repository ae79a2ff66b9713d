"""Two nudges to the memory managers, each worth a large share of a big job's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@contextmanager
def collector_paused() -> Iterator[None]:
    """Tensors and kernels come in great numbers and make no cycles, so searching is a waste."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@cache
def keep_scratch_memory() -> None:
    """glibc hands freed buffers back to the system, and each block's must be faulted in again,
    unless it has once seen a larger one freed. This one is never touched, so it costs nothing."""
    bytes(16 << 20)
