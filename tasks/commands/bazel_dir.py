"""`bakein bazel-dir`: a Bazel repository for this install of bakein.

Bazel must see our code to notice an upgrade, and a repository's files must lie below it. A wheel
cannot hold links, so the repository is made in the user's cache folder.
"""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from ... import core, tasks, templates
from ...core.digests import digest
from ...core.errors import about
from ...core.output import write_file
from ..console import say

# Under their real names, the first three would hide their folder from the glob over our code.
_TEMPLATES = {
    "BUILD": "BUILD.in",
    "MODULE.bazel": "MODULE.bazel.in",
    "WORKSPACE": "WORKSPACE.in",
    "defs.bzl": "defs.bzl",
    "launcher.bzl": "launcher.bzl",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Use it as: bazel build --override_module=bakein="$(bakein bazel-dir)" ...'


def run(args: Namespace) -> int:
    packages = [Path(package.__path__[0]) for package in (core, tasks, templates)]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
    repository = cache / "bakein" / f"bazel-{digest(ascii([sys.executable, *packages]).encode())}"
    rules = Path(templates.__path__[0], "bazel")
    links = {f"code/{package.name}": package for package in packages}
    links |= {name: rules / template for name, template in _TEMPLATES.items()}
    command = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m bakein.tasks "$@"\n'
    scripts = {
        "launcher.sh": (rules / "launcher.sh").read_bytes(),  # a copy, to find bin/ beside it
        "bin/bakein": os.fsencode(command),
    }

    with about(str(repository)):
        (repository / "code").mkdir(parents=True, exist_ok=True)
        for name, original in links.items():
            with suppress(FileExistsError):
                (repository / name).symlink_to(original, original.is_dir())
        for name, script in scripts.items():
            write_file(str(repository / name), [script])
            (repository / name).chmod(0o755)
    say(repository.as_posix())
    return 0
