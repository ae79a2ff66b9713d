"""A tuning table as the C++ that MACE's runtime links to: a map, or MACE's own file as bytes."""

import struct

from ..emit.byte_strings import string_rows
from ..emit.render import render
from ..emit.tuning_arrays import Arrays
from ..tuning.lookup import Section
from ..tuning.mace import container_class, crc
from ..tuning.table import Setting, Settings

# Compilers read numbers slowly. Past this size, strings are worth a copy at run time.
_MAX_BYTES_AS_NUMBERS = 64 << 10
_NUMBERS_PER_LINE = 24


def mace_source(settings: Settings, layout: str, variable: str = "kTuningParamsData") -> bytes:
    """Return the C++ source. `variable` names the map of the layout `mace-map`."""
    if layout == "mace-map":
        return render("mace/tuning_map.cc.j2", variable=variable, arrays=_map_arrays(settings))
    data = _file(settings, layout)
    if len(data) > _MAX_BYTES_AS_NUMBERS:
        return render("mace/tuning_file.cc.j2", size=len(data), rows=string_rows(data), lines=None)
    starts = range(0, len(data), _NUMBERS_PER_LINE)
    lines = [",".join(map(str, data[start : start + _NUMBERS_PER_LINE])) for start in starts]
    return render("mace/tuning_file.cc.j2", size=len(data), rows=None, lines=lines)


def mace_traces(settings: Settings, layout: str) -> list[bytes]:
    """Return byte strings that every binary built from `mace_source` contains."""
    if layout == "mace-map":
        return _map_arrays(settings).traces()
    data = _file(settings, layout)
    width = string_rows(data).width if len(data) > _MAX_BYTES_AS_NUMBERS else _MAX_BYTES_AS_NUMBERS
    return [data[start : start + width] for start in range(0, len(data), width)]


def write_records(settings: Settings) -> bytes:
    """Return the table as MACE v1.0 and earlier store it."""
    data = bytearray(struct.pack("<q", len(settings)))
    for key in sorted(settings):
        values = settings[key].values
        data += len(key).to_bytes(4, "little") + key
        data += struct.pack(f"<i{len(values)}I", 4 * len(values), *values)
    return bytes(data)


def write_protobuf(settings: Settings) -> bytes:
    """Return the table as MACE v1.1 and later store it."""
    container = container_class()()
    add = container.pairs.add
    for key in sorted(settings):
        add(key=key, values=settings[key].values)
    body = container.SerializeToString()
    return body + crc(body)


def _map_arrays(settings: Settings) -> Arrays:
    unnamed = {key: Setting(each.values) for key, each in settings.items() if each.parameters}
    return Arrays([Section(b"", False, settings | unnamed)])


def _file(settings: Settings, layout: str) -> bytes:
    write = write_records if layout == "mace-1.0" else write_protobuf
    return write(settings) if settings else b""
