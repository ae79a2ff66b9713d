"""`bakein build --bazel`: the three folders that `bakein_library` declares as its outputs.

sources  what Bazel compiles; it refuses any other file there
include  the headers, and the payloads that assembly includes
models   a folder for each converted model
"""

import os

from ...core.errors import about
from ..engine.builder import Builder
from ..project.project import Project
from .flat_folder import gives_code

# Bazel links no object file from a folder. And clang reports an embedded file by its absolute
# path, which makes a cached result fail in another checkout.
_SUBSTITUTES = {"coff": "string", "embed": "asm"}


def substitute_encodings(project: Project) -> None:
    """Replace the encodings that Bazel cannot build with ones that give the same bytes."""
    for task, target in project.targets.items():
        if encoding := _SUBSTITUTES.get(getattr(target.options, "encoding", "")):
            options = target.options.replace(encoding=encoding)
            project.targets[task] = target._replace(options=options)


def fill_folders(root: str, builders: list[Builder]) -> None:
    """Link each output into its folder below `root`."""
    for builder in builders:
        for name in builder.outputs():
            if not gives_code(builder.target):
                folder = f"models/{builder.target.name}"
            else:
                folder = "sources" if name.endswith((".c", ".cc", ".S")) else "include"
            with about(path := os.path.join(root, folder, name)):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.link(builder.folder.file(name), path)  # unlike a rename, this refuses a clash
