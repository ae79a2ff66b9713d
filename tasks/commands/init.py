"""`bakein init`: a config, a dodo.py and a key for what is here. It overwrites nothing."""

import json
import os
from argparse import ArgumentParser, Namespace
from itertools import count

from ...core.emit.render import render
from ...core.errors import UserError, about
from ...core.files import Files
from ...core.keys import create_key
from ..console import say
from ..engine.inputs import Unrecorded
from ..kinds import load_kind
from ..kinds.options import parse_options
from ..project.config import CONFIG, DEFAULT_OUTPUT
from ..project.discover import KEY_FILE, KEY_VARIABLE, Proposal, proposals
from ..project.project import Project

IMPORT_LINE = "from bakein.tasks import *"
_ABOUT_THE_KEY = f"""
{KEY_FILE} encrypts the kernels, and git ignores it.
  Teammates:    send them the file through your password manager.
  CI:           store its text as a secret variable named {KEY_VARIABLE}.
  Application:  pass it to the decrypt function; `bakein key show {KEY_FILE}` prints it as C."""


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(args: Namespace) -> int:
    encrypts = False
    if os.path.lexists(CONFIG):
        say(f"kept {CONFIG}")
    else:
        found = list(proposals(Files()))
        encrypts = any(proposal.kind == "kernels" for proposal in found)
        _ignore_in_git([f"/{DEFAULT_OUTPUT}/", ".doit.db*", "__pycache__/"] + [KEY_FILE] * encrypts)
        if encrypts and not os.path.lexists(KEY_FILE):
            create_key(KEY_FILE)
            say(f"wrote {KEY_FILE}")
        _write_config(found)

    if not os.path.lexists("dodo.py"):
        _create("dodo.py", f"{IMPORT_LINE}\n".encode())
    elif b"bakein.tasks" in Files().read("dodo.py"):
        say("kept dodo.py")
    else:
        say(f"kept dodo.py; add this line to it: {IMPORT_LINE}")
    if encrypts:
        say(_ABOUT_THE_KEY)
    say(f"\nNext, run `doit`, then compile the sources in {DEFAULT_OUTPUT}/*/ with your program.")
    return 0


def _write_config(found: list[Proposal]) -> None:
    targets: list[tuple[Proposal, str | None]] = []
    taken: set[str] = set()
    for proposal in found:
        problem = _problem_with(proposal)
        if problem and proposal.instead and not _problem_with(proposal.instead):
            proposal, problem = proposal.instead, None
        names = (proposal.name + f"_{number}" * (number > 1) for number in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        targets.append((proposal._replace(name=name), problem))

    _create(CONFIG, render("init/bakein.toml.j2", targets=targets, toml=_toml))
    for proposal, problem in targets:
        source = _toml(next(iter(proposal.table.values())))
        say(f"  {proposal.kind}:{proposal.name}  {f'left out: {problem}' if problem else source}")
    if not targets:
        say("  found nothing to bake; the file has examples to fill in")


def _problem_with(proposal: Proposal) -> str | None:
    """Try the target, so that the first `doit` works."""
    kind = load_kind(proposal.kind)
    files = Unrecorded(Project(os.getcwd(), CONFIG, DEFAULT_OUTPUT, {}))
    try:
        list(kind.bake(proposal.name, parse_options(kind.Options, proposal.table), files))
    except UserError as error:
        return ascii(str(error))[1:-1].replace("\\'", "'")
    return None


def _toml(value: object) -> str:
    """TOML's strings and lists are JSON's, except that DEL must be escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _create(path: str, data: bytes) -> None:
    with about(path), open(path, "xb") as file:
        file.write(data)
    say(f"wrote {path}")


def _ignore_in_git(patterns: list[str]) -> None:
    with about(".gitignore"), open(".gitignore", "a+b") as file:
        file.seek(0)
        text = file.read()
        lines = [line for line in map(str.encode, patterns) if line not in text.splitlines()]
        if lines:
            ending = b"\r\n" if b"\r\n" in text else b"\n"
            unfinished = bool(text) and not text.endswith(b"\n")
            file.write(ending * unfinished + ending.join(lines) + ending)
            say("added to .gitignore")
