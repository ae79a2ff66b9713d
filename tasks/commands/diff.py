"""`bakein diff A B`: which tensors were added, removed or changed, and by how much."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from ...core.errors import about
from ...core.files import Files, portable_path
from ...core.prepare.sources import Sources
from ...core.tensors.compare import difference, same_bytes
from ...core.tensors.limits import is_usable
from ...core.tensors.raw import stem
from ...core.tensors.tensor import Tensor
from ...core.wording import counted, printable, shape_text
from ..console import say, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="A", type=portable_path, help="weights, or a quoted glob")
    parser.add_argument("new", metavar="B", type=portable_path, help="the weights to compare with")


def run(args: Namespace) -> int:
    old, new = _read(args.old), _read(args.new)
    if len(old) == len(new) == 1 and {*old, *new} == {stem(args.old), stem(args.new)}:
        new = dict(zip(old, new.values(), strict=True))  # each is only named after its file
    rows, same = [], 0
    for name in {**old, **new}:
        if name not in old:
            rows.append(("added", printable(name), _type_text(new[name])))
        elif name not in new:
            rows.append(("removed", printable(name), _type_text(old[name])))
        elif change := _change(old[name], new[name]):
            rows.append(("changed", printable(name), change))
        elif is_usable(old[name]):
            same += 1
        else:
            rows.append(
                ("unknown", printable(name), f"{old[name].dtype.name} values cannot be compared")
            )
    if rows:
        say(table(["change", "name", "detail"], rows))
    totals = Counter(row[0] for row in rows)
    counts = [f"{count:,} {change}" for change, count in sorted(totals.items())]
    say(", ".join([*counts, f"{counted(same, 'tensor')} unchanged"]))
    return 1 if rows else 0


def _read(path: str) -> dict[str, Tensor]:
    with about(path):
        tensors = Sources.find(files := Files(), [path], None, None).read(files)
    return {tensor.name: tensor for tensor in tensors}


def _change(old: Tensor, new: Tensor) -> str | None:
    """Describe how a tensor changed, or return None if it is the same bit for bit."""
    same_type = (old.dtype, old.shape) == (new.dtype, new.shape)
    if same_type and (not is_usable(old) or same_bytes(old, new)):
        return None
    parts = [] if same_type else [f"{_type_text(old)} to {_type_text(new)}"]
    if old.shape == new.shape and old.is_array and new.is_array:
        elements, largest = difference(old, new)
        if elements:
            parts.append(f"{elements:,} of {counted(old.count, 'element')}, by up to {largest:.3g}")
        else:
            parts.append("equal values, different bits")
    return "; ".join(parts) or f"its {old.dtype.name} blocks differ"


def _type_text(tensor: Tensor) -> str:
    return f"{tensor.dtype.name} {shape_text(tensor.shape)}"
