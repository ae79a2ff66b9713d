"""`bakein verify`: whether a finished binary holds today's assets, and hides the encrypted ones."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...core.errors import UserError, about
from ...core.files import contents
from ...core.verify.packages import Member
from ...core.verify.verdict import Holding, Verdict, judge
from ...core.wording import counted, printable
from ..console import brief, paint, say
from ..engine.disk import Disk
from ..project.config import CONFIG, load_project
from ..project.project import Project, Target
from .expectations import expect

_WORDS = {"unjudged": "not judged"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a program, a library, a firmware image, or a zip of them")
    add("tasks", nargs="*", metavar="TASK", help="such as kernels:gpu or params; all by default")
    add("-c", "--config", default=CONFIG, metavar="FILE", help=f"default: {CONFIG}")
    add("-o", "--output", metavar="DIR", help="a build's output folder, whose cache saves time")
    add("--allow-unused", action="store_true", help="let the linker have dropped some assets")
    add("--forbid-key", action="store_true", help="fail if the key is in the file")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: Namespace) -> int:
    project = load_project(args.config, args.output)
    targets = _named_targets(project, args.tasks)
    with about(args.file):
        file = Member(args.file, os.path.basename(args.file), memoryview(contents(args.file)))
    disk = Disk(project)
    verdict = judge(file, [expect(target, disk) for target in targets], args.allow_unused)
    statuses = {finding.status for each in verdict.holdings for _, finding in each.findings}
    leaked = any(leak.name is not None or args.forbid_key for _, leak in verdict.leaks)
    ok = not leaked and statuses.isdisjoint({"missing", "misaligned"})
    if args.json:
        say(json.dumps({"file": args.file, "ok": ok, **_as_json(verdict)}, indent=2))
    else:
        say("\n".join(map(printable, _as_lines(verdict))))
        say(paint("verified", "good") if ok else paint("not verified", "error"))
    return 0 if ok else 1


def _named_targets(project: Project, words: list[str]) -> list[Target]:
    """Return the targets that the words name, without those that these only read or wait for."""
    alone = {task: target._replace(after=()) for task, target in project.targets.items()}
    named = project._replace(targets=alone).select(words)
    if targets := [target for target in named if target.kind != "models"]:
        return targets
    hint = "; a model reaches a binary through a blob that reads it, so name that" * bool(named)
    raise UserError(f"there is nothing to verify{hint}", project.config)


def _as_json(verdict: Verdict) -> dict[str, Any]:
    assets = [
        {"file": path, "task": task, "name": name}
        | {key: getattr(finding, key) for key in ("status", "reason", "offset", "aligned")}
        for path, task, findings in verdict.holdings
        for name, finding in findings
    ]
    leaks = [{"file": path, **leak._asdict()} for path, leak in verdict.leaks]
    return {
        "assets": assets,
        "plaintext": [leak for leak in leaks if leak["name"] is not None],
        "keys": [
            {key: leak[key] for key in ("file", "task", "offset")}
            for leak in leaks
            if leak["name"] is None
        ],
    }


def _as_lines(verdict: Verdict) -> Iterator[str]:
    for path in dict.fromkeys(holding.path for holding in verdict.holdings):
        yield path
        for holding in verdict.holdings:
            if holding.path == path:
                yield from _holding_lines(holding)
    # Assets have stretches in common, so one leaked file may show parts of many.
    shown: dict[tuple[str, str], list[str]] = {}
    for path, (task, name, offset) in verdict.leaks:
        if name is None:
            yield f"{task}: the key is in {path}, at {offset:#x}"
        else:
            shown.setdefault((task, path), []).append(f"{name!r} at {offset:#x}")
    for (task, path), sightings in shown.items():
        yield f"{task}: {path} holds plaintext of {brief(sightings)}"


def _holding_lines(holding: Holding) -> Iterator[str]:
    findings = [finding for _, finding in holding.findings]
    counts = Counter(_WORDS.get(finding.status, finding.status) for finding in findings)
    summary = ", ".join(f"{count:,} {word}" for word, count in counts.most_common())
    yield f"  {holding.task}: {summary}"
    for name, (status, reason, *_) in holding.findings:
        if status != "present":
            yield f"    {_WORDS.get(status, status)}: {name!r}" + f" ({reason})" * bool(reason)
    if unknown := sum(each.status == "present" and each.aligned is None for each in findings):
        assets = counted(unknown, "asset")
        yield f"    not judged: the alignment of {assets} (the file does not fix the address)"
