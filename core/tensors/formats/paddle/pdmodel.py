"""Paddle's protobuf form: a program, and its weights in one file or in a file each."""

import posixpath

from ....binary.protobuf import parse
from ....errors import UserError, about
from ....files import Bytes, Files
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
    """The weights file of a protobuf or PIR program, and what it holds."""
    places = locate.combined_weights(program)
    if path := next(filter(files.is_file, places), None):
        return path, _read_stream(files, path, names)
    if names:
        raise UserError(f"needs its weights, {places[0]}; put that file there")
    return places[0], []  # Paddle writes no file for no weights


def write(model: Model) -> tuple[list[Bytes], list[Bytes]]:
    """The program's file and the combined weights file."""
    return [_program(model)], stream.write(_declared_weights(model))


def write_separate(model: Model) -> dict[str, list[Bytes]]:
    """Each file, by its path in the model's folder."""
    weights = _declared_weights(model)
    _check_file_names([weight.tensor.name for weight in weights])
    records = {weight.tensor.name: stream.write([weight]) for weight in weights}
    return {locate.SEPARATE_PROGRAM: [_program(model)], **records}


def _program(model: Model) -> bytes:
    return model.original or model.program.SerializeToString()


def _declared_weights(model: Model) -> list[Weight]:
    by_name = {weight.tensor.name: weight for weight in model.weights}
    return [by_name[var.name] for var in weight_variables(model.program)]


def _read_stream(files: Files, path: str, names: list[str]) -> list[Weight]:
    with about(path):
        return stream.read(files.map(path), names)


def _has_separate_weights(files: Files, path: str, names: list[str]) -> bool:
    """Paddle-Lite prefers them. A partial set is taken only so as to name the missing file."""
    folder = posixpath.dirname(path)
    combined = any(map(files.is_file, locate.combined_weights(path)))
    if not names or (combined and path.lower().endswith(locate.PROGRAM_SUFFIX)):
        return False
    present = (files.is_file(posixpath.join(folder, name)) for name in filter(_is_plain, names))
    return all(map(_is_plain, names)) and all(present) if combined else any(present)


def _is_plain(name: str) -> bool:
    """Whether a name is a path that stays inside its folder on every system."""
    parts = name.split("/")
    return name.isprintable() and not {"", ".", ".."} & {*parts} and not {"\\", ":"} & {*name}


def _check_file_names(names: list[str]) -> None:
    folded = {name.casefold(): name for name in [*names, locate.SEPARATE_PROGRAM]}
    for name in names:
        key = name.casefold()
        folders = (key[:end] for end, letter in enumerate(key) if letter == "/")
        clashes = folded[key] != name or name == locate.SEPARATE_PROGRAM
        if not _is_plain(name) or len(name) > 255 or clashes or any(f in folded for f in folders):
            raise UserError(f"weight {name!r} cannot have a file of that name; choose protobuf")
