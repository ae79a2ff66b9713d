"""Tries the targets that `bakein init` proposes, so that the first build works."""

import glob
import os
import shlex
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any

from ...core.errors import UserError
from ...core.keys import KEY_BYTES
from ...core.sizes import human_size
from ..engine.inputs import Unrecorded
from ..kinds import load_kind
from ..kinds.options import parse_options
from ..project.config import CONFIG, DEFAULT_OUTPUT
from ..project.project import Project
from ..project.proposal import Proposal

MAX_MODELS = 20
_MODEL_KINDS = ("params", "blobs", "models")
_MAX_BAD_FILES = 5  # more than a few suggest that the whole target needs a flag
_ASM_FROM_BYTES = 4 << 20
_MAX_LINKED_BYTES = 2 << 30
_MAX_PROBLEM_LENGTH = 300
_COMPILER_TIMEOUT = 60  # seconds


class _TrialFiles(Unrecorded):
    def key(self, path: str | None, variable: str | None) -> bytes:
        """Any key serves, as the real one is made only if a target needs it."""
        return bytes(KEY_BYTES)


class Trials:
    def __init__(self) -> None:
        self._project = Project(os.getcwd(), CONFIG, DEFAULT_OUTPUT, {})
        self._passed: dict[str, Any] = {}  # options, by task

    def settle(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Return each proposal in the first of its forms that works, or else with its problem."""
        return list(map(self._settled, proposals))

    def _settled(self, proposal: Proposal) -> Proposal:
        forms = [each._replace(name=proposal.name) for each in (proposal, *proposal.instead)]
        failures: list[tuple[Proposal, UserError]] = []
        for form in forms:
            try:
                return self._tried(form)
            except UserError as error:
                failures.append((form, error))
        form, error = failures[0 if proposal.kind == "models" else -1]
        if not (mended := self._without_bad_files(form, error)):
            return form._replace(problem=_one_line(str(error)))
        for form in forms[:-1]:  # the bad files may be all that was wrong with an earlier form
            with suppress(UserError):
                form = form.plus(exclude=mended.table["exclude"])
                return self._tried(form._replace(bad_files=mended.bad_files))
        return mended

    def _without_bad_files(self, proposal: Proposal, error: UserError) -> Proposal | None:
        """Return kernels or shaders with the few that fail excluded, if the others then build."""
        for _ in range(_MAX_BAD_FILES if proposal.kind in ("kernels", "shaders") else 0):
            excluded = proposal.table.get("exclude", [])
            if not error.path or (bad := glob.escape(error.path)) in excluded:
                break
            proposal = proposal.plus(exclude=[*excluded, bad])
            proposal = proposal._replace(bad_files=(*proposal.bad_files, _one_line(str(error))))
            try:
                return self._tried(proposal)
            except UserError as next_error:
                error = next_error
        return None

    def _tried(self, proposal: Proposal) -> Proposal:
        kind: Any = load_kind(proposal.kind)
        files, options = _TrialFiles(self._project), parse_options(kind.Options, proposal.table)
        if hasattr(kind, "linked"):
            options = kind.linked(options, self._passed)
        is_model = proposal.kind in _MODEL_KINDS
        if is_model and sum(task.startswith(_MODEL_KINDS) for task in self._passed) >= MAX_MODELS:
            raise UserError(f"only the first {MAX_MODELS} models are turned on")
        if proposal.kind in ("params", "blobs"):  # their sizes show enough, and need no data
            size = sum(kind.sizes(options, files).values())
            if size >= _MAX_LINKED_BYTES:
                raise UserError(f"{human_size(size)} is more than most linkers allow a program")
            if size >= _ASM_FROM_BYTES and self._compiler_has_incbin:
                proposal = proposal.plus(encoding="asm")
        else:
            list(kind.bake(proposal.name, options, files))
        self._passed[f"{proposal.kind}:{proposal.name}"] = options
        return proposal

    @cached_property
    def _compiler_has_incbin(self) -> bool:
        """Whether $CC, or else cc, builds a `.S` file whose payload it finds through -I."""
        with TemporaryDirectory() as folder:
            source, payload, result = (os.path.join(folder, n) for n in ("a.S", "a.bin", "a.o"))
            for path, text in (source, '.data\n.incbin "a.bin"\n'), (payload, "data"):
                with open(path, "w") as file:
                    file.write(text)
            try:
                compiler = shlex.split(os.environ.get("CC") or "cc", posix=os.name != "nt")
                command = [*compiler, f"-I{folder}", "-c", source, "-o", result]
                subprocess.run(command, input=b"", capture_output=True, timeout=_COMPILER_TIMEOUT)
            except (OSError, ValueError, subprocess.TimeoutExpired):
                return False
            return os.path.exists(result)


def _one_line(message: str) -> str:
    line = ascii(message.partition("\n")[0])[1:-1].replace("\\'", "'")
    return line if len(line) <= _MAX_PROBLEM_LENGTH else f"{line[:_MAX_PROBLEM_LENGTH]}..."
