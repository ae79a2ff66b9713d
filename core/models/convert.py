"""Writes a model in any form, having checked that the runtime will take it."""

import posixpath
import shlex

from ..errors import UserError, about
from ..files import Bytes
from ..tensors.formats.paddle import locate
from ..tensors.formats.paddle.checks import check_model
from ..tensors.formats.paddle.program import Model, is_optimised
from .raising import raised


def convert(
    model: Model, form: str, name: str, unoptimised: bool = False, lite_version: str = ""
) -> dict[str, list[Bytes]]:
    """Each file's chunks, under the names of `locate.file_names`. Weights are not copied."""
    with about(model.paths[0]):
        check_model(model)
        model = raised(model, form)
        if form.startswith("protobuf"):
            from ..tensors.formats.paddle import pdmodel

            if form == "protobuf-separate":
                return pdmodel.write_separate(model)
            parts = pdmodel.write(model)
        else:
            from ..tensors.formats.paddle import nb

            if not unoptimised and not is_optimised(model.program):
                raise UserError(_needs_opt(model))
            parts = nb.write(model, form, lite_version)
        return dict(zip(locate.file_names(form, name), parts, strict=True))


def _needs_opt(model: Model) -> str:
    if model.form == "protobuf":
        first, source = "run", [f"--model_file={model.paths[0]}", f"--param_file={model.paths[1]}"]
    elif model.form == "protobuf-separate":
        first, source = "run", [f"--model_dir={posixpath.dirname(model.paths[0]) or '.'}"]
    else:
        first, source = "convert it to protobuf in DIR and run", ["--model_dir=DIR"]
    command = ["paddle_lite_opt", *source, "--valid_targets=arm", "--optimize_out=optimised"]
    return (
        "has not been through Paddle-Lite's opt, so it may lack casts and crash on the device; "
        f"{first}\n    {shlex.join(command)}\nand convert optimised.nb. To take the risk instead, "
        "say unoptimised = true (--unoptimised)"
    )
