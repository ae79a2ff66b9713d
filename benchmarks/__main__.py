"""Runs each `case_*` of the `bench_*` modules, and prints the tables of docs/benchmarks.md."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from .harness import Bench, MissingPeerError, Row
from .report import chart, headlines, sections, table_line

HERE = Path(__file__).parent
TOPICS = [path.stem.removeprefix("bench_") for path in sorted(HERE.glob("bench_*.py"))]


def measure(
    topic: str, words: list[str], peers: dict[str, str], repeats: int, failed: list[str]
) -> Iterator[Row]:
    """Yield the rows of the chosen cases. One that fails joins `failed`, and the others go on."""
    for name, case in vars(import_module(f"benchmarks.bench_{topic}")).items():
        label = f"{topic}.{name.removeprefix('case_')}"
        if name.startswith("case_") and label.startswith(tuple(words)):
            start = time.monotonic()
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    yield from case(Bench(Path(scratch), peers, repeats))
                except MissingPeerError as peer:
                    print(f"not run: {label} needs --peer {peer}=PATH", file=sys.stderr)
                except Exception:
                    traceback.print_exc()
                    failed.append(label)
            print(f"{label} took {time.monotonic() - start:.0f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("cases", nargs="*", help=f"TOPIC or TOPIC.CASE, of {', '.join(TOPICS)}")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw an SVG")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    peers = dict(peer.split("=", 1) for peer in args.peer)
    by_title: dict[str, list[Row]] = {}
    failed: list[str] = []
    for topic in TOPICS:
        if words := [word for word in args.cases or [topic] if word.split(".")[0] == topic]:
            rows = by_title[import_module(f"benchmarks.bench_{topic}").TITLE] = []
            for row in measure(topic, words, peers, args.repeats, failed):
                rows.append(row)
                print(table_line(row), file=sys.stderr)
    print(*sections(by_title), sep="\n\n")
    if args.chart:
        args.chart.write_text(chart(headlines([row for rows in by_title.values() for row in rows])))
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


main()
