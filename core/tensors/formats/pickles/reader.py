"""Reads the tensors of a PyTorch checkpoint, a Paddle checkpoint or a pickle of numpy arrays."""

import re
from dataclasses import replace

from ....errors import UserError
from ....files import Files
from ...limits import MAX_EXPANSION
from ...raw import stem
from ...tensor import Tensor
from ..zips import ZIP_MAGIC
from . import paddle
from .inert import load
from .names import Number, named_tensors
from .numpy_arrays import is_array, read_array
from .torch_files import Archive, Contents
from .torch_storages import LEGACY_MAGIC, read_legacy
from .torch_tensors import TorchTensors, scalar

_TAR = re.compile(rb"[^\x80].{256}ustar[\0 ]", re.DOTALL)
_MAX_REUSE = 64  # tied weights and expanded views make the tensors larger than their file


def read(files: Files, path: str) -> list[Tensor]:
    """Return every tensor and numpy array in the file."""
    data = files.map(path)
    tensors = _read_archive(path, data) if data[:4] == ZIP_MAGIC else _read_pickles(path, data)
    if not tensors:
        raise UserError("is a pickle that holds no tensors or numpy arrays")
    if sum(tensor.nbytes for tensor in tensors) > (limit := MAX_EXPANSION + _MAX_REUSE * len(data)):
        raise UserError(f"its views and shared tensors are over the limit of {limit:,} bytes")
    if path.lower().endswith(paddle.SUFFIXES):
        tensors = list(map(paddle.restore_bfloat16, tensors))
    return _mark_scales(tensors)


def _read_archive(path: str, data: memoryview) -> list[Tensor]:
    archive = Archive(path, data)
    tensors = _tensors(path, archive.contents("data"))
    if tensors or not archive.has("constants"):
        return tensors
    # Freezing turns a TorchScript module's weights into constants, which its code names so.
    constants = _tensors(path, archive.contents("constants"))
    return [replace(tensor, name=f"CONSTANTS.c{tensor.name}") for tensor in constants]


def _read_pickles(path: str, data: memoryview) -> list[Tensor]:
    if _TAR.match(data):
        from .torch_tar import read_tar  # tarfile is slow to import

        main, storages = read_tar(data)
    elif (first := load(data)).value == LEGACY_MAGIC:
        main, storages = read_legacy(data)
    elif first.size < len(data):
        raise UserError("has data after its pickle; save one dict of arrays in each file")
    else:
        main, storages = first, {}
    tensors = _tensors(path, Contents(main, TorchTensors(path, storages), {}))
    return paddle.join_slices(tensors, main.value)


def _tensors(path: str, contents: Contents) -> list[Tensor]:
    tensors = []
    for name, call in named_tensors(contents.pickle, contents.script_classes):
        name = name or stem(path)
        if isinstance(call, Number):
            tensors.append(scalar(name, call.args[0], call.name))
        elif is_array(call):
            tensors.append(read_array(path, name, call))
        else:
            tensors += contents.tensors.read(name, call)
    return tensors


def _mark_scales(tensors: list[Tensor]) -> list[Tensor]:
    """Mark each `scale` that has a `zero_point` beside it, so that no cast changes it."""
    scales = {
        tensor.name.removesuffix("zero_point") + "scale"
        for tensor in tensors
        if tensor.name.endswith("zero_point")
    }
    return [replace(t, is_scale=True) if t.name in scales else t for t in tensors]
