"""`bakein init`: a config, a dodo.py and a key for what is here. It overwrites nothing."""

import json
import os
import re
from argparse import ArgumentParser, Namespace

from ...core.emit.render import render
from ...core.errors import about
from ...core.files import Files
from ...core.keys import create_key
from ..console import complain, say
from ..project.config import CONFIG, DEFAULT_OUTPUT
from ..project.discover import proposals
from ..project.proposal import Proposal
from .git_ignore import ignore, is_ignored
from .trials import Trials

IMPORT_LINE = "from bakein.tasks import *"
KEY_FILE = "kernels.key"
_IGNORED = [f"/{DEFAULT_OUTPUT}/", ".doit.db*", "__pycache__/", "app.key"]  # the manual's key
_USES_OF_THE_KEY = """\
  Teammates:    send them the file through your password manager.
  CI:           store its text as a secret variable named {variable}.
  Application:  pass it to the decrypt function; `bakein key show {file}` prints it as C."""
_TO_ENCRYPT = """
Models and shaders are baked as they are. To encrypt one, {make}add
key_file = "{file}" to its table, and read it with NAME_decrypt()."""


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(args: Namespace) -> int:
    advice: list[str] = []
    if os.path.lexists(CONFIG):
        say(f"kept {CONFIG}")
    else:
        advice = _start_project()

    if not os.path.lexists("dodo.py"):
        _create("dodo.py", f"{IMPORT_LINE}\n".encode())
    elif b"bakein.tasks" in Files().read("dodo.py"):
        say("kept dodo.py")
    else:
        say(f"kept dodo.py; add this line to it: {IMPORT_LINE}")
    for paragraph in advice:
        say(paragraph)
    say(f"\nNext, run `doit`, then compile the sources in {DEFAULT_OUTPUT}/*/ with your program.")
    return 0


def _start_project() -> list[str]:
    """Write the config and any key, and return advice on them."""
    variable = _key_variable()
    targets = Trials().settle(
        each.plus(key_file=KEY_FILE, key_env=variable) if each.kind == "kernels" else each
        for each in proposals(Files())
    )
    # Kernels that are left out will need the key as soon as they are mended.
    encrypts = any(target.kind == "kernels" for target in targets)
    if listed_in := ignore([*_IGNORED, KEY_FILE]):
        say(f"listed the outputs and {KEY_FILE} in {listed_in}")
    if encrypts and not os.path.lexists(KEY_FILE):
        create_key(KEY_FILE)
        say(f"wrote {KEY_FILE}")
    _write_config(targets)

    advice = [_about_the_key(listed_in, variable)] if encrypts else []
    if any(each.kind in ("params", "blobs", "shaders") and not each.problem for each in targets):
        make = "" if os.path.lexists(KEY_FILE) else f"run `bakein key new {KEY_FILE}`, "
        advice.append(_TO_ENCRYPT.format(make=make, file=KEY_FILE))
    return advice


def _key_variable() -> str:
    """Return a name that is this project's, so that another's variable cannot replace its key."""
    words = re.findall("[A-Z0-9]+", os.path.basename(os.getcwd()).upper())
    name = f"BAKEIN_KEY_{'_'.join(words)[:24].rstrip('_') or 'PROJECT'}"
    while name in os.environ:  # it belongs to a project in a folder of the same name
        name += "_2"
    return name


def _about_the_key(listed_in: str | None, variable: str) -> str:
    ignored, state = is_ignored(KEY_FILE), ""
    if ignored:
        state = ", and git ignores it"
    elif ignored is None and listed_in:
        state = f", and {listed_in} lists it"
    else:
        complain(f"git would not ignore {KEY_FILE}; keep it out of version control", "warning")
    uses = _USES_OF_THE_KEY.format(variable=variable, file=KEY_FILE)
    return f"\n{KEY_FILE} encrypts the kernels{state}.\n{uses}"


def _write_config(targets: list[Proposal]) -> None:
    _create(CONFIG, render("init/bakein.toml.j2", targets=targets, toml=_toml))
    for kind, name, table, _, problem, bad_files in targets:
        source = _toml(next(iter(table.values())))
        say(f"  {kind}:{name}  {f'left out: {problem}' if problem else source}")
        for error in bad_files:
            say(f"    excluded: {error}")
    if not targets:
        say("  found nothing to bake; the file has examples to fill in")


def _toml(value: object) -> str:
    """Return a value as TOML, whose strings and lists are JSON's, but with DEL escaped."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _create(path: str, data: bytes) -> None:
    with about(path), open(path, "xb") as file:
        file.write(data)
    say(f"wrote {path}")
