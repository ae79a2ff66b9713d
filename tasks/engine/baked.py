"""What a kind yields for a target, sorted by what the engine does with it."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from ...core.ctext import LIBRARY_HEADER
from ...core.errors import UserError, about
from ...core.files import Files
from ...core.output import Inventory, Output
from ...core.steps import Check, Steps, step_key
from ..console import brief
from ..kinds import load_kind
from ..project.project import Target


class Baked(NamedTuple):
    outputs: list[Output]
    checks: list[Check]
    inventories: list[Inventory]
    remarks: list[str]


def bake(target: Target, files: Files, label: str) -> Baked:
    """Run the target's kind. `label` goes in front of an error that names no file."""
    with about(label):
        items = list(load_kind(target.kind).bake(target.name, target.options, files))
    if LIBRARY_HEADER.fullmatch(target.name.lower()):
        items.append(f"under -I, {target.name}.h hides the C library's; rename the target")
    return Baked(
        [item for item in items if isinstance(item, Output)],
        [item for item in items if isinstance(item, Check)],
        [item for item in items if isinstance(item, Inventory)],
        [item for item in items if isinstance(item, str)],
    )


def run_checks(checks: list[Check], steps: Steps) -> list[str]:
    """Run those that have not passed before, and return the remarks of all.

    If any fail, the error reports each of them.
    """

    def run(check: Check) -> bytes | UserError:
        try:
            steps.put(check.key, [remark := (check.run() or "").encode(errors="replace")])
        except UserError as error:
            return error
        return remark

    kept = [steps.get(check.key) for check in checks]
    results: list[bytes | UserError] = [bytes(remark) for remark in kept if remark]
    if due := [check for check, remark in zip(checks, kept, strict=True) if remark is None]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results += pool.map(run, due)
    if errors := {str(result): result for result in results if isinstance(result, UserError)}:
        first, *others = errors.values()
        cause = "\n".join([first.cause, *map(str, others)])
        raise UserError(cause, first.path, first.line, first.column)
    return sorted({result.decode() for result in results if isinstance(result, bytes) and result})


def changed_assets(inventory: Inventory, steps: Steps) -> Iterator[str]:
    """Name the assets that differ from the last build's, and keep this inventory for the next."""
    key, new = step_key("inventory"), inventory.digests
    stored = steps.get(key)
    old = new if stored is None else json.loads(bytes(stored))
    del stored  # Windows cannot replace a file that is mapped
    steps.put(key, [json.dumps(new).encode()])
    groups = {
        "changed": [name for name in new if old.get(name, new[name]) != new[name]],
        "added": [name for name in new if name not in old],
        "dropped": [name for name in old if name not in new],
    }
    return (f"{verb} {brief(map(repr, names))}" for verb, names in groups.items() if names)
