"""Paddle's protobuf form: a program, and its weights in one file or in a file each."""

import posixpath

from ....binary.protobuf import parse
from ....errors import UserError, about
from ....files import Files
from ...sidecars import sidecar
from . import locate, stream
from .program import MESSAGES, Model, Type, Weight, label, variables, weight_variables


def read(files: Files, path: str) -> Model:
    data = files.read(path)
    program = parse(MESSAGES["Program"], data, "a Paddle program")
    for var in variables(program):
        if var.persistable and var.type.kind in (Type.SELECTED_ROWS, Type.VOCAB):
            kind = label(Type, var.type.kind)
            raise UserError(f"weight {var.name!r} is {kind}, and only dense tensors can be read")
    names = [var.name for var in weight_variables(program)]
    if _has_separate_weights(files, path, names):
        weights = [_read_stream(files, sidecar(files, path, name), [name])[0] for name in names]
        return Model("protobuf-separate", (path,), program, weights, original=data)
    combined, weights = read_combined(files, path, names)
    return Model("protobuf", (path, combined), program, weights, original=data)


def read_combined(files: Files, program: str, names: list[str]) -> tuple[str, list[Weight]]:
    """Return the path of a protobuf or PIR program's weights file, and the weights in it."""
    candidates = locate.combined_weights(program)
    if path := next(filter(files.is_file, candidates), None):
        return path, _read_stream(files, path, names)
    if names:
        raise UserError(f"needs its weights, {candidates[0]}; put that file there")
    return candidates[0], []  # Paddle writes no file for no weights


def _read_stream(files: Files, path: str, names: list[str]) -> list[Weight]:
    with about(path):
        return stream.read(files.map(path), names)


def _has_separate_weights(files: Files, path: str, names: list[str]) -> bool:
    """Return whether each weight has its own file. Paddle-Lite prefers those to a combined file.

    If there is no combined file, any one weight's file decides it, so that the error can name the
    file that is missing.
    """
    folder = posixpath.dirname(path)
    combined = any(map(files.is_file, locate.combined_weights(path)))
    if not names or (combined and path.lower().endswith(locate.PROGRAM_SUFFIX)):
        return False
    present = (files.is_file(posixpath.join(folder, name)) for name in filter(is_safe_path, names))
    return all(map(is_safe_path, names)) and all(present) if combined else any(present)


def is_safe_path(name: str) -> bool:
    """Return whether a name is a path that stays inside its folder on every system."""
    parts = name.split("/")
    return name.isprintable() and not {"", ".", ".."} & {*parts} and not {"\\", ":"} & {*name}
