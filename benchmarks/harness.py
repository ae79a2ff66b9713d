"""Times whole processes against each other, in turns, so that noise falls on both alike."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Step = Callable[[], object]
_SEARCH = [Path(sys.executable).parent, "/usr/bin", Path.home() / ".cache/bakein-tools/bin"]
# /usr/bin goes early because the `bin2c` first on PATH may be CUDA's rather than hxtools'.
PATH = os.pathsep.join([*map(str, _SEARCH), os.environ["PATH"]])
_SECONDS_PER_STEP = 4
LINEAR = "ten times the cost of a tenth"


@dataclass(frozen=True)
class Row:
    """One comparison. `target` is the least `peer_cost / cost` that counts as met."""

    case: str
    cost: float
    peer: str
    peer_cost: float
    target: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.peer_cost / self.cost

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def growth(case: str, cost: float, cost_of_a_tenth: float) -> Row:
    """Return a row that is missed if the cost grows faster than the input."""
    return Row(case, cost, LINEAR, 10 * cost_of_a_tenth, 1)


class MissingPeerError(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    scratch: Path  # an empty folder for each case
    peers: dict[str, str]  # from --peer NAME=PATH
    repeats: int

    def peer(self, name: str) -> str:
        """Return a program or data set from --peer or PATH. Without it, the case is not run."""
        if found := self.peers.get(name) or shutil.which(name, path=PATH):
            return found
        raise MissingPeerError(name)

    def race(self, *steps: Step, before: Step = lambda: None, repeats: int = 0) -> list[float]:
        """Return each step's median seconds. `before` runs, untimed, ahead of every step.

        A slow step gets fewer turns: it drops out once it has had `_SECONDS_PER_STEP`.
        """
        times: list[list[float]] = [[] for _ in steps]
        for _ in range(repeats or self.repeats):
            for step, taken in zip(steps, times, strict=True):
                if sum(taken) >= _SECONDS_PER_STEP:
                    continue
                before()
                start = time.perf_counter()
                step()
                taken.append(time.perf_counter() - start)
        return [statistics.median(taken) for taken in times]

    def project(self, config: str, name: str = "project") -> Path:
        root = self.scratch / name
        root.mkdir(exist_ok=True)
        (root / "dodo.py").write_text("from bakein.tasks import *\n")
        (root / "bakein.toml").write_text(config)
        return root


def start(command: str | Sequence[object], cwd: Path) -> subprocess.Popen[bytes]:
    """Start a shell line or a list of words, with its output discarded."""
    return subprocess.Popen(
        command if isinstance(command, str) else [str(word) for word in command],
        shell=isinstance(command, str),
        cwd=cwd,
        env={**os.environ, "PATH": PATH},
        stdout=subprocess.DEVNULL,
    )


def call(command: str | Sequence[object], cwd: Path) -> Step:
    """Return a step that runs the command, which must succeed."""

    def step() -> None:
        if status := start(command, cwd).wait():
            raise subprocess.CalledProcessError(status, str(command))

    return step


def remove(*paths: Path) -> Step:
    """Return a step that deletes folders, for timing clean builds."""
    return lambda: [shutil.rmtree(path, ignore_errors=True) for path in paths]


def peak_megabytes(command: list[str], folder: Path) -> float:
    """Return the most memory that the command holds, mapped files aside."""
    child, samples = start(command, folder), []
    while child.poll() is None:
        samples += re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        time.sleep(0.002)
    assert child.returncode == 0
    return max(map(int, samples)) * 1024 / 1e6
