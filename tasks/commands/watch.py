"""`bakein watch`."""

import os
from argparse import ArgumentParser, Namespace

from ..project.project import Project, Target
from ..watch import POLL_HELP, RUN_HELP
from ..watch.loop import watch
from ..watch.rounds import OtherTasks
from .selection import add_selection, selected, warn_of_doit_tasks


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--run", metavar="COMMAND", help=RUN_HELP)
    parser.add_argument("--poll", action="store_true", help=POLL_HELP)


def run(args: Namespace) -> int:
    if not os.path.exists(args.config):
        selected(args)  # for its error: a wrong path is not worth waiting on
    recipes = [os.path.abspath(args.config)]

    def load() -> tuple[Project, list[Target], OtherTasks]:
        project, targets = selected(args)
        warn_of_doit_tasks(project, targets)
        return project, targets, OtherTasks()

    return watch(load, recipes, args.run, args.poll)
