"""Rows as the sections of docs/benchmarks.md, and as a chart."""

import re
from collections.abc import Iterator
from html import escape
from math import log10

from .harness import LINEAR, Row

# The rows that users choose by, in the order that the page shows them.
HEADLINES = [
    r"ResNet-18 \(47 MB\) to objects",
    r"Whisper tiny",
    r"`bakein embed`, 100 kB",
    r"ResNet-50's \.pt to safetensors",
    r"ResNet-50, quantised, to objects, as `asm`",
    r"shaders from clean, .* ggml's",
    r"an edit to one branch of a header",
    r"MACE's kernels to objects: `bakein build`",
    r"`doit watch`, save to output, 50 kernels",
    r"decrypt 100 MB in C$",
    r"nothing to do, 10,000 kernel files: `bakein build`",
]
_TABLE_HEAD = "| Case | bakein | Against | Its cost | Ratio | Target |\n|---|--:|---|--:|--:|---|"
_LEFT, _DECADE, _LINE = 640, 140, 20  # pixels
_LEAST_RATIO = 0.4


def headlines(rows: list[Row]) -> list[Row]:
    return [row for pattern in HEADLINES for row in rows if re.match(pattern, row.case)]


def sections(by_title: dict[str, list[Row]]) -> Iterator[str]:
    """Yield the headlines, then the other rows of each topic, then a sentence on growth."""
    every = [row for rows in by_title.values() for row in rows]
    first, growing = headlines(every), [row for row in every if row.peer == LINEAR]
    others = {t: [r for r in rows if r not in first + growing] for t, rows in by_title.items()}
    for title, rows in {"At a glance": first, **others}.items():
        if rows:
            yield "\n".join([f"## {title}\n", _TABLE_HEAD, *map(table_line, rows)])
    if growing:
        worst = min(growing, key=lambda row: row.ratio)
        yield (
            f"## Growth\n\nIn {len(growing)} checks, ten times the input took at most "
            f"{10 / worst.ratio:.1f} times as long ({worst.case})."
        )


def table_line(row: Row) -> str:
    verdict = "" if row.target is None else f"{row.target:.3g}x" + " **missed**" * row.missed
    cost, peer_cost = (_amount(value, row.unit) for value in (row.cost, row.peer_cost))
    return f"| {row.case} | {cost} | {row.peer} | {peer_cost} | {row.ratio:.3g}x | {verdict} |"


def chart(rows: list[Row]) -> str:
    """Draw each row that has a target as a bar on a log scale, with the target marked."""
    races = [(row, row.target) for row in rows if row.target]
    width, height = _x(100) + 80, _LINE * (len(races) + 3)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(_LEFT, _LINE, "Times as fast as the peer; | is the target", "start"),
    ]
    for line, (row, target) in enumerate(races, 2):
        y, colour = line * _LINE, "#d9822b" if row.missed else "#2b7bba"
        left, right = sorted([_x(1), _x(row.ratio)])
        parts += [
            _text(_LEFT - 8, y, f"{row.case} vs {row.peer}".replace("`", ""), "end"),
            f'<rect x="{left}" y="{y - 11}" width="{right - left}" height="14" fill="{colour}"/>',
            f'<path d="M{_x(target)} {y - 13}v18" stroke="black" stroke-width="2"/>',
            _text(max(right, _x(target)) + 6, y, f"{row.ratio:.3g}x", "start"),
        ]
    parts += [_text(_x(ratio), height - 10, f"{ratio}x", "middle") for ratio in (1, 3, 10, 30, 100)]
    return "\n".join([*parts, "</svg>", ""])


def _amount(value: float, unit: str) -> str:
    if unit == "s" and round(value, 3) < 1:
        return f"{value * 1000:.3g} ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _x(ratio: float) -> int:
    return _LEFT + round(_DECADE * log10(ratio / _LEAST_RATIO))


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
