"""A target's inputs for a command that must not rely on the output folder, nor write to it."""

import posixpath
from functools import cached_property

from ...core.digests import Bytes, digest
from ...core.globs import fits
from ..engine.baked import bake
from ..engine.disk import Disk
from ..engine.inputs import Inputs
from ..project.project import REFERENCE, Target


class UnbuiltInputs(Inputs):
    """What the target reads as `@kind:name` is baked in memory. Cached steps are still used."""

    def __init__(self, target: Target, disk: Disk) -> None:
        super().__init__(target, disk, {}, read_only=True)
        self._target = target

    @cached_property
    def generated(self) -> dict[str, bytes]:
        """The outputs of the targets that this one reads, by path."""
        project, found = self._disk.project, {}
        references = filter(None, map(REFERENCE.fullmatch, self._target.patterns))
        for task in dict.fromkeys(reference[1] for reference in references):
            other = project.targets[task]
            for output in bake(other, UnbuiltInputs(other, self._disk), task).outputs:
                found[f"{project.folder(other.name)}/{output.name}"] = b"".join(output.chunks())
        return found

    def glob(self, pattern: str) -> list[str]:
        resolved = posixpath.normpath(self._disk.project.resolve(pattern))
        if not self._is_generated(resolved):
            return super().glob(pattern)
        if self.is_dir(resolved):
            return [resolved]
        return sorted(path for path in self.generated if fits(path, resolved))

    def is_file(self, path: str) -> bool:
        return path in self.generated if self._is_generated(path) else super().is_file(path)

    def is_dir(self, path: str) -> bool:
        return path in self._folders or super().is_dir(path)

    def digest(self, path: str) -> str:
        return digest(self.generated[path]) if path in self.generated else super().digest(path)

    def size(self, path: str) -> int:
        return len(self.generated[path]) if path in self.generated else super().size(path)

    def _load(self, path: str, map_from: float) -> Bytes:
        return self.generated[path] if path in self.generated else super()._load(path, map_from)

    @cached_property
    def _folders(self) -> set[str]:
        return set(map(posixpath.dirname, self.generated))

    def _is_generated(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for folder in self._folders)
