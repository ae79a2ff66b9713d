"""A trace is what one run of a transform relied on, in the order in which it came to."""

from typing import Any, Literal

from ...digests import digest
from ...errors import UserError
from ...files import Files

Topic = Literal["code", "data", "is_file", "is_dir", "glob", "library", "variable"]
Trace = list[list[Any]]  # of [topic, subject, answer], as JSON holds them


def look_up(files: Files, topic: Topic, subject: str) -> Any:
    """Return the present answer, or None if there is none. A build records it as a fact."""
    try:
        if topic == "code":
            return digest(files.code(subject))
        return files.digest(subject) if topic == "data" else getattr(files, topic)(subject)
    except UserError:
        return None


def holds(files: Files, trace: Trace) -> bool:
    """Check the answers in order, so that none is recorded that a new run would not need."""
    return all(look_up(files, topic, subject) == answer for topic, subject, answer in trace)


def confirm(files: Files, trace: Trace) -> tuple[Trace, str | None]:
    """Return a new trace as `files` answers it, and a subject that changed during the run."""
    confirmed, changed = [], None
    for topic, subject, seen in trace:
        confirmed.append([topic, subject, answer := look_up(files, topic, subject)])
        # The worker only names these two, and a build does not list its own output folder.
        unanswered = topic in ("library", "variable") or (topic == "glob" and answer is None)
        if answer != seen and not unanswered:
            changed = subject
    return confirmed, changed
