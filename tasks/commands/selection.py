"""The arguments with which `build`, `watch` and `check` choose what to work on."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from ..kinds.options import Shards, parse_value
from ..project.config import CONFIG, load_project
from ..project.project import Project, Target


def add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK", help="such as kernels:gpu or params; all by default")
    add("-c", "--config", default=CONFIG, metavar="FILE", help=f"default: {CONFIG}")
    add("-o", "--output", metavar="DIR", help="overrides the config's `output`")
    add("--shards", type=int, metavar="N", help="for targets that do not set `shards`")
    add("--asm", action="store_true", help='use the asm encoding where the config says "auto"')


def selected(args: Namespace) -> tuple[Project, list[Target]]:
    project = load_project(args.config, args.output)
    for task, target in project.targets.items():
        changes = {}
        if args.shards is not None and getattr(target.options, "shards", 1) is None:
            changes["shards"] = parse_value("--shards", Shards, args.shards)
        if args.asm and getattr(target.options, "encoding", None) == "auto":
            changes["encoding"] = "asm"
        project.targets[task] = target._replace(options=replace(target.options, **changes))
    return project, project.select(args.tasks)
