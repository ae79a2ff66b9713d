"""Tunes each kernel, bakes the kernels and their results, and compiles the program."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from doit.tools import result_dep

from bakein.tasks import *

TUNER_PYTHON = os.environ.get("TUNER_PYTHON", sys.executable)  # one that has Kernel Tuner


def task_tune() -> Iterator[dict[str, Any]]:
    """Tune each kernel that has changed."""
    for kernel in sorted(Path("kernels").glob("*.cl")):
        results = f"results/{kernel.stem}.json"
        yield {
            "name": kernel.stem,
            "actions": [[TUNER_PYTHON, "tune.py", kernel, results]],
            "file_dep": [kernel, "tune.py"],
            "targets": [results],
        }


def task_compile() -> dict[str, Any]:
    """Compile the program with all that bakein generated."""
    generated = "-Ibuild/generated/gpu -Ibuild/generated/tuned build/generated/*/*.c"
    return {
        "actions": [f"cc main.c {generated} -lOpenCL -o build/main"],
        "file_dep": ["main.c"],
        "uptodate": [result_dep("kernels:gpu"), result_dep("tuning:tuned")],
        "targets": ["build/main"],
    }
