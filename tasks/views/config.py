"""What `bakein inspect` shows of a config: where the bytes go."""

import heapq
from typing import Any

from ...core.documents import read_toml
from ...core.emit.assets import Plan
from ...core.errors import UserError
from ...core.files import Files
from ...core.keys import KEY_BYTES
from ...core.sizes import human_size
from ...core.wording import printable
from ..console import bar, table
from ..engine.disk import Disk
from ..engine.inputs import Inputs
from ..kinds import KINDS, load_kind
from ..project.config import CONFIG, load_project
from ..project.project import Target

_LARGEST = 10
_BAR = 20


class _AnyKey(Inputs):
    """Sizes are the same under every key, so they can be shown to someone who has none."""

    def key(self, path: str | None, variable: str | None) -> bytes:
        try:
            return super().key(path, variable)
        except UserError:
            return bytes(KEY_BYTES)


def recognises(files: Files, path: str) -> bool:
    if path.endswith(CONFIG):
        return True
    if not path.lower().endswith(".toml"):
        return False
    document = read_toml(files, path)
    return document.keys() <= {"output", *KINDS} and any(type(v) is dict for v in document.values())


def as_json(files: Files, path: str) -> dict[str, Any]:
    project = load_project(path)
    disk = Disk(project)
    targets = [_measure(t, _AnyKey(t, disk, {}, read_only=True)) for t in project.targets.values()]
    totals = {key: sum(target[key] for target in targets) for key in ("bytes", "stored_bytes")}
    return {"targets": targets, **totals}


def as_text(files: Files, path: str) -> str:
    report = as_json(files, path)
    targets, raw, stored = report["targets"], report["bytes"], report["stored_bytes"]
    rows = [[t["task"], *_sizes(t), _share(t["stored_bytes"], stored), _budget(t)] for t in targets]
    rows.append(["total", *_sizes(report), "", ""])
    items = ((size, name, t["task"]) for t in targets for name, size in t["items"].items())
    largest = [
        [printable(name), task, human_size(size), _share(size, raw)]
        for size, name, task in heapq.nlargest(_LARGEST, items, key=lambda item: item[0])
    ]
    parts = [
        table(["target", "raw", "stored", "share", "of max_size"], rows, right=[1, 2]),
        table(["largest", "target", "raw", "share"], largest, right=[2]),
        *(f"{t['task']} is not counted: {t['error']}" for t in targets if "error" in t),
    ]
    return "\n\n".join(parts)


def _measure(target: Target, inputs: Files) -> dict[str, Any]:
    """Return the target's raw size by asset, and what it adds to a binary."""
    entry = {"task": target.task, "max_size": getattr(target.options, "max_size", None)}
    kind = load_kind(target.kind)
    try:
        make_plan = getattr(kind, "plan", None)
        plan: Plan | None = make_plan and make_plan(target.name, target.options, inputs)
        if plan:
            items = {each.asset.name: each.asset.size for each in plan.stored() if not each.shared}
        else:
            items = kind.sizes(target.options, inputs)
    except UserError as error:  # such as a target that reads one that is not built yet
        return entry | {"bytes": 0, "stored_bytes": 0, "items": {}, "error": str(error)}
    raw = sum(items.values())
    return entry | {"bytes": raw, "stored_bytes": plan.size if plan else raw, "items": items}


def _sizes(report: dict[str, Any]) -> list[str]:
    return [human_size(report["bytes"]), human_size(report["stored_bytes"])]


def _share(size: int, whole: int) -> str:
    share = size / max(whole, 1)
    return f"{bar(share, _BAR)} {share:4.0%}"


def _budget(target: dict[str, Any]) -> str:
    size, limit = target["stored_bytes"], target["max_size"]
    if limit is None:
        return ""
    excess = f", {human_size(size - limit)} over" if size > limit else ""
    return f"{_share(size, limit)} of {human_size(limit)}{excess}"
