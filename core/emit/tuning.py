"""A tuning table in each layout: our own C, and the C++ that MACE's runtime links to."""

from collections.abc import Sequence

from ..ctext import identifier
from ..tuning import mace
from ..tuning.lookup import Section
from ..tuning.table import Settings
from .byte_strings import string_rows
from .render import render
from .tuning_arrays import Arrays

_CONTAINERS = {"mace-1.0": mace.write_records, "mace-1.1": mace.write_protobuf}
# Compilers read numbers slowly. Past this size, strings are worth a copy at run time.
_MAX_NUMBERS = 64 << 10
_NUMBERS_A_LINE = 24


def c_header(name: str) -> bytes:
    return render("tuning/table.h.j2", prefix=identifier(name))


def c_source(name: str, sections: Sequence[Section]) -> bytes:
    return render(
        "tuning/table.c.j2",
        name=name,
        prefix=identifier(name),
        arrays=Arrays(sections),
        any_from_mace=any(section.from_mace for section in sections),
    )


def mace_source(settings: Settings, layout: str, variable: str = "kTuningParamsData") -> bytes:
    """`variable` names the map of the layout `mace-map`."""
    if layout == "mace-map":
        arrays = Arrays([Section(b"", False, settings)])
        return render("mace/tuning_map.cc.j2", variable=variable, arrays=arrays)
    data = _CONTAINERS[layout](settings) if settings else b""
    if len(data) > _MAX_NUMBERS:
        return render("mace/tuning_file.cc.j2", size=len(data), rows=string_rows(data), lines=None)
    starts = range(0, len(data), _NUMBERS_A_LINE)
    lines = [",".join(map(str, data[start : start + _NUMBERS_A_LINE])) for start in starts]
    return render("mace/tuning_file.cc.j2", size=len(data), rows=None, lines=lines)
