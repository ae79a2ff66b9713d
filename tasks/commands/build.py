"""`bakein build`: the same targets as doit builds, with no dodo.py and a quicker start."""

from argparse import ArgumentParser, Namespace

from ...core.errors import about
from ..console import say
from ..engine.builder import Builder
from ..engine.disk import Disk
from ..engine.report import build_and_report, prune_and_report
from ..project.project import Project, Target
from .bazel_folders import fill_folders, substitute_encodings
from .depfile import set_depfile_aside, write_depfile
from .flat_folder import flat_names, link_into
from .listing import check_listing, listing, save_listing
from .selection import add_selection, selected, warn_of_doit_tasks


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    add = parser.add_argument_group("for other build systems").add_argument
    add("--depfile", metavar="FILE", help="write a rule by which Make or Ninja always asks bakein")
    add("--list", action="store_true", help="only print the outputs that are known in advance")
    add("--listed", metavar="FILE", help="--list saves its list here; a build fails if it differs")
    add("--flat", metavar="DIR", help="also link the generated code into this one folder")
    add("--bazel", metavar="DIR", help="fill the folders that bakein_library declares")


def run(args: Namespace) -> int:
    succeeded = False
    try:
        succeeded = (_list if args.list else _build_for_bazel if args.bazel else _build)(args)
    finally:
        if args.depfile and not succeeded:
            set_depfile_aside(args.depfile)
    return 0 if succeeded else 1


def _list(args: Namespace) -> bool:
    _, targets = selected(args)
    if args.listed:
        save_listing(args.listed, targets)
    say("\n".join(flat_names(targets)) if args.flat else listing(targets))
    return True


def _build(args: Namespace) -> bool:
    project, targets = selected(args)
    if args.listed:
        check_listing(args.listed, targets, args.config)
    builders = _builders(project, targets)
    if (rebuilt := _update(builders)) is None:
        return False
    if args.flat:
        link_into(args.flat, project, builders)
    if args.depfile:
        write_depfile(args.depfile, project, builders, rebuilt > 0)
    return True


def _build_for_bazel(args: Namespace) -> bool:
    from tempfile import TemporaryDirectory

    with about(args.bazel), TemporaryDirectory(dir=args.bazel) as args.output:
        project, _ = selected(args)
        substitute_encodings(project)
        builders = _builders(project, project.select(args.tasks))
        if succeeded := _update(builders) is not None:
            fill_folders(args.bazel, builders)
        return succeeded


def _builders(project: Project, targets: list[Target]) -> list[Builder]:
    warn_of_doit_tasks(project, targets)
    prune_and_report(project)
    disk = Disk(project)
    return [Builder(target, disk) for target in targets]


def _update(builders: list[Builder]) -> int | None:
    """Build the targets that are out of date. Return how many were, or None if one fails."""
    count = 0
    for builder in builders:
        if reasons := builder.why_stale():
            if build_and_report(builder, reasons).error:
                return None
            count += 1
    return count
