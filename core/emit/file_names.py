"""The names of a target's files. Every run asks for them, so this module imports little."""

from .encodings import ENCODINGS
from .storage import Storage


def shard_file(target: str, index: int, storage: Storage) -> str:
    return f"{target}_shard{index}{ENCODINGS[storage.encoding].suffix}"


def payload_file(target: str, digest: str) -> str:
    """Name a payload by its content, so that no include path or cache can pick a wrong one."""
    return f"{target}_{digest}.bin"


def runtime_file(target: str) -> str:
    return f"{target}_runtime.c"


def size_file(target: str) -> str:
    return f"{target}_size.c"


def archive_files(target: str, storage: Storage) -> list[str]:
    """Return the files of a set or a packed target, apart from payloads."""
    runtime = [runtime_file(target)] * storage.packed
    return [f"{target}.h", f"{target}.c", *runtime, *_shard_files(target, storage)]


def params_files(target: str, storage: Storage, table: bool) -> list[str]:
    """Return the files of a params target, apart from payloads."""
    if storage.packed:
        return archive_files(target, storage)
    return [f"{target}.h", *[f"{target}.c"] * table, *_shard_files(target, storage)]


def blob_files(target: str, storage: Storage, symbol: str | None) -> list[str]:
    """Return the files of a single blob, apart from payloads. The last one holds the data."""
    if storage.packed:
        return archive_files(target, storage._replace(shards=1))
    source = shard_file(target, 0, storage)
    source = f"{target}.c" if source.endswith(".c") else source
    return [f"{target}.h", *[size_file(target)] * bool(symbol), source]


def _shard_files(target: str, storage: Storage) -> list[str]:
    return [shard_file(target, index, storage) for index in range(storage.shards or 1)]
