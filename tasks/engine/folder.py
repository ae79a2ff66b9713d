"""A target's output folder, and the rule for which files in it are ours."""

import os
import re
from contextlib import suppress
from functools import cache

from ...core.errors import UserError, about
from ...core.files import relative
from ...core.output import TEMPORARY, write_file
from ..kinds import KINDS
from ..project.project import MARKER, Project


class Folder:
    def __init__(self, project: Project, name: str, kind: str | None = None) -> None:
        """Without a kind, it is the one that the marker gives."""
        self.name = name
        self.path = project.folder(name)
        self.abs_path = os.path.normpath(project.abs_path(self.path))
        self._config = project.abs_path(project.config)
        self.kind = kind or self._marked()[1]

    def file(self, name: str) -> str:
        return f"{self.abs_path}{os.sep}{name}"

    def is_ours(self, file: str, kind: str | None = None) -> bool:
        """Whether the file's name follows our naming. It counts only in a marked folder."""
        return bool(_naming(kind or self.kind).fullmatch(f"{self.name}/{file}"))

    def our_files(self, kind: str | None = None) -> set[str]:
        return {file for file in self._names() if self.is_ours(file, kind)}

    def is_marked(self) -> bool:
        """Whether the marker names this config and this kind."""
        return self._marked() == (relative(self._config, self.abs_path), self.kind)

    def claim(self) -> None:
        """Make the folder and mark it as ours, unless it is someone else's."""
        if self.is_marked():
            return
        if rival := self._rival():
            raise UserError(f"belongs to {rival}; rename the target or change `output`", self.path)
        if self._has_marker():
            self.remove(self.our_files(self._marked()[1]) - self.our_files())
        elif any(not re.fullmatch(TEMPORARY, name) for name in self._names()):
            raise UserError(
                "holds files that bakein did not write; move them away, "
                "rename the target or change `output`",
                self.path,
            )
        marker = f"{relative(self._config, self.abs_path)}\n{self.kind}\n"
        write_file(self.file(MARKER), [os.fsencode(marker)])

    def is_clearable(self) -> bool:
        """Whether `clear` has anything to do, and the right to do it."""
        if not self._has_marker() or self._rival():
            return False
        return bool(self.our_files()) or self._names() == [MARKER]

    def clear(self) -> None:
        """Remove our files. The marker stays while other files do, so that we may build again."""
        self.remove(self.our_files())
        if self._names() == [MARKER]:
            self.remove({MARKER})
            with suppress(OSError):
                os.rmdir(self.abs_path)

    def remove(self, names: set[str]) -> None:
        for name in names:
            with about(f"{self.path}/{name}"), suppress(FileNotFoundError):
                os.unlink(self.file(name))

    def _has_marker(self) -> bool:
        return os.path.isfile(self.file(MARKER))

    def _marked(self) -> tuple[str, str]:
        with suppress(OSError, ValueError), open(self.file(MARKER), "rb") as file:
            config, kind = os.fsdecode(file.read(1 << 16)).splitlines()
            return config, kind
        return "", ""

    def _rival(self) -> str | None:
        """Another config that the marker names, if it still exists."""
        named = os.path.normpath(os.path.join(self.abs_path, self._marked()[0]))
        with suppress(OSError):
            if os.path.isfile(named) and not os.path.samefile(named, self._config):
                return named
        return None

    def _names(self) -> list[str]:
        with about(self.path), suppress(FileNotFoundError):
            return os.listdir(self.abs_path)
        return []


@cache
def _naming(kind: str) -> re.Pattern[str]:
    """Matches TARGET/FILE, so that one pattern serves every target of the kind."""
    files = KINDS.get(kind, TEMPORARY).replace("NAME", "(?P=target)")
    return re.compile(f"(?P<target>[^/]+)/(?:{TEMPORARY}|{files})")
