"""`bakein build --bazel`: the four folders that `bakein_library` declares as its outputs.

headers  what users include
private  the generated sources and their payloads, side by side as #embed needs them
sources  a line for each source that includes it, since Bazel refuses a payload among sources
models   a folder for each converted model
"""

import os
from dataclasses import replace

from ...core.errors import about
from ...core.output import write_file
from ..engine.builder import Builder
from ..project.project import Project
from .flat_folder import gives_code


def avoid_objects(project: Project) -> None:
    """Store as strings what would be an object file: Bazel links no object from a folder."""
    for task, target in project.targets.items():
        if getattr(target.options, "encoding", None) == "coff":
            options = replace(target.options, encoding="string")
            project.targets[task] = target._replace(options=options)


def fill_folders(root: str, builders: list[Builder]) -> None:
    """Link each output into its folder below `root`."""
    for builder in builders:
        for name in builder.outputs():
            if not gives_code(builder.target):
                folder = f"models/{builder.target.name}"
            else:
                folder = "headers" if name.endswith(".h") else "private"
            with about(path := os.path.join(root, folder, name)):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.link(builder.folder.file(name), path)
            if name.endswith((".c", ".cc", ".S")):
                write_file(os.path.join(root, "sources", name), [f"#include <{name}>\n".encode()])
