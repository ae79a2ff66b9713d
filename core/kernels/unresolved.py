"""Tells the user of every include that stays unresolved in the baked text."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from .includes import Library, is_left_for_compiler
from .source import Include, Source

_GROUP = 32  # kernels to a memo, so that a save under watch visits few of them

_Found = dict[tuple[str, int], tuple[Include, bool]]  # by file and line; True if it is left


def unresolved_includes(
    library: Library, paths: Sequence[str], read: Callable[[str], Source]
) -> Iterator[str]:
    """Yield one remark for all system headers, and one for each other name."""
    found: _Found = {}
    for start in range(0, len(paths), _GROUP):
        group = tuple(paths[start : start + _GROUP])
        found |= library.files.memo(
            ("unresolved", group), lambda group=group: _search(library, map(read, group))
        )
    if system := sorted({include.spelling for include, _ in found.values() if include.system}):
        yield f"system headers are left for the compiler: {', '.join(system)}"
    locations: dict[str, list[tuple[str, int]]] = {}
    for location in sorted(found):
        if not (include := found[location][0]).system:
            locations.setdefault(include.spelling, []).append(location)
    for spelling, ((path, line), *others) in locations.items():
        include, left = found[path, line]
        cause = "cannot be looked up" if include.obstacle else "is not found"
        result = "is left for the compiler" if left else "becomes an #error under its #if"
        more = f" (and in {len(others)} more)" if others else ""
        yield f"{path}:{line}: {spelling} {cause}, so it {result}{more}"


def _search(library: Library, kernels: Iterable[Source]) -> _Found:
    found: _Found = {}
    pending, seen = list(kernels), set()
    while pending:
        source = pending.pop()
        for part in source.parts:
            if isinstance(part, bytes):
                continue
            if part.path is None:
                found[source.path, part.line] = part, is_left_for_compiler(part, source.language)
            elif (part.path, source.language) not in seen:
                seen.add((part.path, source.language))
                pending.append(library.header(part.path, source.language))
    return found
