"""Shows how far a long build has come: a bar on a terminal, and plain lines anywhere else."""

import sys
import threading
import time

from ..console import bar, is_terminal, note

_BAR_AFTER = 0.5  # seconds
_REDRAW_EVERY = 0.1
_LINE_EVERY = 5.0
_WIPE = "\r\x1b[K"


class Progress:
    def __init__(self, label: str, total: int, verb: str = "done") -> None:
        self._label, self._total, self._done = label, max(total, 1), 0
        self._verb = verb
        self._due = time.monotonic() + (_BAR_AFTER if is_terminal(sys.stderr) else _LINE_EVERY)
        self._drawn = False
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            note(_WIPE, end="")

    def advance(self, count: int) -> None:
        with self._lock:
            self._done += count
            if (now := time.monotonic()) < self._due:
                return
            share = min(self._done / self._total, 0.99)  # the total is an estimate
            if is_terminal(sys.stderr):
                self._drawn, self._due = True, now + _REDRAW_EVERY
                line = f"{_WIPE}{self._label} {bar(share, 30)} {share:.0%}"
                note(line, end="")
            else:
                self._due = now + _LINE_EVERY
                note(f"{self._label}: {share:.0%} {self._verb}")
