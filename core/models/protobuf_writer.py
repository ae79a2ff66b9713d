"""Writes Paddle's protobuf form: a program, and its weights in one file or in a file each."""

from ..errors import UserError
from ..files import Bytes
from ..tensors.formats.paddle import locate, stream
from ..tensors.formats.paddle.pdmodel import is_safe_path
from ..tensors.formats.paddle.program import Model, Weight, weight_variables


def write(model: Model) -> tuple[list[Bytes], list[Bytes]]:
    """Return the chunks of the program's file and of the combined weights file."""
    return [_program(model)], stream.write(_declared_weights(model))


def write_separate(model: Model) -> dict[str, list[Bytes]]:
    """Return each file's chunks, by its path in the model's folder."""
    weights = _declared_weights(model)
    _check_file_names([weight.tensor.name for weight in weights])
    records = {weight.tensor.name: stream.write([weight]) for weight in weights}
    return {locate.SEPARATE_PROGRAM: [_program(model)], **records}


def _program(model: Model) -> bytes:
    return model.original or model.program.SerializeToString()


def _declared_weights(model: Model) -> list[Weight]:
    by_name = {weight.tensor.name: weight for weight in model.weights}
    return [by_name[var.name] for var in weight_variables(model.program)]


def _check_file_names(names: list[str]) -> None:
    """Refuse a name that is no safe path, or that clashes with another where case is ignored."""
    folded = {name.casefold(): name for name in [*names, locate.SEPARATE_PROGRAM]}
    for name in names:
        key = name.casefold()
        folders = (key[:end] for end, letter in enumerate(key) if letter == "/")
        clashes = folded[key] != name or name == locate.SEPARATE_PROGRAM
        if (
            not is_safe_path(name)
            or len(name) > 255
            or clashes
            or any(f in folded for f in folders)
        ):
            raise UserError(f"weight {name!r} cannot have a file of that name; choose protobuf")
