"""Reads any tuning file. Tuners name their files freely, so the content tells the format."""

import re
from typing import Any

from ..documents import parse_json, parse_toml
from ..errors import UserError, about
from ..files import Files
from . import clblast, kernel_tuner, mace, paddle_lite, typed
from .table import Format, Settings, Table, damage

HEAD_BYTES = 4096

_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f]")
_UTF16 = (b"\xff\xfe", b"\xfe\xff")
_BINARY_READERS = {
    "mace-1.0": mace.read_records,
    "mace-1.1": mace.read_protobuf,
    "paddle-lite": paddle_lite.read,
}


def read_table(files: Files, path: str) -> Table:
    with about(path):
        data = files.read(path)
        if not data.strip() and not path.lower().endswith(".toml"):
            raise UserError("is empty; run the tuner again, or leave it out")
        if binary := binary_format(data):
            return Table(path, binary, _BINARY_READERS[binary](data))
        if not is_text(data):
            raise damage(0, "it does not begin as MACE's or Paddle-Lite's tuning files do")
        text = files.text(path)
        if text.lstrip().startswith("{") or path.lower().endswith(".json"):
            return Table(path, *_from_json(text, path))
        return Table(path, "toml", typed.read(parse_toml(text, path)))


def tuning_format(files: Files, path: str) -> Format | None:
    """Return the format of a file that holds results, or None if it holds none."""
    table = read_table(files, path)
    return table.format if table.settings else None


def is_text(data: bytes) -> bool:
    return data.startswith(_UTF16) or not _BINARY.search(data, 0, HEAD_BYTES)


def binary_format(data: bytes) -> Format | None:
    """The binary format that the data has, or would have if it were not damaged."""
    if data[:1] in (b"\n", b"\0") and mace.has_crc(data):
        return "mace-1.1"
    if data and not data[4:8].strip(b"\0") and 0 in data[:8]:  # the upper half of a count
        return "mace-1.0"
    if paddle_lite.recognises(data):
        return "paddle-lite"
    return "mace-1.1" if data.startswith(b"\n") and not is_text(data) else None


def _from_json(text: str, path: str) -> tuple[Format, Settings]:
    conflicts: list[str] = []

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        last = dict(pairs)
        if len(last) < len(pairs):
            conflicts.extend(name for name, value in pairs if value != last[name])
        return last

    document = parse_json(kernel_tuner.closed(text), path, object_pairs_hook=as_object)
    if not isinstance(document, dict):
        raise UserError('must hold an object, such as {"key": [4, 8, 2]}')
    if clblast.recognises(document):
        return "clblast", clblast.read(document)
    if kernel_tuner.recognises(document):
        return "kernel-tuner", kernel_tuner.read(document)
    if conflicts:
        raise UserError(f"{conflicts[0]!r} comes twice, with different values; keep one")
    return "json", typed.read(document)
