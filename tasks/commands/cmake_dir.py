"""`bakein cmake-dir`."""

import os
from argparse import ArgumentParser, Namespace

from ... import templates
from ..console import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Use it as: cmake -B build -DBakein_DIR="$(bakein cmake-dir)"'


def run(args: Namespace) -> int:
    say(os.path.join(templates.__path__[0], "cmake").replace(os.sep, "/"))
    return 0
