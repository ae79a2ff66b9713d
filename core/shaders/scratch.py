"""The temporary folder in which one glslc process finds many inputs, and leaves its outputs."""

import os
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from ..errors import about
from ..files import allow_many_open_files


def can_keep_in_memory() -> bool:
    """Return whether this system can give another process a path to a file in our memory."""
    return hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")


class Scratch(ExitStack):
    """If `in_memory`, the folder holds only links, so not even a crash leaves text on the disk."""

    def __init__(self, in_memory: bool) -> None:
        super().__init__()
        self._in_memory = in_memory
        self.path = self.enter_context(TemporaryDirectory(prefix="bakein-glslc-"))

    def create(self, name: str, data: bytes = b"") -> str:
        """Make a file with these bytes, and return its path."""
        path = os.path.join(self.path, name)
        if self._in_memory and sys.platform == "linux":
            allow_many_open_files()
            descriptor = os.memfd_create(name)
            self.callback(os.close, descriptor)
            os.symlink(f"{os.path.realpath('/proc/self')}/fd/{descriptor}", path)
        with about(path), open(path, "wb") as file:
            file.write(data)
        return path
