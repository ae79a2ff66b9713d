"""PyTorch's first format, a tar archive, which many of torchvision's published weights have."""

import struct
import tarfile

from ....binary.cursor import Cursor
from ....binary.mapped_stream import MappedStream
from ....errors import UserError
from ...limits import check_count
from .inert import Budget, Inert, Pickle
from .torch_storages import Storage, next_pickle, next_storage

_DAMAGE = (tarfile.TarError, struct.error, AttributeError, KeyError, TypeError, ValueError)


def read_tar(data: memoryview) -> tuple[Pickle, dict[str, Storage]]:
    """Return the main pickle, with its tensors in it as a later release would pickle them."""
    try:
        with tarfile.open(fileobj=MappedStream(data), mode="r:") as archive:
            parts = {m.name: Cursor(data[m.offset_data : m.offset_data + m.size]) for m in archive}
        storages, references = _read_storages(parts["storages"])
        return next_pickle(parts["pickle"], _read_tensors(parts["tensors"], references)), storages
    except (*_DAMAGE, OverflowError, RecursionError):
        raise UserError(
            "is a tar archive that is cut short or damaged, or that torch.save did not write"
        ) from None


def _read_storages(cursor: Cursor) -> tuple[dict[str, Storage], dict[str, tuple[Inert, int]]]:
    """Return the storages, and for each storage or view of one, its persistent id and offset."""
    storages, references = {}, {}
    for _ in range(next_pickle(cursor).value):
        key, device, kind = next_pickle(cursor).value
        storages[key := _key(key)] = next_storage(cursor, kind.name)
        references[key] = _call("persistent_id", ("storage", kind, key, device, None)), 0
        check_count(len(storages))
    for key, whole, start, _ in next_pickle(cursor).value:
        storage, offset = references[_key(whole)]
        references[_key(key)] = storage, offset + start
    return storages, references


def _read_tensors(cursor: Cursor, references: dict[str, tuple[Inert, int]]) -> dict[str, Inert]:
    tensors = {}
    for _ in range(next_pickle(cursor).value):
        key, storage_key, _ = next_pickle(cursor).value
        storage, start = references[_key(storage_key)]
        (rank,) = cursor.unpack("I4x")
        shape, strides = cursor.numbers("q", rank), cursor.numbers("q", rank)
        offset = start + cursor.number("q")
        if not rank:  # there were no scalars yet, so this is an empty tensor
            shape, strides = (0,), (1,)
        tensors[_key(key)] = _call("_rebuild_tensor", storage, offset, shape, strides)
        check_count(len(tensors))
    return tensors


def _key(address: int) -> str:
    """Return the text by which the main pickle refers to an object. Only a number is valid."""
    return f"{address:d}"


def _call(name: str, *args: object) -> Inert:
    return Inert("torch._utils", name, args, Budget(0))
