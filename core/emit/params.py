"""Tensors as a header, a table that finds them by name, and shards that hold their data."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain

from ..ctext import identifier, name_bytes
from ..digests import digest_chunks
from ..errors import UserError
from ..files import Files
from ..tensors.dtypes import DTYPES
from ..tensors.tensor import Tensor
from .arrays import POINTER_BYTES, Array, dtype_tag, layout_digest, size_in_binary
from .assets import Asset, Catalog, Plan, StoredAsset
from .encodings import ENCODINGS
from .file_names import shard_file
from .shards import default_shards, map_shards, shard_of
from .storage import Storage
from .store import distinct, from_template, store
from .symbols import symbols

MAX_NAME_LENGTH = 1000  # bytes; even as escapes, its string stays within every compiler's limit
_TENSOR_COST = 1024  # a definition takes a compiler as long as this many bytes of strings
_ROW_BYTES = 24 + 2 * POINTER_BYTES  # a `bakein_tensor` whose `data` is NULL


def plan_params(
    target: str, tensors: Sequence[Tensor], storage: Storage, files: Files, table: bool = True
) -> Plan:
    """Plan a params target. The tensors' order makes no difference."""
    prefix = identifier(target)
    arrays = _arrays(prefix, tensors)
    total = sum(array.nbytes for array in arrays)
    shard_bytes = ENCODINGS[storage.encoding].shard_bytes
    count = storage.shards or default_shards(total + _TENSOR_COST * len(arrays), shard_bytes)
    shards: list[list[Array]] = [[] for _ in range(count)]
    for array in arrays:
        shards[shard_of(array.tensor.name, count)].append(array)
    digests: dict[str, str] = {}
    for found in map_shards(partial(_digests, endian=storage.endian), shards, total, len(arrays)):
        digests |= found

    def asset_of(array: Array) -> Asset:
        chunks = partial(array.stored, storage.endian)
        return Asset(array.tensor.name, array.nbytes, digests[array.name], chunks)

    layout = layout_digest(arrays)
    values = {"target": target, "prefix": prefix, "arrays": arrays, "table": table}
    values["storage"] = storage
    values["tags"] = {name.upper(): dtype_tag(dtype) for name, dtype in DTYPES.items()}
    values["starts"] = list(accumulate((len(array.tensor.shape) for array in arrays), initial=0))
    header = from_template(f"{target}.h", "arrays/params.h.j2", layout, **values)
    table_bytes = _table_bytes(arrays, storage) if table else 0
    if storage.packed:
        from .sets import Interface, plan_archives  # it loads OpenSSL

        catalog = Catalog.of(map(asset_of, arrays))
        interface = Interface(header, "sets/params.c.j2", values)
        plan = plan_archives(target, catalog, interface, storage, files)
        return plan._replace(size=plan.size + table_bytes)

    def stored() -> Iterator[StoredAsset]:
        for array in arrays:
            asset, alignment = asset_of(array), array.alignment(storage)
            yield StoredAsset(asset, asset.size, asset.chunks, alignment, symbol=array.symbol)

    sources = chain.from_iterable(
        store(target, shard_file(target, index, storage), shard, digests, storage)
        for index, shard in enumerate(shards)
    )
    lookup = [from_template(f"{target}.c", "arrays/params.c.j2", layout, **values)] * table
    size = size_in_binary(arrays, storage) + table_bytes
    return Plan([header, *lookup, *distinct(sources)], size, stored)


def _arrays(prefix: str, tensors: Sequence[Tensor]) -> list[Array]:
    """Return the arrays in the order of their names' bytes, by which the table is searched."""
    named = {name_bytes(tensor.name): tensor for tensor in tensors}
    if len(longest := max(named, key=len)) > MAX_NAME_LENGTH:
        raise UserError(
            f"the name of tensor {named[longest].name[:40]!r}... is over {MAX_NAME_LENGTH} bytes "
            "long; shorten it, or exclude the tensor"
        )
    ordered = [named[name] for name in sorted(named)]
    found = symbols(prefix, [tensor.name for tensor in ordered])
    return [Array.of(tensor, prefix, name) for tensor, name in zip(ordered, found, strict=True)]


def _digests(arrays: Sequence[Array], endian: str) -> dict[str, str]:
    return {array.name: digest_chunks(array.stored(endian)) for array in arrays}


def _table_bytes(arrays: Sequence[Array], storage: Storage) -> int:
    """Return the most that the table takes: its rows, the names and the shapes."""
    row_bytes = _ROW_BYTES + (0 if storage.packed else POINTER_BYTES - 8)
    names = sum(len(name_bytes(array.tensor.name)) + 1 for array in arrays)
    return row_bytes * len(arrays) + names + 8 * sum(len(array.tensor.shape) for array in arrays)
