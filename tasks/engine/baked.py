"""What a kind yields for a target, sorted by what the engine does with it."""

import os
from typing import NamedTuple

from ...core.ctext import LIBRARY_HEADER
from ...core.errors import about
from ...core.files import Files
from ...core.output import Check, Output
from ..kinds import load_kind
from ..project.project import Target


class Baked(NamedTuple):
    outputs: list[Output]
    checks: list[Check]
    remarks: list[str]


def bake(target: Target, files: Files, config: str) -> Baked:
    with about(f"{config}: [{target.kind}.{target.name}]"):
        items = list(load_kind(target.kind).bake(target.name, target.options, files))
    if LIBRARY_HEADER.fullmatch(target.name.lower()):
        items.append(f"under -I, {target.name}.h hides the C library's; rename the target")
    return Baked(
        [item for item in items if isinstance(item, Output)],
        [item for item in items if isinstance(item, Check)],
        [item for item in items if isinstance(item, str)],
    )


def run_checks(checks: list[Check], passed: set[str]) -> None:
    """Run those that have not passed, adding each that does. Raises the first one's error."""

    def run(check: Check) -> None:
        check.run()
        passed.add(check.fingerprint)

    if due := [check for check in checks if check.fingerprint not in passed]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(run, due))
