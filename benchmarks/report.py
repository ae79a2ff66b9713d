"""Rows as a Markdown table, and as a chart."""

from html import escape
from math import log10

from .harness import Row

TABLE_HEAD = "| Case | bakein | Against | Its cost | Ratio | Target |\n|---|--:|---|--:|--:|---|"
_LEFT, _DECADE, _LINE = 640, 140, 20  # pixels


def table_line(row: Row) -> str:
    verdict = "" if row.target is None else f"{row.target:.3g}x" + " **missed**" * row.missed
    cost, peer_cost = (_amount(value, row.unit) for value in (row.cost, row.peer_cost))
    return f"| {row.case} | {cost} | {row.peer} | {peer_cost} | {row.ratio:.3g}x | {verdict} |"


def chart(rows: list[Row]) -> str:
    """Draw each speed-up that has a target as a bar on a log scale, with the target marked."""
    races = [(row, row.target) for row in rows if row.unit == "s" and (row.target or 0) > 1]
    width, height = _LEFT + 2 * _DECADE + 80, _LINE * (len(races) + 3)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(_LEFT, _LINE, "Times as fast as the peer; | is the target", "start"),
    ]
    for line, (row, target) in enumerate(races, 2):
        y, colour = line * _LINE, "#d9822b" if row.missed else "#2b7bba"
        length = max(_x(row.ratio) - _LEFT, 1)
        parts += [
            _text(_LEFT - 8, y, f"{row.case} vs {row.peer}".replace("`", ""), "end"),
            f'<rect x="{_LEFT}" y="{y - 11}" width="{length}" height="14" fill="{colour}"/>',
            f'<path d="M{_x(target)} {y - 13}v18" stroke="black" stroke-width="2"/>',
            _text(max(_x(row.ratio), _x(target)) + 6, y, f"{row.ratio:.3g}x", "start"),
        ]
    parts += [_text(_x(ratio), height - 10, f"{ratio}x", "middle") for ratio in (1, 3, 10, 30, 100)]
    return "\n".join([*parts, "</svg>", ""])


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{value * 1000:.3g} ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _x(ratio: float) -> int:
    return _LEFT + round(_DECADE * log10(ratio))


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
