"""One file, whole: as an array of bytes, or packed behind NAME_decrypt."""

from itertools import chain

from ..ctext import identifier
from ..digests import digest_chunks
from ..files import Files
from .arrays import Array, size_in_binary
from .assets import Asset, Catalog, Plan, StoredAsset
from .file_names import blob_files, size_file
from .storage import Storage
from .store import from_template, store

_LENGTHS_BYTES = 8  # SYMBOL_len and SYMBOL_size


def plan_blob(
    target: str,
    asset: Asset,
    storage: Storage,
    files: Files,
    nul: bool = False,
    symbol: str | None = None,
) -> Plan:
    """Plan a blob. With `symbol`, its array and its size are linker symbols of that name."""
    prefix = identifier(target)
    chunks = (lambda: chain(asset.chunks(), [b"\0"])) if nul else asset.chunks
    array = Array.of_bytes(prefix, f"{prefix}_data", asset.size + nul, chunks)
    array = array._replace(symbol=symbol or array.symbol)
    values = {"target": target, "prefix": prefix, "storage": storage, "symbol": symbol}
    values |= {"array": array, "size": asset.size, "nul": nul}
    header = from_template(f"{target}.h", "arrays/blob.h.j2", str(asset.size), **values)
    if storage.packed:
        from .sets import Interface, plan_archives  # it loads OpenSSL

        interface = Interface(header, "sets/blob.c.j2", nul="uncounted" if nul else "none")
        catalog = Catalog.of([asset._replace(name=target)])  # a path would reach the binary
        return plan_archives(target, catalog, interface, storage._replace(shards=1), files)

    source = blob_files(target, storage, symbol)[-1]
    content = digest_chunks(chunks()) if nul else asset.digest
    outputs = [*store(target, source, [array], {array.name: content}, storage), header]
    size = size_in_binary([array], storage)
    if symbol:
        file = size_file(target)
        outputs.append(from_template(file, "arrays/size.c.j2", str(asset.size), **values))
        size += _LENGTHS_BYTES
    stored = StoredAsset(
        asset, asset.size, asset.chunks, storage.align, ending=b"\0" * nul, symbol=array.symbol
    )
    return Plan(outputs, size, lambda: [stored])
