"""Counts, names and shapes as text for people."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 tensor`, or `1,200 tensors`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(name: str) -> str:
    """Escape a name that could otherwise break a line or control the terminal."""
    return name if name.isprintable() else repr(name)[1:-1]


def shape_text(shape: Sequence[int] | None) -> str:
    """Return a shape as `2x3`. A `?` stands for a size that a model leaves open."""
    if shape is None:
        return "?"
    return "x".join("?" if size < 0 else str(size) for size in shape) or "scalar"
