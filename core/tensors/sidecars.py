"""Files that a weights file names: an index's shards, and ONNX's external data."""

import posixpath

from ..errors import UserError
from ..files import Files


def sidecar(files: Files, owner: str, location: str) -> str:
    """The path of a file that `owner` names, which must be in its folder or below."""
    inside = posixpath.normpath(location.replace("\\", "/"))
    if inside.split("/")[0] in ("", "..") or inside[1:2] == ":" or not inside.isprintable():
        raise UserError(f"names the file {location!r}, which is outside its own folder", owner)
    path = posixpath.join(posixpath.dirname(owner), inside)
    if not files.is_file(path):
        raise UserError(f"needs {path}, which is missing; put that file there", owner)
    return path
