"""Reads MACE's two containers: length-prefixed records up to v1.0, then protobuf with a CRC-32."""

import struct
import zlib
from functools import cache
from typing import Any

from ..binary.cursor import Cursor
from ..errors import UserError
from .table import MAX_TEXT_BYTES, Setting, Settings, damage, is_key, shown

_CRC_BYTES = 4
_read_length = struct.Struct("<I").unpack
_PROGRAM_STORE_KEY = b"mace_opencl_precompiled_platform_info_key"
_PROGRAM_STORE = "holds MACE's compiled programs, not tuning results; bake it as a blob"
_BAD_KEY = f"a key holds a NUL, or more than {MAX_TEXT_BYTES} bytes"


def read_records(data: bytes) -> Settings:
    """Return the keys and values of a file from MACE v1.0 or earlier."""
    if _PROGRAM_STORE_KEY in data:
        raise UserError(_PROGRAM_STORE)
    cursor = Cursor(data)
    count, take = cursor.number("q"), cursor.take
    settings: Settings = {}
    for _ in range(count):
        start = cursor.position
        # This is `cursor.sized("I")` twice, in half the time.
        key = take(_read_length(take(4))[0]).tobytes()
        values = take(_read_length(take(4))[0])
        if not is_key(key):
            raise damage(start, _BAD_KEY)
        if (size := len(values)) % 4:
            raise damage(start + 4 + len(key), f"{size} bytes are not a list of 32-bit values")
        setting = Setting(struct.unpack(f"<{size // 4}I", values))
        # For a repeated key, MACE's runtime keeps the first value but its script keeps the last.
        if settings.setdefault(key, setting) != setting:
            raise damage(start, f"key '{shown(key)}' comes again, with other values")
    if left_over := cursor.remaining:
        raise damage(cursor.position, f"{left_over} bytes follow the last of its {count} records")
    return settings


def read_protobuf(data: bytes) -> Settings:
    """Return the keys and values of a file from MACE v1.1 or later."""
    from ..binary.protobuf import parse

    body = data[:-_CRC_BYTES]
    if not has_crc(data):
        raise damage(len(body), "the CRC-32 there does not match the bytes before it")
    settings: Settings = {}
    for pair in parse(container_class(), body, "a MACE tuning file").pairs:
        if pair.HasField("program"):
            raise UserError(_PROGRAM_STORE)
        if not is_key(key := pair.key):
            raise damage(body.find(key), _BAD_KEY)
        settings.setdefault(key, Setting(tuple(pair.values[:])))  # the first wins, as in MACE
    return settings


def has_crc(data: bytes) -> bool:
    """Return whether the data ends with the CRC-32 of the rest."""
    return data[-_CRC_BYTES:] == crc(data[:-_CRC_BYTES])


def crc(body: bytes) -> bytes:
    """Return the checksum that follows the protobuf message."""
    return zlib.crc32(body).to_bytes(_CRC_BYTES, "little")


@cache
def container_class() -> Any:
    """Return the class of the protobuf message."""
    from ..binary.protobuf import message_classes

    pair = "1 key !bytes; 2 program bytes; 3 values *uint32"
    return message_classes({"Container": "1 pairs *Pair", "Pair": pair})["Container"]
