"""Which module reads a weights file. Each is imported only when a file of its format turns up."""

import posixpath
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import NamedTuple

from ..errors import UserError, about
from ..files import Files
from .limits import check_count
from .sidecars import other_part, part_number
from .tensor import Tensor

Reader = Callable[[Files, str], list[Tensor]]


class Format(NamedTuple):
    module: str
    suffixes: tuple[str, ...]
    magic: bytes | None = None  # a pattern for the first bytes, tried when no suffix is known
    function: str = "read"


INDEX = ".index.json"
FORMATS = (
    Format(".safetensors", (".safetensors",), rb'.{4}\0{4}\{\s*"'),
    Format(".safetensors", (INDEX,), function="read_index"),
    Format(".npy", (".npy",), rb"\x93NUMPY"),
    Format(".npz", (".npz",)),
    Format(".onnx", (".onnx",)),
    Format(".gguf", (".gguf",), rb"GGUF"),
    Format(".tflite", (".tflite", ".lite"), rb".{4}TFL3"),
    Format(".text.reader", (".txt",)),
    Format(
        ".pickles",
        (".pt", ".pth", ".ckpt", ".pdparams", ".pkl", ".pickle"),
        rb"\x80[\x02-\x05][\x8a\x95c}\](]|PK\x03\x04.*\.pkl",
    ),
)


def named_format(path: str) -> Format | None:
    """The format that the file's name declares."""
    return next((known for known in FORMATS if path.lower().endswith(known.suffixes)), None)


def find_reader(files: Files, path: str) -> Reader | None:
    """The reader that the name calls for, or failing that the first bytes."""
    found = named_format(path)
    if not found and not files.is_dir(path):
        start = bytes(files.map(path)[:256])
        found = next((f for f in FORMATS if f.magic and re.match(f.magic, start, re.DOTALL)), None)
    if found:
        return getattr(import_module(found.module, __package__), found.function)
    from ..models import forms

    return forms.read_weights if forms.is_model(files, path) else None


def read_tensors(files: Files, path: str) -> list[Tensor]:
    """The tensors of a weights file or a Paddle model. Their data is not touched yet."""
    with about(path):
        if not (reader := find_reader(files, path)):
            raise UserError(_unknown(files, path))
        tensors = reader(files, path)
        check_count(len(tensors))
        names: set[str] = set()
        for tensor in tensors:
            if tensor.name in names:
                raise UserError(f"holds two tensors named {tensor.name!r}")
            names.add(tensor.name)
        if broken := re.search("[\0\ud800-\udfff]", "".join(names)):
            raise UserError(f"a tensor's name holds {broken[0]!a}, which is not text")
        return tensors


def read_all(files: Files, paths: Iterable[str]) -> list[Tensor]:
    """The tensors of several files, such as a glob's matches, as one set of weights."""
    tensors: list[Tensor] = []
    homes: dict[str, str] = {}
    for path in _leading(files, list(dict.fromkeys(paths))):
        for tensor in read_tensors(files, path):
            if (home := homes.setdefault(tensor.name, path)) != path:
                raise UserError(f"tensor {tensor.name!r} is in {home} too; narrow the source", path)
            tensors.append(tensor)
    return tensors


def _leading(files: Files, paths: list[str]) -> Iterable[str]:
    """The paths, less those that an index, or a split GGUF's first part, speaks for."""
    indexed = {posixpath.dirname(path) for path in paths if path.lower().endswith(INDEX)}
    named = set(paths)
    for path in paths:
        if posixpath.dirname(path) in indexed and path.lower().endswith(".safetensors"):
            continue
        number, total = part_number(path)
        if total > 1:  # each part vouches for the next, in a ring, so a glob cannot miss a lost one
            other_part(files, path, number % total + 1)
        if (
            number == 1
            or not path.lower().endswith(".gguf")
            or other_part(files, path, 1) not in named
        ):
            yield path


def _unknown(files: Files, path: str) -> str:
    if files.is_dir(path):
        return "is a folder, and not a Paddle model; name the weights file in it"
    suffixes = ", ".join(known.suffixes[0] for known in FORMATS[:-1])
    return (
        f"is not in a weights format that bakein reads ({suffixes}, Paddle); "
        "if it is raw data, state its dtype and shape"
    )
