"""Reads the tensors of a `.h5`, `.weights.h5`, `.weights.json` or `.keras` file."""

import re

from ....documents import read_json
from ....errors import UserError, about
from ....files import Files
from ...scratch import gathered
from ...sidecars import sidecar
from ...tensor import Tensor
from ..zips import ZIP_MAGIC, StoredMember, read_members
from .hdf5 import Hdf5, read_hdf5
from .names import name_by_layer

_WEIGHTS = "model.weights.h5"
_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5")


def read(files: Files, path: str) -> list[Tensor]:
    """Return the weights, each named by its layer."""
    if path.lower().endswith(".json"):
        return name_by_layer(*_read_shards(files, path))
    if (shard := _SHARD.fullmatch(path)) and files.is_file(index := f"{shard[1]}.weights.json"):
        # A layer that is cut in two would have its weights misnamed.
        raise UserError(f"is one shard of a model; name its index, {index}")
    data = files.map(path)
    read_file = _read_archive if data[:4] == ZIP_MAGIC else read_hdf5
    return name_by_layer(*read_file(path, data))


def _read_archive(path: str, data: memoryview) -> Hdf5:
    for member in read_members(path, data):
        if member.name == _WEIGHTS:
            if isinstance(member, StoredMember):
                return read_hdf5(path, member.data, verify=member.pieces)
            return read_hdf5(path, gathered(member.pieces(), member.size))
    raise UserError(f"is a zip archive with no {_WEIGHTS} in it, so it is not a Keras model")


def _read_shards(files: Files, path: str) -> Hdf5:
    """Read the shards that an index names as one file, since a layer can span several."""
    index = read_json(files, path)
    layers = index.get("weight_map") if isinstance(index, dict) else None
    homes = list(layers.values()) if isinstance(layers, dict) else []
    names = [name for home in homes for name in (home if isinstance(home, list) else [home])]
    if not names or not all(isinstance(name, str) for name in names):
        raise UserError('is not an index of Keras\': it needs a "weight_map" from layers to files')
    whole = Hdf5([], {})
    for name in sorted(set(names)):
        with about(shard := sidecar(files, path, name)):
            tensors, labels = read_hdf5(shard, files.map(shard))
        whole.tensors.extend(tensors)
        whole.labels.update(labels)
    return whole
