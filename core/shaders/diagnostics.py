"""Reads glslc's messages, and reports each once, with the variants that share it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import UserError
from .jobs import Job
from .source import file_label

Names = Mapping[str, list[str]]  # the names of the variants that share each job, by its key

_MESSAGES_SHOWN = 20
_NAMES_SHOWN = 3

_MESSAGE = re.compile(r"(?P<origin>.+?)(?::(?P<line>\d+))?: (?P<text>(?:error|warning): .*)")
_INPUT = re.compile(r"(?P<index>\d+)\.glsl(?:/(?P<label>\w+))?")
_NOISE = re.compile(r"\d+ (?:warning|error).* generated\.|.*: '' : compilation terminated|\s*")


class Diagnostic(NamedTuple):
    key: str  # of the job that it is about
    path: str
    line: int | None
    text: str  # starts with "error: " or "warning: "

    @property
    def is_error(self) -> bool:
        return self.text.startswith("error")


def read_diagnostics(report: bytes, jobs: Sequence[Job]) -> list[Diagnostic]:
    """Return the messages of one run of glslc, leaving out any that fits none of several jobs."""
    diagnostics = []
    for line in report.decode(errors="replace").splitlines():
        if _NOISE.fullmatch(line):
            continue
        message = _MESSAGE.fullmatch(line)
        origin, number, text = message.groups() if message else ("glslc", None, f"warning: {line}")
        if (marked := _INPUT.fullmatch(origin)) and jobs[0].pieces is not None:
            job = jobs[int(marked["index"])]
            path = {file_label(path): path for path in job.digests}.get(marked["label"])
        elif len(jobs) == 1:
            job, path = jobs[0], None if origin == "<stdin>" or not number else origin
        else:
            continue
        where = (path, int(number)) if path and number else (job.variant.path, None)
        diagnostics.append(Diagnostic(job.key, *where, text))
    return diagnostics


def as_error(errors: Sequence[Diagnostic], names: Names) -> UserError:
    """Return one error that reports them all."""
    first, *others = _merge(errors, names)
    return UserError("\n".join([first.cause, *map(str, others)]), first.path, first.line)


def as_remarks(warnings: Sequence[Diagnostic], names: Names) -> list[str]:
    """Return a line of the log for each distinct warning."""
    return [str(message) for message in _merge(warnings, names)]


def _merge(diagnostics: Sequence[Diagnostic], names: Names) -> list[UserError]:
    """Return each distinct message once, with the variants that share it."""
    shared: defaultdict[tuple[str, int | None, str], set[str]] = defaultdict(set)
    for key, path, line, text in sorted(diagnostics, key=lambda found: min(names[found.key])):
        shared[path, line, text.removeprefix("error: ")].update(names[key])
    messages = [
        UserError(f"{text} (in {_list_briefly(sorted(variants))})", path, line)
        for (path, line, text), variants in shared.items()
    ]
    if (hidden := len(messages) - _MESSAGES_SHOWN) > 0:
        messages[_MESSAGES_SHOWN:] = [UserError(f"and {hidden:,} more messages")]
    return messages


def _list_briefly(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
