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


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Use it as: bazel build --override_module=bakein="$(bakein bazel-dir)" ...'


def run(args: Namespace) -> int:
    packages = [Path(package.__path__[0]) for package in (core, tasks, templates)]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
    repository = cache / "bakein" / f"bazel-{digest(ascii([sys.executable, *packages]).encode())}"
    rules = Path(templates.__path__[0], "bazel")
    command = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m bakein.tasks "$@"\n'
    scripts = {
        "launcher.sh": (rules / "launcher.sh").read_bytes(),
        "bin/bakein": os.fsencode(command),
    }
    links = {f"code/{package.name}": package for package in packages}
    links |= {file.name: file for file in rules.glob("*.bzl")}
    # Under their real names, these would make a package of their folder and hide it from the glob.
    links |= {file.stem: file for file in rules.glob("*.in")}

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
