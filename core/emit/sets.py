"""Assets that C finds by name: kernels, shaders and sets of blobs, and all that is packed."""

from itertools import chain
from typing import Literal, NamedTuple

from ..ctext import identifier
from ..files import Files
from ..output import Output
from .archiver import Archiver, Contents
from .arrays import POINTER_BYTES, Array, size_in_binary
from .assets import Catalog, Plan
from .encodings import ENCODINGS
from .file_names import runtime_file, shard_file
from .storage import Storage
from .store import distinct, from_template, store

_POSITION_BYTES = 4

# Whether a NUL follows each asset, and if so whether NAME_size counts it.
Nul = Literal["none", "uncounted", "counted"]


class Interface(NamedTuple):
    """The C that a kind puts in front of its archives."""

    header: Output
    template: str  # of NAME.c; it includes sets/reader.c.j2
    values: dict[str, object] = {}  # noqa: RUF012
    hashes: bool = False
    nul: Nul = "none"
    wide: bool = True  # whether the runtime gets the widest vectors, which only large data repays


def plan_set(
    target: str,
    catalog: Catalog,
    storage: Storage,
    files: Files,
    nul: Nul = "none",
    wide: bool = False,
    shard_bytes: int | None = None,
) -> Plan:
    """Plan a set, whose header has NAME_count, _name, _size, _hash and _decrypt."""
    values = {"prefix": identifier(target), "storage": storage, "nul": nul}
    header = from_template(f"{target}.h", "sets/set.h.j2", "options alone", **values)
    interface = Interface(header, "sets/set.c.j2", hashes=True, nul=nul, wide=wide)
    return plan_archives(target, catalog, interface, storage, files, shard_bytes)


def plan_archives(
    target: str,
    catalog: Catalog,
    interface: Interface,
    storage: Storage,
    files: Files,
    shard_bytes: int | None = None,
) -> Plan:
    """Plan the archives and the C that reads them. An asset's bytes affect only its shard."""
    prefix = identifier(target)
    archiver = Archiver(
        catalog, Contents(interface.hashes, interface.nul != "none"), storage, files
    )
    split = archiver.split(shard_bytes or ENCODINGS[storage.encoding].shard_bytes)
    shards = archiver.shards(split)

    # Only our reader uses an archive, and nobody would want to see its bytes as numbers.
    encoding = "string" if storage.encoding == "auto" else storage.encoding
    private = storage._replace(encoding=encoding, export=False)
    arrays: list[Array] = []
    sources: list[Output] = []
    for index, shard in enumerate(shards):
        name, file = f"{prefix}_shard{index}", shard_file(target, index, storage)
        size, content = shard.summary.size, shard.summary.tag
        arrays.append(Array.of_bytes(prefix, name, size, lambda s=shard: s.archive().chunks()))
        sources += store(target, file, arrays[-1:], {name: content}, private)

    values = {"target": target, "prefix": prefix, "storage": storage, "nul": interface.nul}
    values |= {"archives": arrays, "positions": split.positions, **interface.values}
    fingerprint = f"{interface.header.fingerprint} {split.digest}"
    reader = from_template(f"{target}.c", interface.template, fingerprint, **values)
    index_bytes = POINTER_BYTES * len(arrays) + _POSITION_BYTES * len(split.positions)
    return Plan(
        [interface.header, reader, *_runtime(target, storage, interface.wide), *distinct(sources)],
        size_in_binary(arrays, storage) + index_bytes,
        lambda: chain.from_iterable(map(archiver.stored, shards)),
    )


def _runtime(target: str, storage: Storage, wide: bool) -> list[Output]:
    if not storage.packed:
        return []
    values = {"encrypted": storage.encrypted, "compressed": storage.compressed, "wide": wide}
    file, template = runtime_file(target), "runtime/runtime.c.j2"
    return [from_template(file, template, "options alone", p=identifier(target), **values)]
