"""Finds the kernel of each tuning result, and refuses a result that no longer fits it.

The kernels may be secret, so no message holds a word that came from their text.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..errors import UserError, about
from ..kernels.languages import Language
from ..kernels.lexer import logical_lines, minify, normalise, unwrap
from ..wording import printable
from .merge import Merged
from .table import Setting, Table, key_text, shown

MAX_ERRORS = 20
# The host program passes these when it launches a kernel, or sets the device's clocks by them.
LAUNCH_PARAMETERS = (
    *(f"{kind}_size_[xyz]" for kind in ("block", "grid", "local", "global")),
    "nvml_*",
    "tegra_gr_clock",
)

_FUNCTION = re.compile(
    rb"""\b(?:void|fn) \s+ (?:__\w+ \s* \( [^{;]{0,400}? \) \s*)? (\w+) \s* \(  # past an attribute
    | ^ [A-Z][A-Z0-9_]* \s* \( \s* (\w+)  # or a macro that defines it, as in KERNEL(scale)""",
    re.VERBOSE | re.MULTILINE,
)


class KernelFile(NamedTuple):
    name: str
    path: str
    language: Language
    text: bytes  # minified, with its includes
    as_saved: bytes


class Use(NamedTuple):
    """A result, with a file that holds its kernel."""

    kernel: KernelFile
    setting: Setting
    table: Table


class KernelIndex:
    """The kernels of one target, by the names that a tuning result may call them."""

    def __init__(self, target: str, kernels: Iterable[KernelFile], defines: Sequence[str]) -> None:
        self._target = target
        self._by_function: dict[str, list[KernelFile]] = {}
        self._by_file: dict[str, list[KernelFile]] = {}
        self._words: dict[str, set[bytes]] = {}
        values = " ".join(define.partition("=")[2] for define in defines).encode()
        for kernel in kernels:
            for name in {b"".join(found) for found in _FUNCTION.findall(kernel.text)}:
                self._by_function.setdefault(name.decode(), []).append(kernel)
            for name in {kernel.name, posixpath.splitext(posixpath.basename(kernel.name))[0]}:
                self._by_file.setdefault(name, []).append(kernel)
            self._words[kernel.path] = set(re.findall(rb"\w+", kernel.text + b" " + values))

    def uses(self, results: Sequence[Merged], launch_parameters: Sequence[str]) -> list[Use]:
        """Pair each result with its kernel. Raise one error for all results that fit none."""
        origins = [(key, table) for merged in results for key, table in merged.origins.items()]
        # MACE's and Paddle-Lite's keys name no kernel. Nor do typed lists in the same target.
        has_opaque_keys = any(not (table.names_kernels or table.is_typed) for _, table in origins)
        uses: list[Use] = []
        errors: dict[str, UserError] = {}
        for key, table in origins:
            setting = table.settings[key]
            if table.names_kernels or setting.parameters or not has_opaque_keys:
                try:
                    kernels = self._matching_kernels(key, setting, table, launch_parameters)
                    uses += (Use(kernel, setting, table) for kernel in kernels)
                except UserError as error:
                    errors[str(error)] = error
        if errors:
            first, *others = list(errors.values())[:MAX_ERRORS]
            lines = [first.cause, *map(str, others)]
            if len(errors) > MAX_ERRORS:
                lines.append(f"and {len(errors) - MAX_ERRORS:,} more")
            raise UserError("\n".join(lines), first.path)
        return uses

    def _matching_kernels(
        self, key: bytes, setting: Setting, table: Table, launch_parameters: Sequence[str]
    ) -> list[KernelFile]:
        """Return the files that hold the key's kernel and mention all of its parameters."""
        if not (kernels := self._named_by(key_text(key), table)):
            fix = "name the file after its kernel" if table.format == "t4" else "tune it again"
            fix = "correct the key" if table.is_typed else fix
            cause = f"{shown(key)} is for a kernel that [kernels.{self._target}] does not have"
            raise UserError(f"{cause}; {fix}, or remove the result", table.path)
        exempt = [*LAUNCH_PARAMETERS, *launch_parameters]
        if table.format == "clblast":  # it lists this in every result, though it is not tuned
            exempt.append("PRECISION")
        macros = [n for n, _ in setting.parameters if not any(fnmatchcase(n, e) for e in exempt)]

        def unused(kernel: KernelFile) -> list[str]:
            return [macro for macro in macros if macro.encode() not in self._words[kernel.path]]

        if missing := unused(nearest := min(kernels, key=lambda kernel: len(unused(kernel)))):
            raise UserError(
                f"{shown(key)} sets {', '.join(missing)}, which {printable(nearest.path)} does not "
                "mention; tune it again, or list it in `launch_parameters` if only the host "
                "uses it",
                table.path,
            )
        return [kernel for kernel in kernels if not unused(kernel)]

    def _named_by(self, key: str, table: Table) -> list[KernelFile]:
        """Return the files that may hold the key's kernel."""
        if not table.is_typed and table.format != "t4":  # `blas::dot<float>/1024` names `dot`
            return self._by_function.get(re.split("[</]", key)[0].rpartition("::")[2].strip(), [])
        # A person chose this key. It begins with a function's or a file's name: `blur_64x48`.
        for boundary in reversed(list(re.finditer(r"[\W_]|$", key))):
            name = key[: boundary.start()]
            if kernels := self._by_function.get(name) or self._by_file.get(name):
                return kernels
        return []


def changed_kernels(uses: Iterable[Use]) -> Iterator[str]:
    """Yield a remark for each results file whose record of a kernel differs from the kernel."""
    recorded: dict[tuple[str, str], dict[str, KernelFile]] = {}
    for kernel, _, table in uses:
        if table.tuned_source:
            recorded.setdefault((table.path, table.tuned_source), {})[kernel.path] = kernel
    for (path, source), kernels in recorded.items():
        with about(path):
            same = any(_is_same_code(source.encode(errors="replace"), k) for k in kernels.values())
        if not same:
            changed = printable(next(iter(kernels)))
            yield f"{changed} has changed since {printable(path)} was tuned; tune it again"


def _is_same_code(tuned: bytes, kernel: KernelFile) -> bool:
    """Return whether the tuned source equals the kernel, with or without its headers pasted in.

    Comments and spaces do not count.
    """

    def code(text: bytes) -> bytes:
        logical = logical_lines(unwrap(normalise(text)), kernel.language)
        return b"".join(minify(logical, kernel.language).split())

    return code(tuned) in (code(kernel.as_saved), code(kernel.text))
