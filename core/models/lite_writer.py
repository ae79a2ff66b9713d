"""Writes Paddle-Lite's own forms: the single `.nb` file, and the naive folder."""

from ..errors import UserError
from ..files import Bytes
from ..tensors.formats.paddle import locate
from ..tensors.formats.paddle.nb import ENCODINGS, HEADER
from ..tensors.formats.paddle.program import Model
from .defaults import with_defaults
from .lowering import lower


def write(model: Model, form: str, runtime: str) -> list[list[Bytes]]:
    """Return the chunks of each file. `runtime` is the version that the user asked for, if any."""
    encoding, _, write_weights = ENCODINGS[form]
    program = encoding.write_program(lower(with_defaults(model), form, runtime))
    weights = write_weights(sorted(model.weights, key=lambda weight: weight.tensor.name))
    if form == "naive":
        return [[program], weights]
    version = runtime or model.lite_version
    if form == "nb0" and not version:
        raise UserError(
            "has no version text, and Paddle-Lite loads nb0 only if that text equals its own; "
            'give the version, as in lite_version = "v2.13-rc" or --lite-version v2.13-rc'
        )
    header = HEADER.pack(locate.NB_FORMS.index(form), version.encode(), len(program))
    return [[header, program, *weights]]
