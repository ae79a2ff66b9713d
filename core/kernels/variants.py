"""Variants: the sets of defines and flags with which each source file is compiled."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from ..documents import read_json, read_toml
from ..errors import UserError, about, suggestion
from ..files import Files
from ..globs import fits
from ..named_files import named_files

MAX_VARIANTS = 100_000
MAX_DEFINES = 10_000_000  # of all variants together

_KEYS = ("source", "name", "defines", "flags")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NOT_IN_A_LINE = re.compile("[\0\r\n\ud800-\udfff]")


class Variant(NamedTuple):
    """One compilation of one file."""

    name: str
    path: str
    defines: tuple[tuple[str, str], ...] = ()  # each macro with its value
    flags: tuple[str, ...] = ()

    @property
    def define_flags(self) -> list[str]:
        """Return the defines as a compiler's arguments."""
        return [f"-D{macro}={value}" for macro, value in self.defines]


class Rule(NamedTuple):
    """One entry of a list of variants. It stands for each file and each choice of values."""

    source: str
    name: str | None
    defines: dict[str, list[str]]
    flags: tuple[str, ...]


def parse_rules(entries: Any) -> list[Rule]:
    """Check a list of variants as TOML or JSON gave it, and return its entries."""
    if not isinstance(entries, list):
        raise UserError('must be a list of variants, such as [{ source = "*", defines = {...} }]')
    rules = []
    for number, entry in enumerate(entries, 1):
        try:
            rules.append(_parse_rule(entry))
        except UserError as error:
            raise UserError(f"variant {number}: {error.cause}") from None
    return rules


def list_variants(files: Files, sources: Sequence[str], variants: Any) -> list[Variant]:
    """Return every variant of the files that the globs in `sources` match.

    `variants` is the config's value: None, the list itself, or the path of a file that holds it.
    A file that no entry matches is its own only variant. Names may repeat: see `check_names`.
    """
    short_names = {
        path: name
        for pattern in reversed(sources)  # so that the first glob to match a file names it
        for name, path in named_files(files, [pattern]).items()
    }
    with about(variants if isinstance(variants, str) else "variants"):
        listed = list(_expand(_read_rules(files, variants), short_names))
    matched = {variant.path for variant in listed}
    return listed + [Variant(name, p) for p, name in short_names.items() if p not in matched]


def check_names(variants: Iterable[Variant]) -> None:
    """Raise UserError if two variants have one name."""
    seen: dict[str, Variant] = {}
    for variant in variants:
        if (first := seen.get(variant.name)) is not None:
            one, other = (" ".join([v.path, *v.define_flags, *v.flags]) for v in (first, variant))
            raise UserError(
                f"two variants are named {variant.name!r}: `{one}` and `{other}`; give each its "
                "own `name`, in which {stem} stands for the file and {T} for the define T"
            )
        seen[variant.name] = variant


def _read_rules(files: Files, variants: Any) -> list[Rule]:
    if not isinstance(variants, str):
        return parse_rules(variants or [])
    if variants.lower().endswith(".json"):
        return parse_rules(read_json(files, variants))
    if not variants.lower().endswith(".toml"):
        raise UserError("a file of variants must end in .json or .toml")
    document = read_toml(files, variants)
    if unknown := sorted(document.keys() - {"variants"}):
        raise UserError(f"unknown key {unknown[0]!r}; the file holds only [[variants]] tables")
    return parse_rules(document.get("variants", []))


def _parse_rule(entry: Any) -> Rule:
    if not isinstance(entry, dict):
        raise UserError("must be a table with a `source`")
    for key in entry:
        if key not in _KEYS:
            raise UserError(f"unknown key {key!r}; {suggestion(key, _KEYS)}")
    if "source" not in entry:
        raise UserError("`source` is required")
    if not isinstance(table := entry.get("defines", {}), dict):
        raise UserError('`defines` must be a table, such as { T = "float" }')
    defines = {macro: _define_values(macro, value) for macro, value in table.items()}
    name = _one_line("`name`", entry["name"]) if "name" in entry else None
    for word in _PLACEHOLDER.findall(name or ""):
        if word not in defines and word != "stem":
            raise UserError(f"`name` holds {{{word}}}, which is not one of this variant's defines")
    flags = tuple(_one_line("each flag", flag) for flag in _as_list(entry.get("flags", [])))
    return Rule(_one_line("`source`", entry["source"]), name, defines, flags)


def _define_values(macro: str, given: Any) -> list[str]:
    if not _MACRO.fullmatch(macro):
        raise UserError(f"{macro!r} is not a macro's name")
    if not (values := _as_list(given)):
        raise UserError(f"the list of values for {macro} is empty")
    # A boolean is refused: `#ifdef`, `#if` and `bool b =` would each want another spelling.
    return [
        str(value)
        if _is_number(value)
        else _one_line(f"a value of {macro} that is not a number", value)
        for value in values
    ]


def _is_number(value: Any) -> bool:
    """Return whether this is a finite float, or an integer of up to 64 bits as in TOML."""
    if type(value) is int:
        return value.bit_length() <= 64
    return type(value) is float and math.isfinite(value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _one_line(what: str, value: Any) -> str:
    if not isinstance(value, str) or _NOT_IN_A_LINE.search(value):
        raise UserError(f"{what} must be a quoted string of one line")
    return value


def _expand(rules: list[Rule], short_names: dict[str, str]) -> Iterator[Variant]:
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path, name in short_names.items():
        by_name[name].append(path)
    sources = dict.fromkeys(rule.source for rule in rules)
    matches = {source: by_name.get(source) or _matching(source, short_names) for source in sources}
    counts = [len(matches[r.source]) * math.prod(map(len, r.defines.values())) for r in rules]
    if sum(counts) > MAX_VARIANTS:
        raise UserError(f"the list stands for more than {MAX_VARIANTS:,} variants, the limit")
    if sum(n * len(rule.defines) for n, rule in zip(counts, rules, strict=True)) > MAX_DEFINES:
        raise UserError(f"the variants have more than {MAX_DEFINES:,} defines in all, the limit")
    for rule in rules:
        choices = ([(macro, value) for value in values] for macro, values in rule.defines.items())
        for path, defines in product(matches[rule.source], product(*choices)):
            yield Variant(_name(rule, short_names[path], defines), path, defines, rule.flags)


def _matching(source: str, short_names: dict[str, str]) -> list[str]:
    """Return the paths of the files that fit the glob."""
    paths = [path for path, name in short_names.items() if fits(name, source)]
    if not paths:
        hint = suggestion(source, short_names.values())
        raise UserError(f"source = {source!r} matches none of the files in `sources`; {hint}")
    return paths


def _name(rule: Rule, short_name: str, defines: tuple[tuple[str, str], ...]) -> str:
    if not rule.name:
        return short_name
    words = {"stem": posixpath.splitext(short_name)[0], **dict(defines)}
    return _PLACEHOLDER.sub(lambda found: words[found[1]], rule.name)
