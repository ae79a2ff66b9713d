"""Picks and renames tensors by their names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import translate

from ..errors import UserError, suggestion
from ..tensors.tensor import Tensor


def select(
    tensors: Sequence[Tensor], include: Iterable[str] | None, exclude: Iterable[str]
) -> tuple[list[Tensor], list[str]]:
    """Return the tensors that the globs leave, and the globs of `exclude` that match none."""
    names = [tensor.name for tensor in tensors]
    kept = set(names) if include is None else matching_each("include", include, names)
    excluded = {pattern: _matching(pattern, names) for pattern in exclude}
    kept.difference_update(*excluded.values())
    if not kept:
        raise UserError(
            "include and exclude leave no tensor" if names else "the source holds no tensor"
        )
    unused = [pattern for pattern, found in excluded.items() if not found]
    return [tensor for tensor in tensors if tensor.name in kept], unused


def matching_each(
    key: str, patterns: Iterable[str], names: list[str], noun: str = "tensor"
) -> set[str]:
    """Return the names that match the globs of a config key. Each glob must match one."""
    matched: set[str] = set()
    for pattern in patterns:
        if not (found := _matching(pattern, names)):
            raise UserError(f"{key}: {pattern!r} matches no {noun}; {suggestion(pattern, names)}")
        matched.update(found)
    return matched


def rename(tensors: list[Tensor], prefixes: Mapping[str, str]) -> tuple[list[Tensor], list[str]]:
    """Replace the longest prefix that each name starts with. Also return the unused prefixes."""
    if not prefixes:
        return tensors, []
    longest_first = sorted(prefixes, key=len, reverse=True)
    renamed: list[Tensor] = []
    old_names: dict[str, str] = {}
    used: set[str] = set()
    for tensor in tensors:
        old = new = tensor.name
        if (prefix := next(filter(old.startswith, longest_first), None)) is not None:
            used.add(prefix)
            new = prefixes[prefix] + old.removeprefix(prefix)
        if old and not new:
            raise UserError(f"rename: {old!r} would have an empty name")
        if (other := old_names.setdefault(new, old)) != old:
            raise UserError(f"rename: {other!r} and {old!r} would both be named {new!r}")
        renamed.append(replace(tensor, name=new))
    return renamed, [prefix for prefix in prefixes if prefix not in used]


def _matching(pattern: str, names: list[str]) -> list[str]:
    """Return the names that match the glob. A name such as `w[0]` also matches itself."""
    return list(filter(re.compile(rf"{re.escape(pattern)}\Z|{translate(pattern)}").match, names))
