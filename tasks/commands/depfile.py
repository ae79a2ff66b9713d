"""The file that `bakein build --depfile` writes: a Make rule whose target is the file itself.

File times miss a moved-in file or a changed variable, so the rule is always out of date: it depends
on names that are never files. Those names are digests of the outputs, which tells the next run
what the build tool has already seen.
"""

import os
import re
from contextlib import suppress

from ...core.digests import digest
from ...core.errors import UserError, about
from ...core.files import relative
from ...core.output import write_file
from ..engine.builder import Builder
from ..engine.facts import file_of
from ..project.project import Project

_ALWAYS = "bakein-always"
_SET_ASIDE = ".failed"
_OUTPUT_MARK = re.compile(r"(?m)^(bakein-[0-9a-f]+):$")
_PLAIN_PATH = re.compile(r"[\w./+-]+")  # anything else is syntax to Make or to Ninja


def write_depfile(path: str, project: Project, builders: list[Builder], rebuilt: bool) -> None:
    """Write the rule, and give the current time to each output that the build tool has not seen."""
    outputs = {
        f"bakein-{digest(f'{name} {content}'.encode())}": builder.folder.file(name)
        for builder in builders
        for name, content in builder.outputs().items()
    }
    had_failed = _take_back(path)
    seen = set(_OUTPUT_MARK.findall(_earlier_rule(path)))
    if seen == outputs.keys() and not rebuilt and not had_failed:
        return
    # A folder restored from a cache has old times, which would hide its bytes from the compiler.
    unseen = [outputs[mark] for mark in outputs.keys() - seen] if seen else []
    words = [_ALWAYS, *outputs, *_inputs(project, builders)]
    rule = " \\\n  ".join([f"{_escape(path)}:", *words])
    # Without a rule of its own, a name that is not a file would stop Make.
    write_file(path, [os.fsencode(rule + "\n" + "".join(f"{word}:\n" for word in words))])
    for file in [*unseen, path]:  # Make reads its wildcards again only if the depfile is newer
        with about(file):
            os.utime(file)


def set_depfile_aside(path: str) -> None:
    """Take away the stamp of a good build, but keep its note of what the build tool has seen."""
    with suppress(UserError, OSError):  # the build has failed, and that is the error to show
        _earlier_rule(path)
        _earlier_rule(path, _SET_ASIDE)
        os.replace(path, path + _SET_ASIDE)


def _take_back(path: str) -> bool:
    """Put a depfile that was set aside back in its place, and return whether there was one."""
    with suppress(UserError, OSError):
        if not os.path.lexists(path) and _earlier_rule(path, _SET_ASIDE):
            os.replace(path + _SET_ASIDE, path)
            return True
    return False


def _earlier_rule(path: str, suffix: str = "") -> str:
    """Return the text of an earlier depfile, if any. Refuse any other file that is in its place."""
    if not os.path.lexists(file_path := path + suffix):
        return ""
    if not os.path.isfile(file_path):
        raise UserError("is not a file", file_path)
    with about(file_path), open(file_path, "rb") as file:
        text = os.fsdecode(file.read())
    # Ours starts with its own name, whereas a compiler's starts with an object's.
    if text and not text.partition("\n")[0].endswith(f"{_escape(os.path.basename(path))}: \\"):
        raise UserError("bakein did not write this file; give --depfile another name", file_path)
    return text


def _inputs(project: Project, builders: list[Builder]) -> list[str]:
    """Return the inputs as a Makefile would name them, so that their own rules run first."""
    root = relative(project.root, os.getcwd())
    files = {
        file
        for builder in builders
        for question, answer in builder.facts().items()
        if answer and (file := file_of(question)) and not project.is_generated(file)
    }
    paths = (os.path.normpath(os.path.join(root, file)).replace(os.sep, "/") for file in files)
    return sorted(path for path in paths if _PLAIN_PATH.fullmatch(path) and os.path.isfile(path))


def _escape(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path.replace(os.sep, "/")).replace("$", "$$")
