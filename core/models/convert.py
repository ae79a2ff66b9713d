"""Checks that the runtime can load a model, and writes it in any form."""

import posixpath
import shlex

from ..errors import UserError, about
from ..files import Bytes
from ..tensors.formats.paddle import locate
from ..tensors.formats.paddle.program import Model, attribute, is_optimised, ops
from . import lite_writer, protobuf_writer
from .checks import check_model
from .declarations import with_declarations
from .versions import is_before, release_of


def convert(
    model: Model,
    form: str,
    name: str,
    unoptimised: bool = False,
    lite_version: str = "",
    allow_older_runtime: bool = False,
) -> dict[str, list[Bytes]]:
    """Return the chunks of each file, by its name (see `locate.file_names`). Copies no weight."""
    with about(model.paths[0]):
        check_model(model)
        if not allow_older_runtime:
            _refuse_older_runtime(model, lite_version)
        if form.startswith("protobuf") and not model.form.startswith("protobuf"):
            _refuse_quantised_weights(model, form)
        model = with_declarations(model, form)
        if form == "protobuf-separate":
            return protobuf_writer.write_separate(model)
        if form == "protobuf":
            parts = protobuf_writer.write(model)
        elif unoptimised or is_optimised(model.program):
            parts = lite_writer.write(model, form, lite_version)
        else:
            raise UserError(_unoptimised_message(model))
        return dict(zip(locate.file_names(form, name), parts, strict=True))


def _refuse_older_runtime(model: Model, runtime: str) -> None:
    """Refuse a runtime older than opt, since it ignores the fusions that it does not know."""
    if is_before(runtime, release_of(model.lite_version)) and is_optimised(model.program):
        raise UserError(
            f"was optimised by opt {model.lite_version}, so the older Paddle-Lite {runtime} may "
            f"load it and compute wrong values; run the opt of {runtime} on the original model. "
            "To take the risk instead, say allow_older_runtime = true (--allow-older-runtime)"
        )


def _refuse_quantised_weights(model: Model, form: str) -> None:
    """Refuse weights that only MobileConfig dequantises; CxxConfig would read them as floats."""
    if any(attribute(op, "quantize_weight_bits") for op in ops(model.program)):
        raise UserError(
            "has weights that opt quantised (--quant_model); Paddle-Lite computes wrong values "
            f"if it loads those from {form}, so choose nb, nb1, nb0 or naive"
        )


def _unoptimised_message(model: Model) -> str:
    """Return the message for an unoptimised model, with the command that optimises it."""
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
