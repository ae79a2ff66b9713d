"""What `bakein inspect` shows of a Paddle model: its inputs, outputs, ops and weights."""

from typing import Any

from ...core.files import Files
from ...core.tensors.formats.paddle.forms import is_model, read_model, read_weights
from ...core.tensors.formats.paddle.locate import find_program
from ...core.tensors.tensor import Tensor
from ...core.wording import printable, shape_text
from ..console import table
from .weights import listing, records


def recognises(files: Files, path: str) -> bool:
    return is_model(files, path)


def as_json(files: Files, path: str) -> dict[str, Any]:
    facts, tensors = _read(files, path, whole=True)
    return {**facts, "tensors": records(tensors)}


def as_text(files: Files, path: str) -> str:
    facts, tensors = _read(files, path, whole=False)
    heading = [f"Paddle model, {facts['form']}"]
    if version := facts.get("lite_version"):
        heading.append(f"Paddle-Lite {version}")
    if targets := facts.get("targets"):
        heading.append(f"optimised for {' and '.join(targets)}")
    ports = [
        (end, printable(port["name"]), port.get("dtype", "?"), shape_text(port.get("shape")))
        for end in ("input", "output")
        for port in facts[f"{end}s"]
    ]
    counts = [(printable(op), f"{count:,}") for op, count in facts["op_counts"].items()]
    parts = [
        ", ".join(heading if facts["optimised"] else [*heading[:2], "not optimised"]),
        table(["", "name", "dtype", "shape"], ports),
        table(["op", "count"], counts, right=[1]),
        listing(tensors, path),
    ]
    return "\n\n".join(parts)


def _read(files: Files, path: str, whole: bool) -> tuple[dict[str, Any], list[Tensor]]:
    from ...core.models import describe
    from ...core.tensors.formats.paddle import pir, weights

    program, form = find_program(files, path)
    if form == "pir":
        return pir.summary(files, program, whole), read_weights(files, program)
    model = read_model(files, program)
    return describe.summary(model, whole), weights.tensors(model)
