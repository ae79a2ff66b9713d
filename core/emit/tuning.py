"""A tuning table as C: a header, and a source with the data and the functions that search it."""

from collections.abc import Sequence

from ..ctext import identifier
from ..tuning.lookup import Section
from .render import render
from .tuning_arrays import Arrays


def c_header(name: str, export: bool) -> bytes:
    """Return the header, which does not depend on the table's content."""
    return render("tuning/table.h.j2", prefix=identifier(name), export=export)


def c_source(name: str, sections: Sequence[Section]) -> bytes:
    """Return the source."""
    return render(
        "tuning/table.c.j2",
        name=name,
        prefix=identifier(name),
        arrays=Arrays(sections),
        any_from_mace=any(section.from_mace for section in sections),
    )
