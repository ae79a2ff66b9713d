"""MACE's two containers: length-prefixed records up to v1.0, then protobuf with a CRC-32."""

import struct
import zlib
from functools import cache
from typing import Any

from ..errors import UserError
from .table import MAX_TEXT_BYTES, Setting, Settings, damage, is_key, shown

_COUNT, _LENGTH = struct.Struct("<q"), struct.Struct("<i")
_CRC_BYTES = 4
_PROGRAM_STORE_KEY = b"mace_opencl_precompiled_platform_info_key"
_PROGRAM_STORE = "holds MACE's compiled programs, not tuning results; bake it as a blob"
_BAD_KEY = f"a key holds a NUL, or more than {MAX_TEXT_BYTES} bytes"


def read_records(data: bytes) -> Settings:
    if _PROGRAM_STORE_KEY in data:
        raise UserError(_PROGRAM_STORE)
    if len(data) < _COUNT.size:
        raise damage(len(data), "the file ends inside the count of records")

    def field(start: int, what: str) -> tuple[bytes, int]:
        if start + 4 > len(data):
            raise damage(start, f"the file ends before all of its {count} records")
        end = start + 4 + (length := _LENGTH.unpack_from(data, start)[0])
        if length < 0 or end > len(data):
            raise damage(start, f"{what} claims {length} bytes; {len(data) - start - 4} remain")
        return data[start + 4 : end], end

    settings: Settings = {}
    (count,), end = _COUNT.unpack_from(data), _COUNT.size
    for _ in range(count):
        key, middle = field(start := end, "a key")
        values, end = field(middle, "a list of values")
        if not is_key(key):
            raise damage(start, _BAD_KEY)
        if len(values) % 4:
            raise damage(middle, f"{len(values)} bytes are not a list of 32-bit values")
        setting = Setting(struct.unpack(f"<{len(values) // 4}I", values))
        # MACE's runtime would keep the first and its script the last, so neither is safe.
        if settings.setdefault(key, setting) != setting:
            raise damage(start, f"key {shown(key)!r} comes again, with other values")
    if end < len(data):
        raise damage(end, f"{len(data) - end} bytes follow the last of its {count} records")
    return settings


def write_records(settings: Settings) -> bytes:
    data = bytearray(_COUNT.pack(len(settings)))
    for key in sorted(settings):
        values = settings[key].values
        data += _LENGTH.pack(len(key)) + key
        data += struct.pack(f"<i{len(values)}I", 4 * len(values), *values)
    return bytes(data)


def has_crc(data: bytes) -> bool:
    return data[-_CRC_BYTES:] == _crc(data[:-_CRC_BYTES])


def read_protobuf(data: bytes) -> Settings:
    from ..binary.protobuf import parse

    body = data[:-_CRC_BYTES]
    if not has_crc(data):
        raise damage(len(body), "the CRC-32 there does not match the bytes before it")
    settings: Settings = {}
    for pair in parse(_container(), body, "a MACE tuning file").pairs:
        if pair.HasField("program"):
            raise UserError(_PROGRAM_STORE)
        if not is_key(key := pair.key):
            raise damage(body.find(key), _BAD_KEY)
        settings.setdefault(key, Setting(tuple(pair.values[:])))  # the first wins, as in MACE
    return settings


def write_protobuf(settings: Settings) -> bytes:
    container = _container()()
    add = container.pairs.add
    for key in sorted(settings):
        add(key=key, values=settings[key].values)
    body = container.SerializeToString()
    return body + _crc(body)


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_BYTES, "little")


@cache
def _container() -> Any:
    from ..binary.protobuf import message_classes

    pair = "1 key !bytes; 2 program bytes; 3 values *uint32"
    return message_classes({"Container": "1 pairs *Pair", "Pair": pair})["Container"]
