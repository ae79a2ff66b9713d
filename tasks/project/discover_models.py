"""Proposes a blob for each file that a runtime loads whole, and params for other weights."""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from ...core.files import Files
from ...core.tensors.formats import INDEX, KERAS_INDEX, SHARD_SUFFIXES, find_format, read_tensors
from ...core.tensors.formats.paddle.forms import is_model
from ...core.tensors.sidecars import part_number
from .proposal import Proposal, name_for, or_none
from .training_state import only_weights

_LOADED_WHOLE = (".tflite", ".onnx", ".gguf", ".pte", ".ptl", ".ort", ".mnn")
_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".pdparams")
# Other files have these suffixes too, so the first bytes decide.
_MAYBE_CHECKPOINTS = (".bin", ".tar", ".th", ".jit", ".torchscript")
_WEIGHTS = (".safetensors", ".npz", ".h5", ".hdf5", ".keras", KERAS_INDEX)
_KERAS_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5")
_INDEXES = tuple(suffix + INDEX for suffix in SHARD_SUFFIXES)
_PADDLE = re.compile(r"(?i).*\.(nb|pdmodel)|__model__|model")
_NCNN_TEXT_MAGIC, _NCNN_BINARY_MAGIC = b"7767517", (7767517).to_bytes(4, "little")
_GGUF_ALIGNMENT = 32


def model_proposals(files: Files, paths: list[str]) -> Iterator[Proposal]:
    indexed = {posixpath.dirname(path) for path in paths if path.lower().endswith(_INDEXES)}
    arrays: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for path in paths:
        folder, name = posixpath.split(path)
        if name.lower().endswith(".npy"):
            arrays[folder, name[-4:]].append(path)
        elif not (folder in indexed and name.lower().endswith(SHARD_SUFFIXES)):
            yield from _for_file(files, path)
    for (folder, suffix), (first, *others) in arrays.items():
        source = posixpath.join(glob.escape(folder), f"*{suffix}") if others else first
        yield Proposal("params", name_for(source), {"source": source})


def _for_file(files: Files, path: str) -> Iterator[Proposal]:
    def proposal(kind: str) -> Proposal:
        return Proposal(kind, name_for(path), {"source": path})

    if (shard := _KERAS_SHARD.fullmatch(path)) and files.is_file(shard[1] + KERAS_INDEX):
        return  # its index stands for it
    name = posixpath.basename(path).lower()
    number, parts = part_number(path)
    if name.endswith(".gguf"):
        if parts == 1:
            yield proposal("blobs").plus(align=_GGUF_ALIGNMENT)
        elif number == 1:  # no runtime loads a split model from memory
            yield proposal("params")
    elif name.endswith(_LOADED_WHOLE):
        yield proposal("blobs")
    elif name.endswith((".param", ".param.bin")):
        yield from _ncnn(files, path)
    elif name.endswith(_WEIGHTS + _INDEXES):
        yield from _weights(files, proposal("params"), nested=False)
    elif name.endswith(_CHECKPOINTS) or (
        name.endswith(_MAYBE_CHECKPOINTS) and or_none(find_format, files, path)
    ):
        yield from _weights(files, proposal("params"), nested=True)
    elif _PADDLE.fullmatch(name) and or_none(is_model, files, path):
        yield proposal("models")._replace(instead=(proposal("params"),))


def _ncnn(files: Files, path: str) -> Iterator[Proposal]:
    """Yield blobs for a network's description, which ncnn reads up to a NUL, and its weights."""
    start = bytes((or_none(Files.map, files, path) or b"")[:8])
    if not start.startswith((_NCNN_TEXT_MAGIC, _NCNN_BINARY_MAGIC)):
        return
    name, stem = name_for(path), path[: path.lower().rindex(".param")]
    is_text = start.startswith(_NCNN_TEXT_MAGIC)
    if not is_text and files.is_file(f"{stem}.param"):  # the same network twice
        return
    yield Proposal("blobs", f"{name}_param", {"source": path} | ({"nul": True} if is_text else {}))
    if files.is_file(weights := f"{stem}.bin"):
        yield Proposal("blobs", f"{name}_bin", {"source": weights})


def _weights(files: Files, params: Proposal, nested: bool) -> Iterator[Proposal]:
    """Yield the proposal without an optimiser's state, unless that is all that the file holds."""
    tensors = or_none(read_tensors, files, params.table["source"]) or []
    if (keys := only_weights([tensor.name for tensor in tensors], nested)) is not None:
        yield params.plus(**keys)
