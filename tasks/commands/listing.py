"""The list of files that a build system must know in advance, and `--listed`, its saved copy."""

import os

from ...core.errors import UserError
from ...core.files import Files
from ...core.output import write_file
from ..project.project import Target

_BANNER = b"# The files that bakein listed when this build was configured.\n"


def listing(targets: list[Target]) -> str:
    """Return a line for each output whose name follows from the config."""
    return "\n".join(f"{target.name}/{name}" for target in targets for name in target.known_files())


def save_listing(path: str, targets: list[Target]) -> None:
    if os.path.isfile(path) and not Files().read(path).startswith(_BANNER):
        raise UserError("bakein did not write this file; give --listed another name", path)
    write_file(path, [_BANNER, listing(targets).encode()])


def check_listing(path: str, targets: list[Target], config: str) -> None:
    """Fail if the list has changed, and touch the config so that the build is configured again."""
    if Files().read(path) == _BANNER + listing(targets).encode():
        return
    try:
        os.utime(config)
        remedy = "build again"
    except OSError:  # the source tree is read-only
        remedy = "configure it again"
    raise UserError(f"gives other files than when this build was configured; {remedy}", config)
