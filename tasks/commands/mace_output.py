"""Where the MACE commands write: named files, which MACE's scripts may have written before."""

import os
import re
from collections.abc import Collection

from ...core.output import Output
from ..engine.folder import Folder
from ..engine.publish import publish

_SYMBOL_WITHIN = 1 << 16  # bytes from the start of a file that MACE generated


class MaceFolder(Folder):
    """`definition` is a pattern for what MACE's script defines in its source file."""

    def __init__(self, source: str, definition: str) -> None:
        folder = os.path.dirname(source) or "."
        super().__init__(os.path.basename(source), folder, os.path.abspath(folder))
        self._definition = definition.encode()

    def write(self, outputs: list[Output]) -> None:
        publish(self, outputs)

    def is_generated(self, name: str) -> bool:
        return self._is_ours(name, [name])

    def _is_ours(self, name: str, outputs: Collection[str]) -> bool:
        if name not in outputs or not os.path.isfile(self.file(name)):
            return False
        start = self._peek(name, _SYMBOL_WITHIN)
        if name != self.name:  # the header
            return b"kEncryptedProgramMap;" in start
        # A build tool may have made an empty file for us to fill.
        return (
            not start or bool(re.search(self._definition, start)) or super()._is_ours(name, outputs)
        )
