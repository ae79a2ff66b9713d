"""`bakein build`: the same targets with no dodo.py, and no time spent importing doit."""

from argparse import ArgumentParser, Namespace

from ..console import say
from ..engine.builder import ATTEMPTS, Builder
from ..engine.disk import Disk
from ..engine.report import build_aloud, prune_aloud
from .selection import add_selection, selected


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument(
        "--depfile", metavar="FILE", help="write a Make rule by which FILE depends on every input"
    )
    parser.add_argument(
        "--list", action="store_true", help="only print the outputs that are known in advance"
    )


def run(args: Namespace) -> int:
    project, targets = selected(args)
    if args.list:
        say("\n".join(f"{t.name}/{name}" for t in targets for name in t.known_files()))
        return 0
    prune_aloud(project)
    disk = Disk(project)
    builders = [Builder(target, disk) for target in targets]
    if not args.depfile:
        return 0 if _build(builders) else 1

    from .depfile import remove_depfile, write_depfile

    # Make trusts all that is older than the depfile, so look once more after writing it.
    for _ in range(ATTEMPTS):
        remove_depfile(args.depfile)
        if not _build(builders):
            return 1
        write_depfile(args.depfile, disk, builders)
        disk.invalidate()
        if not any(builder.why_stale() for builder in builders):
            return 0
    remove_depfile(args.depfile)  # so that Make calls us again
    return 0


def _build(builders: list[Builder]) -> bool:
    for builder in builders:
        if (reasons := builder.why_stale()) and build_aloud(builder, reasons).error:
            return False
    return True
