"""`bakein check`: for CI, where generated files are committed or cached."""

from argparse import ArgumentParser, Namespace

from ...core.errors import UserError
from ..console import brief, complain, say
from ..engine.builder import Builder
from ..engine.disk import Disk
from ..engine.prune import orphans
from .selection import add_selection, selected, warn_of_doit_tasks


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)


def run(args: Namespace) -> int:
    project, targets = selected(args)
    warn_of_doit_tasks(project, targets)
    disk = Disk(project)
    left = [] if args.tasks else orphans(project)
    problems = [f"{project.folder(name)}: its target has left the config" for name in left]
    for target in targets:
        if problem := _judge(Builder(target, disk)):
            problems.append(f"{target.task}: {problem}")
    for problem in problems:
        complain(problem)
    if not problems:
        say("up to date")
    return 1 if problems else 0


def _judge(builder: Builder) -> str | None:
    """Say what is wrong with a target. If its record does not hold, the outputs' bytes decide."""
    if not (reasons := builder.why_stale(refresh=False)):
        return None
    try:
        differences = builder.differences()
    except UserError as error:
        return f"cannot judge it: {error}"
    return (
        f"out of date: {brief(dict.fromkeys(reasons + differences), 10)}" if differences else None
    )
