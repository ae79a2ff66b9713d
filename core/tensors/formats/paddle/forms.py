"""Reads a model in any form. Slow imports wait until there is a model to read."""

from typing import TYPE_CHECKING

from ....errors import UserError, about
from ....files import Files
from ...tensor import Tensor
from . import locate

if TYPE_CHECKING:
    from .program import Model


def is_model(files: Files, path: str) -> bool:
    """Return whether a file or folder is meant as a Paddle model, even a damaged one."""
    return bool(locate.programs(files, path))


def read_model(files: Files, path: str) -> "Model":
    """Return the model, whose weights are views of its files. A PIR program is refused."""
    program, form = locate.find_program(files, path)
    with about(program):
        if form == "pir":
            raise UserError(
                "is a PIR program, whose ops Paddle-Lite does not know; export the model again "
                "with FLAGS_enable_pir_api=0 in the environment, which writes a .pdmodel"
            )
        if form == "protobuf":
            from . import pdmodel

            return pdmodel.read(files, program)
        from . import nb

        return nb.read_naive(files, program) if form == "naive" else nb.read(files, program)


def read_weights(files: Files, path: str) -> list[Tensor]:
    """Return the weights, then the scales of those that are quantised, each as `NAME.scale`."""
    program, form = locate.find_program(files, path)
    with about(program):
        if form == "pir":
            from . import pir

            return pir.read_weights(files, program)
        from .weights import tensors

        return tensors(read_model(files, program))
