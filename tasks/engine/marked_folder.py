"""A target's own folder. Its marker names the config that owns it and the files that it wrote."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ...core.errors import UserError, about
from ...core.files import relative
from ...core.output import TEMPORARY, Draft
from ..project.project import MARKER, Project
from .folder import Folder
from .stamps import Stamps

_FILES_HEADING = "bakein wrote these files for "
_MAX_MARKER_BYTES = 1 << 20


class Marker(NamedTuple):
    config: str = ""  # relative to the folder
    kind: str = ""
    files: frozenset[str] | None = None  # format 1 has no list; payloads are never listed
    target: str = ""  # it is not the folder's name if the folder is a copy or a link

    @staticmethod
    def parse(data: bytes) -> "Marker":
        """A damaged marker names no config, and so any config may take the folder."""
        match data.decode(errors="surrogateescape").splitlines():
            case [config, kind]:
                return Marker(config, kind)
            case [config, kind, heading, *files] if heading.startswith(_FILES_HEADING):
                target = heading.removeprefix(_FILES_HEADING).removesuffix(":")
                return Marker(config, kind, frozenset(files), target)
            case _:
                return Marker()

    def encode(self) -> bytes:
        heading = f"{_FILES_HEADING}{self.target}:"
        lines = [self.config, self.kind, heading, *sorted(self.files or ()), ""]
        return "\n".join(lines).encode(errors="surrogateescape")


class MarkedFolder(Folder):
    def __init__(
        self, project: Project, name: str, kind: str = "", stamps: Stamps | None = None
    ) -> None:
        path = project.folder(name)
        super().__init__(name, path, os.path.normpath(project.abs_path(path)), stamps)
        self.label = f"{kind}:{name}"
        self._kind, self._project = kind, project
        self._config = project.abs_path(project.config)
        self._listed: Collection[str] = ()
        self._claimed = Marker()  # what `claim` or `clear` left in the marker

    def survey(self, outputs: Collection[str]) -> tuple[set[str], bool]:
        """Return our files, and whether the marker names this config, kind and list of outputs."""
        marker = self._marker()
        self._listed = self._vouched_for(marker, outputs)
        marked = marker[1:] == (self._kind, self._listable(outputs), self.name)
        return self.our_files(outputs), marked and self._is_this_config(marker)

    def claim(self, outputs: Collection[str]) -> None:
        """List these outputs in the marker before any is written, so that a kill orphans none."""
        marker = self._marker()
        ours = self._is_this_config(marker)
        if marker.config and not ours and os.path.isfile(owner := self._owner(marker)):
            raise UserError(f"belongs to {owner}; rename the target or change `output`", self.path)
        names = set() if ours else set(self.names())
        if names and not os.path.isfile(self.file(MARKER)) and names - self.survey(())[0]:
            fix = "move them away, rename the target or change `output`"
            raise UserError(f"holds files that bakein did not write; {fix}", self.path)
        self._listed = self._vouched_for(marker, outputs)
        super().claim([name for name in outputs if name not in self._listed])
        self._mark([*self._listed, *outputs], marker if ours else Marker())

    def settle(self, outputs: Collection[str], former: Collection[str] = ()) -> list[str]:
        removed = super().settle(outputs, former)
        self._mark(outputs, self._claimed)
        return removed

    def is_clearable(self) -> bool:
        """Return whether the folder is this config's, and `clear` has anything to do."""
        marker = self._marker()
        # A config that is gone from this project has been renamed, or its targets are gone too.
        owner, root = self._owner(marker), os.path.join(self._project.root, "")
        abandoned = marker.config and owner.startswith(root) and not os.path.exists(owner)
        if marker.target not in ("", self.name) or not (abandoned or self._is_this_config(marker)):
            return False
        return bool(self.survey(())[0]) or self.names() == [MARKER]

    def clear(self, former: Mapping[str, str | None]) -> None:
        """Delete our files. The marker stays while other files do, so that we may build again."""
        marker = self._marker()
        self._kind = marker.kind
        present = set(self.names()).intersection(self._vouched_for(marker, ()))
        self._mark([name for name in present if not self._was_replaced(name, former)], marker)
        self.settle([], former)
        if self.names() == [MARKER]:
            self.remove([MARKER])
            with suppress(OSError):
                os.rmdir(self.abs_path)

    def _was_replaced(self, name: str, digests: Mapping[str, str | None]) -> bool:
        """Whether the user has put a file of their own where we listed one."""
        if not self._peek(name) or super()._is_ours(name, [name]):
            return False
        # A model's files have no banner, so only the record can tell.
        return self.digest(name) != digests[name] if name in digests else self._kind != "models"

    def _is_ours(self, name: str, outputs: Collection[str]) -> bool:
        if name in self._listed or re.fullmatch(TEMPORARY, name):
            return True
        return super()._is_ours(name, outputs)

    def _vouched_for(self, marker: Marker, outputs: Collection[str]) -> Collection[str]:
        if marker.files is not None:
            return marker.files
        # Without a list, only a model's files have no proof of their own. A build left one form.
        forms = [{f"{self.name}.nb"}, {"__model__.nb", "param.nb"}]
        forms += [{"model.pdmodel", "model.pdiparams"}]
        found = [form for form in forms if marker.kind == "models" and form <= set(self.names())]
        if len(found) > 1:  # the others are the user's
            found = [form for form in found if form == set(outputs)]
        return found[0] if found else ()

    def _mark(self, outputs: Iterable[str], old: Marker) -> None:
        config = old.config or relative(self._config, os.path.realpath(self.abs_path))
        if (new := Marker(config, self._kind, self._listable(outputs), self.name)) != old:
            with about(self.path), Draft(self.file(MARKER)) as draft:
                os.makedirs(self.abs_path, exist_ok=True)
                draft.write([new.encode()])
                draft.publish()
        self._claimed, self._listed = new, new.files or ()

    def _listable(self, outputs: Iterable[str]) -> frozenset[str]:
        return frozenset(name for name in outputs if not self.is_payload(name))

    def _marker(self) -> Marker:
        try:
            return Marker.parse(self._peek(MARKER, _MAX_MARKER_BYTES))
        except UserError:
            return Marker()

    def _owner(self, marker: Marker) -> str:
        return os.path.normpath(os.path.join(os.path.realpath(self.abs_path), marker.config))

    def _is_this_config(self, marker: Marker) -> bool:
        with suppress(OSError, ValueError):
            return os.path.samefile(os.path.join(self.abs_path, marker.config), self._config)
        return False
