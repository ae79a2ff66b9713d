"""The entries of MACE's kernel map, in its three generations."""

import hashlib
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..kernels.includes import Library
from ..kernels.lexer import logical_lines
from ..kernels.names import Kernels
from ..kernels.source import Include, Source

Layout = Literal["mace-0.11", "mace-1.0", "mace-1.1"]
XOR_KEY = "Mobile-AI-Compute-Engine"
COMMON = "common.h"


class Entry(NamedTuple):
    name: str
    stored: bytes
    headers: int = 0  # how often the runtime puts common.h in front
    hash: str = ""


@dataclass(frozen=True)
class MaceMap:
    library: Library
    layout: Layout
    xor_key: bytes
    folders: tuple[str, ...]  # those of the kernels, and so of the headers

    def entries(self, kernels: Kernels) -> list[Entry]:
        named = dict(kernels) if self.layout == "mace-0.11" else self._headers() | dict(kernels)
        return [self._cached_entry(name, named[name]) for name in sorted(named)]

    def source(self, path: str) -> Source:
        """Return a kernel, with all that `#include <common.h>` stands for in this layout."""
        source = self.library.source(path)
        if self.layout == "mace-0.11":
            source = source._replace(parts=tuple(self._with_all_headers(source)))
        return source

    def whole_text(self, path: str) -> bytes:
        """Return a kernel's text with all its includes."""
        return self.library.text(self.source(path))

    def _cached_entry(self, name: str, path: str) -> Entry:
        return self.library.files.memo(("entry", name, path), lambda: self._entry(name, path))

    def _headers(self) -> dict[str, str]:
        """Return the path of each .h file in the folders, by name. The first folder wins."""
        files = self.library.files
        patterns = [posixpath.join(folder, "*.h") for folder in self.folders[::-1]]
        return files.memo(
            ("headers", self.folders),
            lambda: {posixpath.basename(p): p for each in patterns for p in files.glob(each)},
        )

    def _entry(self, name: str, path: str) -> Entry:
        if self.layout == "mace-0.11":
            return Entry(name, xor(self.whole_text(path), self.xor_key))
        library, source = self.library, self.library.source(path)
        if name == COMMON:  # the runtime appends a kernel, so the last line must be closed
            text = library.text(source, optional=True) + source.ending
            return Entry(name, xor(text, self.xor_key), 0, _short_md5(text))

        # Only an include that comes before any code can be left to the runtime.
        common = self._headers().get(COMMON)
        lead, optional = _leading_parts(source, common), name in self._headers()
        rest = library.text(source._replace(parts=source.parts[len(lead) :]), optional)
        comments = [part for part in lead if isinstance(part, bytes)]
        hoisted = len(lead) - len(comments)
        written = [part.text if isinstance(part, Include) else part for part in lead]
        digest = _short_md5(b"".join([*written, rest]))
        if common and hoisted:
            library.expand(library.source(common), optional)  # only to raise its errors
            digest += self._cached_entry(COMMON, common).hash * hoisted
        return Entry(name, xor(b"".join([*comments, rest]), self.xor_key), hoisted, digest)

    def _with_all_headers(self, source: Source) -> Iterator[bytes | Include]:
        for part in source.parts:
            if isinstance(part, Include) and part.spelling == f"<{COMMON}>":
                paths = self._visible_headers()
                yield from (part._replace(path=path) for path in paths)
                if part.path and part.path not in self._headers().values():
                    yield part
            else:
                yield part

    def _visible_headers(self) -> list[str]:
        """Return all headers, except unguarded ones that another is sure to include."""
        sources = [self.library.source(path) for _, path in sorted(self._headers().items())]
        included = {
            part.path
            for source in sources
            for part in source.parts
            if isinstance(part, Include) and not part.branches
        }
        return [each.path for each in sources if each.guard or each.path not in included]


def xor(text: bytes, key: bytes) -> bytes:
    stream = (key * (len(text) // len(key) + 1))[: len(text)]
    return (int.from_bytes(text) ^ int.from_bytes(stream)).to_bytes(len(text))


def _leading_parts(source: Source, common: str | None) -> tuple[bytes | Include, ...]:
    """Return the comments and includes of common.h that come before any code."""
    for index, part in enumerate(source.parts):
        if isinstance(part, Include):
            if not common or part.path != common:
                return source.parts[:index]
        elif index == len(source.parts) - 1 or logical_lines(part, source.language).strip():
            return source.parts[:index]
    return source.parts


def _short_md5(text: bytes) -> str:
    return hashlib.md5(text, usedforsecurity=False).hexdigest()[-10:]
