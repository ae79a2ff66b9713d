"""The index of a sharded checkpoint: a JSON file that says which shard holds each tensor."""

from importlib import import_module

from ...documents import read_json
from ...errors import UserError, about
from ...files import Files
from ..sidecars import sidecar
from ..tensor import Tensor
from . import SHARD_SUFFIXES


def read(files: Files, path: str) -> list[Tensor]:
    """Return the tensors of the shards that an index names. Other files play no part."""
    index = read_json(files, path)
    homes = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(homes, dict) or not all(isinstance(home, str) for home in homes.values()):
        raise UserError('is not an index: it needs a "weight_map" from tensor names to files')
    tensors = []
    for home in sorted(set(homes.values())):
        if not home.lower().endswith(SHARD_SUFFIXES):
            known = ", ".join(SHARD_SUFFIXES)
            raise UserError(f"names the shard {home!r}; only {known} shards can be read")
        module = ".safetensors" if home.lower().endswith(".safetensors") else ".pickles.reader"
        with about(shard := sidecar(files, path, home)):
            found = import_module(module, __package__).read(files, shard)
        tensors += [tensor for tensor in found if homes.get(tensor.name, home) == home]
    for name in sorted(homes.keys() - {tensor.name for tensor in tensors}):
        raise UserError(f"says that tensor {name!r} is in {homes[name]}, but it is not there")
    return tensors
