"""A target's output folder, and the rule for which files in it are ours."""

import os
import re
from contextlib import suppress

from ...core.errors import UserError, about
from ...core.output import TEMPORARY, write_file
from ..project import Project, relative

MARKER = ".bakein"
# The same for all kinds, since a target can change its kind or leave the config.
_OUR_ENDINGS = re.compile(r"\.(h|c|cc|nb)|_shard[0-9]+\.(c|cc|S)|_[0-9a-f]{32}\.bin")
_OUR_NAMES = re.compile(rf"{TEMPORARY}|__model__\.nb|param\.nb|model\.pdmodel|model\.pdiparams")


class Folder:
    def __init__(self, project: Project, name: str) -> None:
        self.name = name
        self.path = project.folder(name)
        self.place = os.path.normpath(project.place(self.path))
        self._config = project.place(project.config)
        self.marker = relative(self._config, self.place)  # what the marker should say

    def file(self, name: str) -> str:
        return f"{self.place}{os.sep}{name}"

    def is_ours(self, name: str) -> bool:
        """Whether the file name follows our naming. It counts only in a marked folder."""
        ending = name.startswith(self.name) and _OUR_ENDINGS.fullmatch(name, len(self.name))
        return bool(ending or _OUR_NAMES.fullmatch(name))

    def our_files(self) -> set[str]:
        return set(filter(self.is_ours, self._names()))

    def read_marker(self) -> str | None:
        try:
            with open(self.file(MARKER), "rb") as file:
                return file.read(1 << 16).decode("utf-8-sig", errors="replace").strip()
        except OSError:
            return None

    def rival(self) -> str | None:
        """Another config that the marker names, if it still exists."""
        named = os.path.normpath(os.path.join(self.place, self.read_marker() or "."))
        if named == self._config or not os.path.isfile(named):
            return None
        return (
            None
            if os.path.exists(self._config) and os.path.samefile(named, self._config)
            else named
        )

    def claim(self) -> None:
        """Make the folder and mark it as ours, unless it is someone else's."""
        if (marker := self.read_marker()) == self.marker:
            return
        if rival := self.rival():
            raise UserError(f"belongs to {rival}; rename the target or change `output`", self.path)
        if marker is None and any(not re.fullmatch(TEMPORARY, name) for name in self._names()):
            raise UserError(
                "holds files that bakein did not write; move them away, "
                "rename the target or change `output`",
                self.path,
            )
        write_file(self.file(MARKER), [os.fsencode(self.marker) + b"\n"])

    def remove(self, names: set[str]) -> None:
        for name in names:
            with about(f"{self.path}/{name}"), suppress(FileNotFoundError):
                os.unlink(self.file(name))

    def clear(self) -> None:
        """Remove our files. The marker stays while other files do, so that we may build again."""
        self.remove(self.our_files())
        if self._names() == [MARKER]:
            self.remove({MARKER})
            with suppress(OSError):
                os.rmdir(self.place)

    def _names(self) -> list[str]:
        with about(self.path), suppress(FileNotFoundError):
            return os.listdir(self.place)
        return []
