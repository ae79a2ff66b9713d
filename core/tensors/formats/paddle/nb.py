"""Reads Paddle-Lite's own forms: the single `.nb` file, and the older naive folder."""

import posixpath
import struct

from ....binary.cursor import Cursor
from ....errors import UserError, about
from ....files import Files
from . import flat, locate, naive
from .program import Model
from .restore import restore_program

HEADER = struct.Struct("<H16sQ")  # meta_version, version text, the program's length
# For each form: the encoding of its program, then the reader and writer of its weights.
ENCODINGS = {
    "naive": (naive, naive.read_weights, naive.write_weights),
    "nb0": (naive, naive.read_weights, naive.write_weights),
    "nb1": (flat, flat.read_weights, flat.write_weights),
    "nb": (flat, flat.read_stream, flat.write_stream),
}


def read(files: Files, path: str) -> Model:
    cursor = Cursor(files.map(path))
    meta_version, text, size = HEADER.unpack(cursor.take(HEADER.size))
    form = locate.NB_FORMS[meta_version]
    encoding, read_weights, _ = ENCODINGS[form]
    program = restore_program(encoding.read_program(cursor.take(size)), is_naive=encoding is naive)
    version = text.partition(b"\0")[0].decode()  # opt leaves stray memory after the NUL
    return Model(form, (path,), program, read_weights(cursor.take(cursor.remaining)), version)


def read_naive(files: Files, path: str) -> Model:
    program = restore_program(naive.read_program(files.map(path)), is_naive=True)
    weights = posixpath.join(posixpath.dirname(path), locate.NAIVE_WEIGHTS)
    if not files.is_file(weights):
        raise UserError(f"needs its weights, {weights}; put that file there")
    with about(weights):
        return Model("naive", (path, weights), program, naive.read_weights(files.map(weights)))
