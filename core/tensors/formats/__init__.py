"""Which module reads a weights file. Each is imported only when a file of its format turns up."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from ...allocation import collector_paused
from ...errors import UserError, about
from ...files import Files
from ..limits import check_count, check_names
from ..sidecars import other_part, part_number
from ..tensor import Tensor
from .tensorflow import refuse_tensorflow


class Format(NamedTuple):
    module: str
    suffixes: tuple[str, ...]
    magic: bytes | None = None  # a pattern for the first bytes, tried when no suffix is known


INDEX, KERAS_INDEX = ".index.json", ".weights.json"
SHARD_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".pdparams")
FORMATS = (
    Format(".keras.reader", (KERAS_INDEX,)),
    Format(".index", (INDEX,), rb'\s*\{.*"(?:total_size|weight_map)"'),
    Format(".safetensors", (".safetensors",), rb'.{4}\0{4}\{\s*"'),
    Format(".npy", (".npy",), rb"\x93NUMPY"),
    Format(".npz", (".npz",)),
    Format(".onnx", (".onnx",)),
    Format(".gguf", (".gguf",), rb"GGUF"),
    Format(".tflite", (".tflite", ".lite"), rb".{4}TFL3"),
    Format("..text.reader", (".txt",)),
    Format(
        ".pickles.reader",
        (".pt", ".pth", ".ckpt", ".pdparams", ".pkl", ".pickle"),
        rb"\x80[\x02-\x05][\x8a\x95c}\](]|PK\x03\x04.{26}[^/]*/(?:data[./]|code/|extra/|version)",
    ),
    Format(".keras.reader", (".h5", ".hdf5"), rb"\x89HDF\r\n"),
    Format(".keras.reader", (".keras",)),
)


def find_format(files: Files, path: str) -> Format | None:
    """Return the format that the file's suffix declares or, failing that, its first bytes."""
    if named := [known for known in FORMATS if path.lower().endswith(known.suffixes)]:
        return named[0]
    start = b"" if files.is_dir(path) else bytes(files.map(path)[:256])
    return next((f for f in FORMATS if f.magic and re.match(f.magic, start, re.DOTALL)), None)


def read_tensors(files: Files, path: str) -> list[Tensor]:
    """Return the tensors of a weights file or a Paddle model, without reading their data."""
    with about(path), collector_paused():
        tensors = _reader(files, path)(files, path)
        check_count(len(tensors))
        check_names(tensors)
        return tensors


def read_all(files: Files, *matches: Sequence[str]) -> list[Tensor]:
    """Return the tensors of all the files that some globs matched, as one set of weights."""
    paths = dict.fromkeys(path for found in matches for path in _without_shards(found))
    return joined({path: read_tensors(files, path) for path in _without_later_parts(files, paths)})


def joined(by_file: Mapping[str, list[Tensor]]) -> list[Tensor]:
    """Return every file's tensors. A name that two files use is an error."""
    homes: dict[str, str] = {}
    for path, tensors in by_file.items():
        for tensor in tensors:
            if (home := homes.setdefault(tensor.name, path)) != path:
                raise UserError(f"tensor {tensor.name!r} is in {home} too; narrow the source", path)
    return [tensor for tensors in by_file.values() for tensor in tensors]


def refuse_with_advice(files: Files, path: str) -> None:
    """Raise an error that says what to name instead, if this is a folder or TensorFlow's."""
    refuse_tensorflow(files, path)
    if files.is_dir(path):  # it may hold several forms of a model, and we cannot choose
        inside = files.glob(posixpath.join(path, "*"))
        found = [name for f in FORMATS for name in inside if name.lower().endswith(f.suffixes)]
        fix = f"name the weights in it, such as {found[0]}" if found else "name a file"
        raise UserError(f"is a folder, and not a Paddle model; {fix}", path)


def _without_shards(paths: Sequence[str]) -> list[str]:
    """Return one glob's matches, except possible shards in a folder whose index also matched."""
    kept = list(paths)
    for index, shards in ((INDEX, SHARD_SUFFIXES), (KERAS_INDEX, ".weights.h5")):
        indexed = {posixpath.dirname(path) for path in paths if path.lower().endswith(index)}
        kept = [
            path
            for path in kept
            if posixpath.dirname(path) not in indexed or not path.lower().endswith(shards)
        ]
    return kept


def _without_later_parts(files: Files, paths: Collection[str]) -> Iterator[str]:
    """Yield the paths, except the later parts of a split GGUF whose first part is among them."""
    for path in paths:
        number, total = part_number(path)
        if total > 1:  # each part checks that the next exists, so that a missing one is noticed
            other_part(files, path, number % total + 1)
        follows = number > 1 and path.lower().endswith(".gguf")
        if not (follows and other_part(files, path, 1) in paths):
            yield path


def _reader(files: Files, path: str) -> Callable[[Files, str], list[Tensor]]:
    if found := find_format(files, path):
        return import_module(found.module, __package__).read
    from .paddle import forms

    if forms.is_model(files, path):
        return forms.read_weights
    refuse_with_advice(files, path)
    suffixes = ", ".join(known.suffixes[0] for known in FORMATS)
    raise UserError(
        f"is not in a weights format that bakein reads ({suffixes}, Paddle); "
        "if it is raw data, state its dtype and shape"
    )
