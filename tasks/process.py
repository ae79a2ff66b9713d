"""Settings for a short-lived process that runs nothing but bakein."""

import atexit
import gc
import os
from contextlib import ExitStack

from ..core.allocation import collector_paused


def dedicate_process() -> None:
    # numpy's BLAS, which we never call, starts a thread for each core, and they spin while we work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    until_exit = ExitStack()
    until_exit.enter_context(collector_paused())
    atexit.register(until_exit.close)
    atexit.register(gc.freeze)  # or Python searches all that we imported for cycles as it exits
