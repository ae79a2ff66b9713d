"""Reads any tuning file. Tuners name their files freely, so the content tells the format."""

import gzip
import io
import re
import zlib
from typing import Any

from ..documents import parse_json, parse_toml
from ..errors import UserError, about
from ..files import Files, decode_text
from . import clblast, kernel_tuner_cache, kernel_tuner_results, mace, paddle_lite, t4, typed
from .objectives import Directions
from .table import Format, Table, damage

HEAD_BYTES = 4096
MAX_UNZIPPED = 1 << 30
GZIP_MAGIC = b"\x1f\x8b\x08"

_CONTROL_CHARACTER = re.compile(rb"[\0-\x08\x0e-\x1f]")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_BINARY_READERS = {
    "mace-1.0": mace.read_records,
    "mace-1.1": mace.read_protobuf,
    "paddle-lite": paddle_lite.read,
}


def read_tables(files: Files, path: str, directions: Directions | None = None) -> list[Table]:
    """Return the file's results, in a table for each device. There is at least one table."""
    with about(path):
        data = files.read(path)
        if data.startswith(GZIP_MAGIC):
            data = _unzipped(data)
        return [table._replace(path=path) for table in _parse(data, path, directions or {})]


def tuning_format(files: Files, path: str) -> Format | None:
    """Return the format of a file that holds results, or None if it holds none."""
    table = read_tables(files, path)[0]
    return table.format if table.settings else None


def is_text(data: bytes) -> bool:
    """Return whether the data begins as text does."""
    return data.startswith(_UTF16_MARKS) or not _CONTROL_CHARACTER.search(data, 0, HEAD_BYTES)


def binary_format(data: bytes) -> Format | None:
    """Return the binary format that the data has, or would have if it were not damaged."""
    if data[:1] in (b"\n", b"\0") and mace.has_crc(data):
        return "mace-1.1"
    if data and not data[4:8].strip(b"\0") and 0 in data[:8]:  # a small 64-bit count
        return "mace-1.0"
    if paddle_lite.recognises(data):
        return "paddle-lite"
    return "mace-1.1" if data.startswith(b"\n") and not is_text(data) else None


def _unzipped(data: bytes) -> bytes:
    unzipped = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while chunk := file.read(1 << 20):
                if unzipped.tell() + len(chunk) > MAX_UNZIPPED:
                    raise UserError("expands to over 1 GiB, the limit for a tuning file")
                unzipped.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"is a gzip file that is damaged or cut short ({error})") from None
    return unzipped.getvalue()


def _parse(data: bytes, path: str, directions: Directions) -> list[Table]:
    name = path.lower().removesuffix(".gz")
    if (not data or data.isspace()) and not name.endswith(".toml"):
        raise UserError("is empty; run the tuner again, or leave it out")
    if binary := binary_format(data):
        return [Table(binary, _BINARY_READERS[binary](data))]
    if not is_text(data):
        raise damage(0, "it does not begin as MACE's or Paddle-Lite's tuning files do")
    if cache := kernel_tuner_cache.read_in_batches(data, directions):
        return [cache]
    text = decode_text(data, path)
    if text.lstrip().startswith("{") or name.endswith(".json"):
        return _parse_json(text, path, directions)
    return [Table("toml", typed.read(parse_toml(text, path)))]


def _parse_json(text: str, path: str, directions: Directions) -> list[Table]:
    conflicts: list[str] = []

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        last = dict(pairs)
        if len(last) < len(pairs):
            conflicts.extend(name for name, value in pairs if value != last[name])
        return last

    document = parse_json(
        kernel_tuner_cache.close_unfinished(text), path, object_pairs_hook=as_object
    )
    if not isinstance(document, dict):
        raise UserError('must hold an object, such as {"key": [4, 8, 2]}')
    if clblast.recognises(document):
        return [clblast.read(document)]
    if kernel_tuner_cache.recognises(document):
        return [kernel_tuner_cache.read(document, directions)]
    if kernel_tuner_results.recognises(document):
        return kernel_tuner_results.read(document, directions)
    if t4.recognises(document):
        return [t4.read(document, path, directions)]
    if conflicts:
        raise UserError(f"{conflicts[0]!r} comes twice, with different values; keep one")
    return [Table("json", typed.read(document))]
