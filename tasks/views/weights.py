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
from ...core.wording import counted, printable, shape_text
from ..console import table


def recognises(files: Files, path: str) -> bool:
    return find_format(files, path) is not None


def as_json(files: Files, path: str) -> dict[str, Any]:
    return {"tensors": records(read_tensors(files, path))}


def as_text(files: Files, path: str) -> str:
    lines = [listing(read_tensors(files, path), path)]
    if (format := find_format(files, path)) and format.module == ".tflite":
        from ...core.tensors.formats.blob_notes import notes

        lines += [f"note: {note}" for note in notes(printable(path), files.map(path))]
    return "\n".join(lines)


def listing(tensors: Sequence[Tensor], path: str) -> str:
    """Return the table and its total, with the C symbols of a target named after the file."""
    prefix = identifier(stem(path).partition(".")[0].strip("*?") or "net")
    names = symbols(prefix, [tensor.name for tensor in tensors])
    sizes = [tensor.nbytes if is_usable(tensor) else None for tensor in tensors]
    rows = [
        (
            printable(tensor.name),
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
    """Describe each tensor for JSON, with the SHA-256 of its bytes."""
    from concurrent.futures import ThreadPoolExecutor
    from hashlib import sha256

    def digest(tensor: Tensor) -> str | None:
        if not is_usable(tensor):
            return None
        running = sha256()
        for piece in tensor.pieces():
            running.update(piece)
        return running.hexdigest()

    pool = ThreadPoolExecutor(2)  # hashlib releases the GIL, so large tensors hash in parallel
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
