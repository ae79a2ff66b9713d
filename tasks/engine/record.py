"""What a target's last good build read and wrote: `<output>/.bakein/NAME.json`.

It is a cache. The file starts with a checksum, and counts as absent if that is wrong.
"""

import json
import os
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import NamedTuple

from ...core.digests import digest
from ...core.errors import about
from ..project.project import Project
from .facts import Content, Facts, facts_from
from .recipe import Recipe
from .stamps import Stamps

_CHECKSUM_BYTES = 33  # hex digits and a newline


class FileTable(NamedTuple):
    """Files by column. There may be tens of thousands, and most runs need only their stamps."""

    paths: list[str]
    digests: list[str | None]
    stamps: list[str | None]  # None where no stamp vouches for the digest

    @staticmethod
    def of(digests: dict[str, str | None], stamps: Stamps) -> "FileTable":
        entries = zip(map(stamps.get, digests), digests.values(), strict=True)
        vouching = [entry[0] if entry and entry[1] == found else None for entry, found in entries]
        return FileTable(list(digests), list(digests.values()), vouching)

    def share_stamps(self, stamps: Stamps) -> None:
        """Add this table's stamps, except where a newer one is known."""
        for path, found, stamp in zip(*self, strict=True):
            if stamp and found:
                stamps.setdefault(path, (stamp, found))

    def lacks_stamps(self, stamps: Stamps) -> bool:
        """Return whether a stamp that the table lacks is known for one of its files."""
        rows = zip(map(stamps.get, self.paths), self.digests, self.stamps, strict=True)
        return any(new and new[0] != old and new[1] == found for new, found, old in rows)


class Record:
    def __init__(
        self,
        recipe: Recipe,
        inputs: FileTable,
        other_facts: Facts,
        outputs: FileTable,
        fingerprints: dict[str, str | None],
    ) -> None:
        self.recipe, self.inputs, self.other_facts = recipe, inputs, other_facts
        self.outputs, self.fingerprints = outputs, fingerprints
        names = (path.rpartition("/")[2] for path in outputs.paths)
        self.output_digests = dict(zip(names, outputs.digests, strict=True))

    @staticmethod
    def of(
        recipe: Recipe,
        facts: Facts,
        outputs: dict[str, str | None],
        fingerprints: dict[str, str | None],
        stamps: Stamps,
    ) -> "Record":
        """Return the record of a build. `outputs` has the digest of each output by its path."""
        inputs = {q.path: answer for q, answer in facts.items() if type(q) is Content}
        others: Facts = {q: answer for q, answer in facts.items() if type(q) is not Content}
        record = Record(
            recipe,
            FileTable.of(inputs, stamps),
            others,
            FileTable.of(outputs, stamps),
            fingerprints,
        )
        record.facts = facts
        return record

    @cached_property
    def facts(self) -> Facts:
        contents = zip(map(Content, self.inputs.paths), self.inputs.digests, strict=True)
        return self.other_facts | dict(contents)

    def share_stamps(self, stamps: Stamps) -> None:
        self.inputs.share_stamps(stamps)
        self.outputs.share_stamps(stamps)

    def encode(self) -> bytes:
        facts = list(self.other_facts.items())
        fields = [self.recipe, self.inputs, facts, self.outputs, self.fingerprints]
        return json.dumps(fields, separators=(",", ":"), check_circular=False).encode()

    @staticmethod
    def decode(data: bytes) -> "Record":
        recipe, inputs, facts, outputs, fingerprints = json.loads(data)
        return Record(
            recipe, FileTable(*inputs), facts_from(facts), FileTable(*outputs), fingerprints
        )


class RecordFile:
    def __init__(self, project: Project, name: str) -> None:
        stem = project.state_file(name)
        self._path, self._lock = f"{stem}.json", f"{stem}.lock"
        self._last: tuple[bytes, Record] | None = None  # by its checksum; spares parsing it again

    def load(self) -> Record | None:
        try:
            with open(self._path, "rb", buffering=0) as file:
                checksum = file.read(_CHECKSUM_BYTES)
                if not self._last or self._last[0] != checksum:
                    if _checksum(body := file.read()) != checksum:
                        return None
                    self._last = (checksum, Record.decode(body))
                return self._last[1]
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self, record: Record) -> None:
        body = record.encode()
        self._last = (_checksum(body), record)
        with about(self._path), open(self._path, "wb") as file:
            file.write(self._last[0] + body)

    def delete(self) -> None:
        with about(self._path), suppress(FileNotFoundError):
            os.unlink(self._path)

    def lock(self) -> AbstractContextManager[object]:
        """Keep other threads and processes out of this target. The lock dies with its process."""
        import locket  # it imports threading and weakref, which a run with nothing to do can skip

        with about(folder := os.path.dirname(self._lock)):
            os.makedirs(folder, exist_ok=True)
        return locket.lock_file(self._lock)


def _checksum(body: bytes) -> bytes:
    return f"{digest(body)}\n".encode()
