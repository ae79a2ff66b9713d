"""`bakein build --flat`: all generated code in one folder, since Meson's outputs can have no other.

The files are hard links. A list in that folder shows which of its files are ours.
"""

import os
from collections import Counter
from contextlib import suppress

from ...core.errors import UserError, about
from ...core.files import Files
from ...core.output import write_file
from ..engine.builder import Builder
from ..project.project import Project, Target


def gives_code(target: Target) -> bool:
    """Return whether the target's outputs are for a compiler. A model's are for a runtime."""
    return target.kind != "models"


def flat_names(targets: list[Target]) -> list[str]:
    """Return the names of the generated code, which must differ to share a folder."""
    names = Counter(name for t in targets if gives_code(t) for name in t.known_files())
    for name, count in names.items():
        if count > 1:
            raise UserError(f"two targets write a file named {name}; rename one of them")
    return list(names)


def link_into(folder: str, project: Project, builders: list[Builder]) -> None:
    """Make the folder hold a link to each generated file, and to none of an earlier build's."""
    flat_names([builder.target for builder in builders])  # refuses a clash
    originals = {
        name: builder.folder.file(name)
        for builder in builders
        if gives_code(builder.target)
        for name in builder.outputs()
    }
    output_name = os.path.basename(os.path.normpath(project.abs_path(project.output)))
    list_path = os.path.join(folder, f".{output_name}.links")
    ours = set(Files().text(list_path).splitlines()) if os.path.exists(list_path) else set()
    for name in originals.keys() - ours:
        if os.path.lexists(link := os.path.join(folder, name)):
            raise UserError("bakein did not write this file; move it or rename the target", link)

    # An interrupted run must leave no link that the list does not name.
    _save_list(list_path, ours | originals.keys())
    for name in ours | originals.keys():
        with about(link := os.path.join(folder, name)):
            _update_link(link, originals.get(name))
    _save_list(list_path, set(originals))


def _update_link(link: str, original: str | None) -> None:
    with suppress(FileNotFoundError):
        if original and os.path.samefile(link, original):
            return
        os.unlink(link)
    if original:
        os.link(original, link)
        os.utime(link)  # newer than its object, even if the original was restored from a cache


def _save_list(path: str, names: set[str]) -> None:
    write_file(path, ["".join(f"{name}\n" for name in sorted(names)).encode()])
