"""Files that a weights file needs: an index's shards, external data, the other parts of a split."""

import posixpath
import re

from ..errors import UserError
from ..files import Files

_PART = re.compile(r"(.*)-([0-9]{5})-of-([0-9]{5})(\.safetensors|\.gguf|\.bin)", re.IGNORECASE)


def sidecar(files: Files, owner: str, location: str) -> str:
    """Return the path of a file that `owner` names, which must be in its folder or below."""
    inside = posixpath.normpath(location.replace("\\", "/"))
    if inside.split("/")[0] in ("", "..") or inside[1:2] == ":" or "\0" in inside:
        raise UserError(f"names the file {location!r}, which is outside its own folder", owner)
    path = posixpath.join(posixpath.dirname(owner), inside)
    if not files.is_file(path):
        raise UserError(f"needs the file {path!r}, which is missing", owner)
    return path


def part_number(path: str) -> tuple[int, int]:
    """Return (2, 3) for `model-00002-of-00003.gguf`, and (1, 1) for a file that stands alone."""
    found = _PART.fullmatch(path)
    return (int(found[2]), max(1, int(found[3]))) if found else (1, 1)


def other_part(files: Files, path: str, number: int) -> str:
    """Return the path of another part of the same split. It must exist."""
    name = _PART.sub(rf"\1-{number:05}-of-\3\4", posixpath.basename(path))
    return sidecar(files, path, name)
