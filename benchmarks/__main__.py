"""Runs every `case_*(bench)` of the modules here, and prints a Markdown table."""

import argparse
import compileall
import pkgutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from .harness import Bench, MissingPeerError, Row

HERE = Path(__file__).parent


def measure(words: list[str], peers: dict[str, str], repeats: int) -> Iterator[Row]:
    for topic in pkgutil.iter_modules([str(HERE)]):
        if not topic.name.startswith("bench_"):
            continue
        if words and not any(word.split(".")[0] in topic.name for word in words):
            continue
        for name, case in vars(import_module(f"benchmarks.{topic.name}")).items():
            label = f"{topic.name.removeprefix('bench_')}.{name.removeprefix('case_')}"
            if not name.startswith("case_") or (words and not any(w in label for w in words)):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    yield from case(Bench(Path(scratch), peers, repeats))
                except MissingPeerError as peer:
                    print(f"not run: {label} needs --peer {peer}=PATH", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("cases", nargs="*", help="TOPIC or TOPIC.CASE; all by default")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    for folder in ("core", "tasks", "templates"):  # as an installed package would be
        compileall.compile_dir(HERE.parent / folder, quiet=1)
    peers = dict(peer.split("=", 1) for peer in args.peer)
    for row in measure(args.cases, peers, args.repeats):
        ratio = row.peer_cost / row.cost
        print(f"{row.case}: {row.cost:.4g} vs {row.peer} {row.peer_cost:.4g} {row.unit}", end=" ")
        print(f"= {ratio:.2f}x, target {row.target}", flush=True)


main()
