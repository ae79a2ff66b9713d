"""Reads bakein.toml into a Project."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ...core.ctext import identifier
from ...core.documents import parse_toml
from ...core.errors import UserError, suggestion
from ...core.files import Files, portable_path, relative
from ..kinds import KINDS, load_kind
from ..kinds.options import OptionError, parse_options, parse_value
from .names import check_name
from .project import REFERENCE, Project, Target

CONFIG = "bakein.toml"
DEFAULT_OUTPUT = "build/generated"
_INPUT_KEYS = ("source", "sources", "devices", "key_file", "variants")  # these order the tasks
_PATH_KEYS = {*_INPUT_KEYS, "include_dirs", "transform"}


def load_project(path: str = CONFIG, output: str | None = None) -> Project:
    """Read a config. `output`, relative to the working directory, overrides its own."""
    if not os.path.exists(path):
        raise UserError("no such file; `bakein init` writes one", path)
    reader = _Reader(path, Files().text(path))
    folder, config = os.path.split(path)
    root = os.path.realpath(folder)  # so that `..` means the same to us as to the system
    if output:
        output = os.path.realpath(portable_path(output))
    output = relative(os.path.join(root, output or portable_path(reader.output())), root)
    targets = reader.targets()
    key_files = (getattr(target.options, "key_file", None) for target in targets.values())
    return Project(
        root, config, output, targets, frozenset(map(posixpath.normpath, filter(None, key_files)))
    )


class _Reader:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._text = path, text
        self._document = parse_toml(text, path)

    def output(self) -> str:
        with self._within():
            return parse_value("output", str, self._document.get("output", DEFAULT_OUTPUT))

    def targets(self) -> dict[str, Target]:
        """Return the targets by task name, each after those that it reads."""
        tables, prefixes = dict(self._tables()), {}
        for task in tables:
            kind, name = task.split(":", 1)
            with self._within(kind):
                check_name(name)
                if (twin := prefixes.setdefault(identifier(name).lower(), task)) != task:
                    cause = f"would share a folder or C names with {twin}; rename one"
                    raise OptionError(name, cause)
        targets = self._linked({task: self._target(task, tables) for task in tables})
        try:
            order = TopologicalSorter({task: t.after for task, t in targets.items()}).static_order()
            return {task: targets[task] for task in order if task in targets}
        except CycleError as error:
            circle = " -> ".join(error.args[1])
            raise UserError(f"targets wait for each other: {circle}", self._path) from None

    def _target(self, task: str, tables: dict[str, dict[str, Any]]) -> Target:
        (kind, name), table = task.split(":", 1), tables[task]
        with self._within(kind, name):
            after = parse_value("after", tuple[str, ...], table.pop("after", []))
            table |= {key: _portable(table[key]) for key in table.keys() & _PATH_KEYS}
            options = parse_options(load_kind(kind).Options, table, also_known=["after"])
            paths = [(key, text) for key in _INPUT_KEYS for text in _strings(table.get(key))]
            reads = [_referent(key, text, tables) for key, text in paths]
        first = dict.fromkeys([*after, *filter(None, reads)])
        return Target(kind, name, options, tuple(first), tuple(text for _, text in paths))

    def _linked(self, targets: dict[str, Target]) -> dict[str, Target]:
        """Tie each target that names `kernels` to them: it reads what they read."""
        by_task = {task: target.options for task, target in targets.items()}
        for task, target in targets.items():
            link = getattr(load_kind(target.kind), "linked", None)
            if link and (kernels := target.options.kernels):
                with self._within(target.kind, target.name):
                    options = link(target.options, by_task)
                other = targets[f"kernels:{kernels}"]
                targets[task] = target._replace(
                    options=options,
                    after=tuple(dict.fromkeys(target.after + other.after)),
                    patterns=target.patterns + other.patterns,
                )
        return targets

    def _tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for kind, named in self._document.items():
            if kind == "output":
                continue
            with self._within():
                if kind not in KINDS:
                    raise OptionError(kind, f"unknown key; {suggestion(kind, ['output', *KINDS])}")
                if not (isinstance(named, dict) and all(type(t) is dict for t in named.values())):
                    raise OptionError(
                        kind, f"each target needs a heading of its own: [{kind}.NAME]"
                    )
            for name, table in named.items():
                yield f"{kind}:{name}", table

    @contextmanager
    def _within(self, *heading: str) -> Iterator[None]:
        """Give the errors of one table their file, line and heading."""
        try:
            yield
        except UserError as error:
            keys = [*heading, error.key] if isinstance(error, OptionError) else heading
            label = f"[{'.'.join(heading)}] " if heading else ""
            raise UserError(label + error.cause, self._path, self._line_of(*keys)) from None

    def _line_of(self, *keys: str) -> int | None:
        """tomllib keeps no positions, so find the first line at which each key in turn appears."""
        position = 0
        for key in keys:
            spelled = rf"""(?m)^(?:[^#=\n]*[\[.])?[ \t"']*{re.escape(key)}[ \t"']*[\].=]"""
            start = self._text.rfind("\n", 0, position) + 1
            if found := re.compile(spelled).search(self._text, start):
                position = found.end()
        return self._text.count("\n", 0, position) + 1 if position else None


def _portable(value: Any) -> Any:
    """Spell each path in the value with `/`, and with the home folder in place of `~`."""
    if isinstance(value, list):
        return [item if isinstance(item, dict) else _portable(item) for item in value]
    if isinstance(value, dict):
        return {name: _portable(item) for name, item in value.items()}
    return portable_path(value) if isinstance(value, str) else value


def _strings(value: object) -> Iterator[str]:
    """Yield the paths in the value. The tables in a list, which are variants, hold none."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from () if isinstance(item, dict) else _strings(item)
    elif isinstance(value, str):
        yield value


def _referent(key: str, path: str, tasks: dict[str, Any]) -> str | None:
    """Return the target that `@kind:name` reads."""
    if not path:
        raise OptionError(key, "must not be empty")
    if not (reference := REFERENCE.fullmatch(path)):
        return None
    if reference[1] not in tasks:
        raise OptionError(key, f"no target {reference[1]}; {suggestion(reference[1], tasks)}")
    return reference[1]
