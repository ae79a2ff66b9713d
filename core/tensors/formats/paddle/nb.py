"""Paddle-Lite's own files: the single `.nb` file, and the naive folder that came before it."""

import posixpath
import struct

from ....errors import UserError, about
from ....files import Bytes, Files
from . import flat, lite, locate, naive
from .layout import Cursor
from .program import Model

_HEADER = struct.Struct("<H16sQ")  # meta_version, version text, the program's length
# For each form: the encoding of its program, then the reader and writer of its weights.
_ENCODINGS = {
    "naive": (naive, naive.read_weights, naive.write_weights),
    "nb0": (naive, naive.read_weights, naive.write_weights),
    "nb1": (flat, flat.read_weights, flat.write_weights),
    "nb": (flat, flat.read_stream, flat.write_stream),
}


def read(files: Files, path: str) -> Model:
    cursor = Cursor(files.map(path))
    meta_version, text, size = cursor.unpack(_HEADER.format)
    form = locate.NB_FORMS[meta_version]
    encoding, read_weights, _ = _ENCODINGS[form]
    program = lite.restore(encoding.read_program(cursor.take(size)), is_naive=encoding is naive)
    version = text.partition(b"\0")[0].decode()  # opt leaves stray memory after the NUL
    return Model(form, (path,), program, read_weights(cursor.take(cursor.left)), version)


def read_naive(files: Files, path: str) -> Model:
    program = lite.restore(naive.read_program(files.map(path)), is_naive=True)
    weights = posixpath.join(posixpath.dirname(path), locate.NAIVE_WEIGHTS)
    if not files.is_file(weights):
        raise UserError(f"needs its weights, {weights}; put that file there")
    with about(weights):
        return Model("naive", (path, weights), program, naive.read_weights(files.map(weights)))


def write(model: Model, form: str, runtime: str) -> list[list[Bytes]]:
    """The chunks of each file. `runtime` is the version that the user asked for, if any."""
    encoding, _, write_weights = _ENCODINGS[form]
    program = encoding.write_program(lite.lower(model, form, runtime))
    weights = write_weights(sorted(model.weights, key=lambda weight: weight.tensor.name))
    if form == "naive":
        return [[program], weights]
    version = runtime or model.lite_version
    if form == "nb0" and not version:
        raise UserError(
            "has no version text, and Paddle-Lite loads nb0 only if that equals its own; "
            'give it, as in lite_version = "v2.13-rc" or --lite-version v2.13-rc'
        )
    header = _HEADER.pack(locate.NB_FORMS.index(form), version.encode(), len(program))
    return [[header, program, *weights]]
