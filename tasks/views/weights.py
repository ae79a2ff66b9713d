"""What `bakein inspect` shows of weights: a table of the tensors."""

from collections.abc import Sequence
from typing import Any

from ...core.ctext import identifier
from ...core.emit.symbols import symbols
from ...core.files import Files
from ...core.sizes import human_size
from ...core.tensors.formats import find_format, read_tensors
from ...core.tensors.limits import is_usable
from ...core.tensors.raw import stem
from ...core.tensors.tensor import PIECE, Tensor
from ..console import table


def recognises(files: Files, path: str) -> bool:
    return find_format(files, path) is not None


def as_json(files: Files, path: str) -> dict[str, Any]:
    return {"tensors": records(read_tensors(files, path))}


def as_text(files: Files, path: str) -> str:
    return listing(read_tensors(files, path), path)


def listing(tensors: Sequence[Tensor], path: str) -> str:
    """The table and its total. Symbols are those of a target that is named after the file."""
    prefix = identifier(stem(path).partition(".")[0].strip("*?") or "net")
    names = symbols(prefix, [tensor.name for tensor in tensors])
    sizes = [tensor.nbytes if is_usable(tensor) else None for tensor in tensors]
    rows = [
        (
            shown(tensor.name),
            "-" if size is None else symbol,
            tensor.dtype.name,
            shape_text(tensor.shape),
            "-" if size is None else human_size(size),
        )
        for tensor, symbol, size in zip(tensors, names, sizes, strict=True)
    ]
    total = f"{counted(len(rows), 'tensor')}, {counted(sum(t.count for t in tensors), 'element')}"
    body = table(["name", "C symbol", "dtype", "shape", "size"], rows, right=[4])
    return f"{body}\n{total}, {human_size(sum(filter(None, sizes)))}"


def records(tensors: Sequence[Tensor]) -> list[dict[str, Any]]:
    from concurrent.futures import ThreadPoolExecutor
    from hashlib import sha256

    def digest(tensor: Tensor) -> str | None:
        if not is_usable(tensor):
            return None
        running = sha256()
        for piece in tensor.pieces():
            running.update(piece)
        return running.hexdigest()

    pool = ThreadPoolExecutor(2)  # hashlib lets go of the GIL, which pays on large tensors
    try:
        large = {t.name: pool.submit(digest, t) for t in tensors if t.nbytes >= PIECE}
        return [
            {
                "name": tensor.name,
                "dtype": tensor.dtype.name,
                "shape": list(tensor.shape),
                "sha256": large[tensor.name].result() if tensor.name in large else digest(tensor),
            }
            for tensor in tensors
        ]
    finally:
        pool.shutdown(cancel_futures=True)


def shape_text(shape: Sequence[int] | None) -> str:
    """`?` stands for what a model's input or output leaves open."""
    if shape is None:
        return "?"
    return "x".join("?" if size < 0 else str(size) for size in shape) or "scalar"


def shown(name: str) -> str:
    """A name that cannot break a line or steer the terminal."""
    return name if name.isprintable() else repr(name)[1:-1]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
