"""The arguments with which `build`, `watch` and `check` choose what to work on."""

from argparse import ArgumentParser, Namespace

from ..console import complain
from ..kinds.options import Shards, parse_value
from ..project.config import CONFIG, load_project
from ..project.project import Project, Target


def add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK", help="such as kernels:gpu or params; all by default")
    add("-c", "--config", default=CONFIG, metavar="FILE", help=f"default: {CONFIG}")
    add("-o", "--output", metavar="DIR", help="overrides the config's `output`")
    add("--shards", type=int, metavar="N", help="for targets that do not set `shards`")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--asm", action="store_true", help='use the asm encoding where the config says "auto"')
    add("--coff", choices=["x86", "x64", "arm64"], help="likewise use coff, for this machine")


def selected(args: Namespace) -> tuple[Project, list[Target]]:
    """Return the project with the flags applied, and the targets that the arguments name."""
    project = load_project(args.config, args.output)
    for task, target in project.targets.items():
        options = target.options.replace(**_overrides(target, args))
        project.targets[task] = target._replace(options=options)
    return project, project.select(args.tasks)


def warn_of_doit_tasks(project: Project, targets: list[Target]) -> None:
    """Name each task of dodo.py that a target waits for, since only doit can run it."""
    for target in targets:
        for task in target.after:
            if task not in project.targets:
                complain(
                    f"{target.task} comes after {task!r}, a task that only doit runs; "
                    "its files are taken as they are",
                    "warning",
                )


def _overrides(target: Target, args: Namespace) -> dict[str, object]:
    """Return the options that the flags set, which are only those that the config leaves open."""
    overrides: dict[str, object] = {}
    if args.shards is not None and getattr(target.options, "shards", 1) is None:
        overrides["shards"] = parse_value("--shards", Shards, args.shards)
    # Kernels stay C files unless the config says otherwise: they are small enough to compile fast.
    if target.kind != "kernels" and getattr(target.options, "encoding", None) == "auto":
        if args.asm:
            overrides["encoding"] = "asm"
        elif args.coff:
            overrides |= {"encoding": "coff", "machine": args.coff}
    return overrides
