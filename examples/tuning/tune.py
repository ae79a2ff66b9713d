"""Tunes one kernel on the first OpenCL device: tune.py kernels/scale.cl results/scale.json"""

import sys
from pathlib import Path

import numpy as np
from kernel_tuner import tune_kernel
from kernel_tuner.integration import store_results

COUNT = 1 << 16
CANDIDATES = {"block_size_x": [16, 64], "PER_ITEM": [1, 4]}


def main(kernel: Path, results: Path) -> None:
    name, source = kernel.stem, kernel.read_text()
    arguments = [np.ones(COUNT, np.float32), np.int32(COUNT), np.float32(1)]
    grid_divisors = ["block_size_x", "PER_ITEM"]
    runs, device = tune_kernel(
        name, source, COUNT, arguments, CANDIDATES, grid_divisors, lang="OpenCL", quiet=True
    )
    # Kernel Tuner would add to an old file, and keep the source that it recorded there.
    results.unlink(missing_ok=True)
    results.parent.mkdir(exist_ok=True)
    store_results(str(results), name, source, CANDIDATES, COUNT, runs, device)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
