"""Selects the text that one variant compiles: its includes, its live branches, the macros it uses.

This is not a whole preprocessor. It expands no macro in code, and keeps every branch that it
cannot rule out. glslc compiles the selection, so a variant whose selection is the same needs no
compiling, and finding that out takes no run of glslc.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from ..errors import UserError
from ..files import Files
from ..kernels.languages import Language
from .conditions import Macros, decide, is_built_in
from .source import MAX_SOURCE_BYTES, Conditional, Node, Piece, Source, read_source

MAX_DEPTH = 200  # of includes and conditionals within each other
MAX_INCLUDES = 10_000  # that one variant follows

_IF_FALSE, _ENDIF = Piece(b"if", b"0"), Piece(b"endif", b"")
_UNDEFINED = Piece(b"undef", b"")


class Sources:
    """Finds and parses each file once for all variants."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._parsed: dict[tuple[str, Language | None], Source] = {}
        self._found: dict[tuple[str, tuple[str, ...]], str | None] = {}

    def read(self, path: str, dialect: Language | None = None) -> Source:
        """Return the parsed file."""
        if (key := (path, dialect)) not in self._parsed:
            files = self._files
            self._parsed[key] = files.memo(("glsl", key), lambda: read_source(files, *key))
        return self._parsed[key]

    def find(self, name: str, folders: tuple[str, ...]) -> str | None:
        """Return the path of the header in the first folder that has it."""
        if (name, folders) not in self._found:
            # As in glslc, even an absolute name is appended to the folder.
            paths = (self._plain(posixpath.join(folder, "") + name) for folder in folders)
            self._found[name, folders] = next(filter(self._files.is_file, paths), None)
        return self._found[name, folders]

    def _plain(self, path: str) -> str:
        """Return the path without `.` and `..`, which may follow a link."""
        folder, name = posixpath.split(path)
        if ".." in folder:
            if not self._files.is_dir(folder):
                return path
            folder = self._files.real_path(folder)
        return posixpath.normpath(posixpath.join(folder, name))


class Selection:
    """Walks a shader as glslc would with these defines and include folders."""

    def __init__(
        self, sources: Sources, path: str, defines: Iterable[Piece], include_dirs: tuple[str, ...]
    ) -> None:
        self._sources, self._include_dirs = sources, include_dirs
        shader = sources.read(path)
        self.version, nodes = b"", shader.nodes
        if nodes and isinstance(nodes[0], Piece) and nodes[0].keyword == b"version":
            self.version, nodes = nodes[0].argument, nodes[1:]
        self.sources = [shader]  # with each header, in the order of its includes
        self._size = shader.size
        self._is_es = b"es" in self.version
        self._live: list[Piece] = []
        self._macros: Macros = {}
        self._before_branch: Macros = {}  # what the macros that this branch has set were before it
        self._checked_macros: set[bytes] = set()  # kept even if unused, as glslc may refuse them
        self._walk([*defines, *nodes], shader, 0)

    def pieces(self) -> list[Piece]:
        """Return what follows `#version`, without the definitions of macros that nothing uses."""
        definitions: defaultdict[bytes, list[Piece]] = defaultdict(list)
        used = set(self._checked_macros)
        for piece in self._live:
            if piece.keyword in (b"define", b"undef"):
                definitions[piece.macro].append(piece)
            else:
                used |= piece.identifiers
        pending = list(used & definitions.keys())
        while pending:
            for piece in definitions.pop(pending.pop(), ()):
                if b"##" in piece.argument:  # pasting can make the name of any macro
                    return self._live
                pending += piece.identifiers
        unused = {piece for pieces in definitions.values() for piece in pieces}
        return [piece for piece in self._live if piece not in unused]

    def _walk(self, nodes: list[Node], source: Source, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise UserError("includes nest too deeply; does a header lack a guard?", source.path)
        for node in nodes:
            if isinstance(node, list):
                self._walk_conditional(node, source, depth + 1)
            elif node.keyword == b"include":
                self._include(node, source, depth + 1)
            else:
                self._live.append(node)
                if node.keyword in (b"define", b"undef"):
                    self._change_macro(node)

    def _change_macro(self, piece: Piece) -> None:
        macro, is_define = piece.macro, piece.keyword == b"define"
        if not macro or is_built_in(macro) or (is_define and macro in self._macros):
            self._checked_macros.add(macro)
        self._set_macro(macro, piece if is_define else _UNDEFINED)

    def _set_macro(self, macro: bytes, definition: Piece | None) -> None:
        self._before_branch.setdefault(macro, self._macros.pop(macro, _UNDEFINED))
        if definition is not _UNDEFINED:
            self._macros[macro] = definition

    def _walk_conditional(self, conditional: Conditional, source: Source, depth: int) -> None:
        possible: Conditional = []
        for branch in conditional:
            holds = decide(branch.head, self._macros, self._is_es)
            if holds and not possible:
                self._walk(branch.body, source, depth)
                return
            if holds is not False:
                possible.append(branch)
        if possible:
            self._keep_branches(possible, source, depth)

    def _keep_branches(self, branches: Conditional, source: Source, depth: int) -> None:
        """Leave the choice to glslc. Each macro that a branch changes is unknown afterwards."""
        outer, changed = self._before_branch, set[bytes]()
        if branches[0].head.keyword == b"elif":
            self._live.append(_IF_FALSE)
        for head, body in branches:
            self._live.append(head)
            self._before_branch = {}
            self._walk(body, source, depth)
            for macro, was in self._before_branch.items():
                if self._macros.get(macro, _UNDEFINED) is not was:
                    changed.add(macro)
                    self._set_macro(macro, was)
        self._live.append(_ENDIF)
        self._before_branch = outer
        for macro in changed:
            self._set_macro(macro, None)

    def _include(self, directive: Piece, includer: Source, depth: int) -> None:
        written, path = directive.argument, None
        quotes = written[:1] + written[-1:]
        if quotes in (b'""', b"<>") and len(written) > 2:
            beside = (posixpath.dirname(includer.path),) if quotes == b'""' else ()
            name = written[1:-1].decode(errors="surrogateescape")
            path = self._sources.find(name, beside + self._include_dirs)
        if path is None:  # an error only if glslc reaches it
            message = b'"cannot find the header %s"' % written.strip(b'"').replace(b"\\", b"/")
            self._live.append(Piece(b"error", message, directive.mark))
            return
        self.sources.append(header := self._sources.read(path, includer.dialect))
        self._size += header.size
        if len(self.sources) > MAX_INCLUDES or self._size > MAX_SOURCE_BYTES:
            limits = f"{MAX_INCLUDES:,} files or {MAX_SOURCE_BYTES >> 20} MiB"
            cause = f"includes more than {limits}; does a header lack a guard?"
            raise UserError(cause, self.sources[0].path)
        self._walk(header.nodes, header, depth)
