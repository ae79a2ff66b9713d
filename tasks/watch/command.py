"""Runs the command of `--run` beside the rounds, so that a slow one holds none of them up."""

import subprocess
import threading

from ..console import complain


class Command:
    """Requests that come while the command runs are met by one more run after it."""

    def __init__(self, line: str) -> None:
        self._line, self._requested = line, threading.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def request(self) -> None:
        self._requested.set()

    def _serve(self) -> None:
        while self._requested.wait():
            self._requested.clear()
            if status := subprocess.call(self._line, shell=True):
                complain(f"`{self._line}` exited with status {status}", "warning")
