"""Judges a file: which of its programs must hold each target, and what they do hold."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import about
from .expected import Expected, Manifest, Wanted
from .images import read_image
from .leaks import Leak, LeakFinder
from .packages import Member, Unpacker, refuse_encoded
from .presence import AssetFinder, Finding
from .spans import Spans

_ANDROID_ABI = re.compile(r"[!/](?:lib|jni)/([^/!]+)/[^/!]+\.so$")
_FIRMWARE = (".bin", ".img")


class Holding(NamedTuple):
    """What one program holds of one target."""

    path: str
    task: str
    findings: list[tuple[str, Finding]]  # with each asset's name


class Verdict(NamedTuple):
    holdings: list[Holding]
    leaks: list[tuple[str, Leak]]  # with the path of each


class _Program(NamedTuple):
    path: str
    name: str
    machine: str | None
    findings: dict[Wanted, Finding]


def judge(file: Member, targets: Sequence[Expected], allow_unused: bool = False) -> Verdict:
    refuse_encoded(file)
    manifest, finder = Manifest(targets), LeakFinder(targets)
    encrypted = {target.task for target in targets if target.key}
    programs: list[_Program] = []
    leaks: list[tuple[str, Leak]] = []
    reported: set[tuple[str, str | None]] = set()
    for member in Unpacker().members(file):
        found: dict[Wanted, Finding] = {}
        if not member.is_package:
            with about(member.path):
                image = read_image(member.data)
            if image.machine or member.path == file.path or member.name.lower().endswith(_FIRMWARE):
                found = AssetFinder(manifest, member.data, image).findings()
                programs.append(_Program(member.path, member.name, image.machine, found))
        for leak in finder.leaks(member.data, _ciphertext(found, encrypted)):
            # An uncompressed member's leak is found again in the package's own bytes.
            if not member.is_package or (leak.task, leak.name) not in reported:
                leaks.append((member.path, leak))
                reported.add((leak.task, leak.name))
    if not programs:
        nothing = Finding("missing", "the package holds no program, library or .bin file")
        everything = [*manifest.entries, *manifest.arrays]
        programs.append(_Program(file.path, file.name, None, dict.fromkeys(everything, nothing)))

    holdings: list[Holding] = []
    abis = _by_abi(programs)
    for task, group in manifest.by_task.items():
        for program in _programs_to_judge(group, programs, abis):
            # A program with no asset at all is an old one, or the wrong one.
            excuse = allow_unused and _has_target(program, list(program.findings))
            holdings.append(Holding(program.path, task, list(_named(program, group, excuse))))
    return Verdict(holdings, leaks)


def _named(program: _Program, group: list[Wanted], excuse: bool) -> Iterator[tuple[str, Finding]]:
    """Yield each asset's name and finding. A shared piece shows only if missing."""
    for wanted in group:
        finding = program.findings[wanted]
        if excuse and finding.may_be_unused:
            finding = Finding("unjudged", "nothing of it is there, so it is taken to be unused")
        if not wanted.stored.shared:
            yield wanted.stored.asset.name, finding
        elif finding.status == "missing":
            yield "a part of a shared header", finding


def _ciphertext(findings: dict[Wanted, Finding], encrypted: set[str]) -> Spans:
    spans = Spans()
    for wanted, finding in findings.items():
        if wanted.task in encrypted and finding.status == "present":
            spans.add(finding.offset or 0, wanted.size)
    return spans


def _by_abi(programs: list[_Program]) -> list[list[_Program]]:
    """Return the programs in groups, each of which must hold every target."""
    android: dict[str, list[_Program]] = {}
    machines: dict[str, list[_Program]] = {}
    for program in programs:
        if folder := _ANDROID_ABI.search(program.path):  # not by machine: DSP code is there too
            android.setdefault(folder[1], []).append(program)
        elif program.machine:
            machines.setdefault(program.machine, []).append(program)
    return list((android or machines).values()) or [programs]


def _programs_to_judge(
    group: list[Wanted], programs: list[_Program], abis: list[list[_Program]]
) -> list[_Program]:
    """Return the programs that must hold all of a target.

    Those are the programs that hold a part of it, and all others of the same file name. For an ABI
    with no such program, it is the one that lacks the fewest assets.
    """
    candidates = [program for abi in abis for program in abi] + [p for p in programs if p.machine]
    names = {program.name for program in candidates if _has_target(program, group)}
    names |= {name.rsplit(".", 1)[0] + suffix for name in names for suffix in _FIRMWARE}
    required = [program for program in programs if program.name in names]

    def rank(program: _Program) -> tuple[int, bool]:
        missing = sum(program.findings[each].status == "missing" for each in group)
        return missing, not _has_target(program, list(program.findings))

    return required + [min(abi, key=rank) for abi in abis if names.isdisjoint(p.name for p in abi)]


def _has_target(program: _Program, group: list[Wanted]) -> bool:
    return any(program.findings[each].proves_target for each in group)
