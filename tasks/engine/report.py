"""The build's log: one line says why a target ran, what it wrote and how long that took."""

import time
from collections.abc import Iterable

from ..console import brief, complain, paint, say
from ..project.project import Project
from .builder import Builder
from .outcome import Outcome
from .prune import orphans, remove_outputs


def build_and_report(builder: Builder, reasons: list[str]) -> Outcome:
    start = time.perf_counter()
    outcome = builder.build()
    if outcome.error:
        complain(str(outcome.error))
    else:
        report({builder.target.task: outcome}, reasons, start)
    return outcome


def prune_and_report(project: Project) -> None:
    for name in orphans(project):
        remove_outputs(project, name)
        say(f"{project.folder(name)}: its target left the config; removed its outputs")


def report(outcomes: dict[str, Outcome], reasons: Iterable[str], start: float) -> None:
    written = [name for outcome in outcomes.values() for name in outcome.written]
    removed = [name for outcome in outcomes.values() for name in outcome.removed]
    remarks = [remark for outcome in outcomes.values() for remark in outcome.remarks]
    lists = {"wrote": written, "removed": removed}
    effects = [f"{verb} {brief(names)}" for verb, names in lists.items() if names]
    parts = [brief(dict.fromkeys(reasons)), *(effects or ["no output changed"]), *remarks]
    took = f"({(time.perf_counter() - start) * 1000:.0f} ms)"
    say(f"{paint(brief(outcomes), 'good')}: {'; '.join(parts)} {paint(took, 'dim')}")
