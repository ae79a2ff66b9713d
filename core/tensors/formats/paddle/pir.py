"""Reads the weights of Paddle 3's PIR JSON. Paddle-Lite does not know its ops.

PIR abbreviates its keys: "#" is an op's or a type's name, "A" an op's attributes, "I" its inputs,
"O" its outputs, "%" a value's id, "TT" its type, and "D" data. The op "p" is a parameter.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from operator import index
from typing import Any

from ....binary.schema import Record
from ....documents import read_json
from ....errors import UserError
from ....files import Files
from ...tensor import Tensor
from .pdmodel import read_combined
from .weight_checks import check_shape_matches
from .weights import mark_scales

_DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "ui": "uint", "c": "complex"}


def read_weights(files: Files, path: str) -> list[Tensor]:
    with _expecting_pir(path):
        ops = list(_ops(read_json(files, path)))
        parameters = {_text(op["A"][-1]): op["O"] for op in ops if op["#"] == "p"}
        shapes = {name: _value(output)["shape"] for name, output in parameters.items()}
        used = {op["I"][1]["%"] for op in ops if op["#"].rstrip("_").endswith("quantize_linear")}
        scales = {name for name, output in parameters.items() if output["%"] in used}
    _, weights = read_combined(files, path, sorted(shapes))
    for weight in weights:
        check_shape_matches(weight.tensor, shapes[weight.tensor.name])
    return mark_scales(weights, scales)


def summary(files: Files, path: str, whole: bool) -> Record:
    """Return the fields of `describe.summary` that apply to a PIR program."""
    with _expecting_pir(path):
        document = read_json(files, path)
        ops = [op for op in _ops(document) if op["#"] != "p"]
        counts = Counter(op["#"].rpartition(".")[2] for op in ops)
        return {
            "form": "pir",
            "optimised": False,
            "inputs": [_port(op) for op in ops if op["#"] == "1.data"],
            "outputs": [_port(op) for op in ops if op["#"] == "1.fetch"],
            "op_counts": dict(counts.most_common()),
            **({"program": document["program"]} if whole else {}),
        }


@contextmanager
def _expecting_pir(path: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        raise UserError("is damaged: it is not laid out as a PIR program", path) from None


def _ops(document: Any) -> Iterator[Any]:
    owners = [document["program"]]
    while owners:
        for region in owners.pop().get("regions", ()):
            for block in region["blocks"]:
                owners += block["ops"]
                yield from block["ops"]


def _port(op: Any) -> Record:
    attributes = {attr["N"]: attr["AT"] for attr in op["A"]}
    return {"name": _text(attributes["name"]["D"]), **_value(op["O"][0])}


def _value(value: Any) -> Record:
    if value["TT"]["#"] != "0.t_dtensor":
        return {"shape": []}
    element, shape, *_ = value["TT"]["D"]
    kind = (name := element["#"].removeprefix("0.t_")).rstrip("0123456789")
    dtype = _DTYPES.get(kind, kind) + name.removeprefix(kind)
    return {"dtype": dtype, "shape": [index(size) for size in shape]}


def _text(value: Any) -> str:
    return value.encode().decode()  # raises unless it is a string of valid Unicode
