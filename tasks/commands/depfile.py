"""A Make rule that tells Make, Ninja and CMake when to call us. Its target is the file itself."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ...core.errors import UserError, about
from ...core.output import write_file
from ..engine.builder import Builder
from ..engine.disk import Disk
from ..engine.facts import Matches, file_of

# These are syntax to Make, which takes `?` in their place as a wildcard. Ninja then finds no such
# file, and so calls us on every build.
_UNSPELLABLE = re.compile(r"[\x00-\x1f\\;=%|\[]|:(?!/)|\)$")


def write_depfile(path: str, disk: Disk, builders: list[Builder]) -> None:
    wanted = {disk.project.config, os.path.dirname(os.path.dirname(__file__))}
    for builder in builders:
        wanted.update(_inputs(builder, disk))
    # After a link, `..` leads elsewhere than its spelling says.
    wanted |= {os.path.realpath(disk.abs_path(each)) for each in wanted if "/../" in each}
    places = {_nearest_existing(disk.abs_path(each)) for each in wanted}
    places |= {folder for place in places for folder in _holders_of_links(place)}
    words = sorted({_spell(_UNSPELLABLE.sub("?", place)) for place in places})
    rule = " \\\n  ".join([_spell(path.replace(os.sep, "/")) + ":", *words])
    # A rule for each input keeps Make going when one is deleted.
    write_file(path, [os.fsencode(rule + "\n" + "".join(f"{word}:\n" for word in words))])


def remove_depfile(path: str) -> None:
    with about(path), suppress(FileNotFoundError):
        if os.path.lexists(path) and not os.path.isfile(path):
            raise UserError("is not a file")
        os.unlink(path)


def _inputs(builder: Builder, disk: Disk) -> Iterator[str]:
    yield os.path.realpath(builder.folder.abs_path)  # its time moves when an output is deleted
    for question in builder.facts():
        if not isinstance(question, Matches):
            yield from filter(None, [file_of(question)])
            continue
        yield from disk.answer(question) or ()
        listed = disk.listed[question.pattern]
        # A build tree changes on every build, and would make Make call us on every build too.
        trees = tuple(f"{f}/" for f, names in listed.items() if f and "CMakeCache.txt" in names)
        yield from (folder for folder in listed if not f"{folder}/".startswith(trees))


def _nearest_existing(place: str) -> str:
    """For a file whose absence matters, the folder that would change if it appeared."""
    place = os.path.abspath(place).replace(os.sep, "/")
    while not os.path.exists(place):
        place = os.path.dirname(place)
    return place


@cache
def _holders_of_links(place: str) -> tuple[str, ...]:
    """Build tools follow a link, so only its folder shows that it now points at an older file."""
    folder = os.path.dirname(place)
    above = _holders_of_links(folder) if folder != place else ()
    return (*above, folder) if os.path.islink(place) else above


def _spell(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")
