"""What `bakein inspect` shows of a config: where the bytes go."""

import heapq
from typing import Any

from ...core.documents import read_toml
from ...core.errors import UserError
from ...core.files import Files
from ...core.sizes import human_size
from ..console import bar, table
from ..engine.inputs import Unrecorded
from ..kinds import KINDS, load_kind
from ..project.config import CONFIG, load_project
from ..project.project import Target

_LARGEST = 10
_BAR = 20


def recognises(files: Files, path: str) -> bool:
    if path.endswith(CONFIG):
        return True
    if not path.lower().endswith(".toml"):
        return False
    document = read_toml(files, path)
    return document.keys() <= {"output", *KINDS} and any(type(v) is dict for v in document.values())


def as_json(files: Files, path: str) -> dict[str, Any]:
    project = load_project(path)
    targets = [_measure(target, Unrecorded(project)) for target in project.targets.values()]
    return {"targets": targets, "bytes": sum(target["bytes"] for target in targets)}


def as_text(files: Files, path: str) -> str:
    report = as_json(files, path)
    targets, total = report["targets"], report["bytes"]
    rows = [
        [t["task"], human_size(t["bytes"]), _share(t["bytes"], total), _budget(t)] for t in targets
    ]
    rows.append(["total", human_size(total), "", ""])
    items = ((size, name, t["task"]) for t in targets for name, size in t["items"].items())
    largest = [
        [repr(name)[1:-1], task, human_size(size), _share(size, total)]
        for size, name, task in heapq.nlargest(_LARGEST, items, key=lambda item: item[0])
    ]
    parts = [
        table(["target", "size", "share", "of max_size"], rows, right=[1]),
        table(["largest", "target", "size", "share"], largest, right=[2]),
        *(f"{t['task']} is not counted: {t['error']}" for t in targets if "error" in t),
    ]
    return "\n\n".join(parts)


def _measure(target: Target, inputs: Files) -> dict[str, Any]:
    entry = {"task": target.task, "max_size": getattr(target.options, "max_size", None)}
    try:
        items = load_kind(target.kind).sizes(target.options, inputs)
    except UserError as error:  # such as a target that reads one that is not built yet
        return entry | {"bytes": 0, "items": {}, "error": str(error)}
    return entry | {"bytes": sum(items.values()), "items": items}


def _share(size: int, whole: int) -> str:
    share = size / max(whole, 1)
    return f"{bar(share, _BAR)} {share:4.0%}"


def _budget(target: dict[str, Any]) -> str:
    size, limit = target["bytes"], target["max_size"]
    if limit is None:
        return ""
    excess = f", {human_size(size - limit)} over" if size > limit else ""
    return f"{_share(size, limit)} of {human_size(limit)}{excess}"
