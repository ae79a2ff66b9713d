"""PyTorch's storages: the flat runs of elements that its tensors are views of."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ....binary.cursor import Cursor
from ....errors import UserError
from ....files import Bytes
from ...dtypes import DTYPES
from .inert import Inert, Pickle, load

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# Each storage class's type, and the bytes of one element.
STORAGE_TYPES = {
    f"{kind}Storage": (dtype, DTYPES[dtype].block_bytes if dtype in DTYPES else 1)
    for kind, dtype in {
        "Untyped": "uint8",
        "Bool": "bool",
        "Byte": "uint8",
        "Char": "int8",
        "Short": "int16",
        "Int": "int32",
        "Long": "int64",
        "Half": "float16",
        "BFloat16": "bfloat16",
        "Float": "float32",
        "Double": "float64",
        "ComplexFloat": "complex64",
        "ComplexDouble": "complex128",
        "QInt8": "int8",
        "QUInt8": "uint8",
        "QInt32": "int32",
        "QUInt4x2": "quint4x2",
        "QUInt2x4": "quint2x4",
    }.items()
}


class Storage(NamedTuple):
    size: int  # in bytes
    pieces: Callable[[], Iterable[Bytes]]


def next_pickle(cursor: Cursor, tensors: dict[str, Inert] | None = None) -> Pickle:
    """Load the pickle at the cursor, and move past it."""
    start = cursor.position
    loaded = load(cursor.take(cursor.remaining), tensors)
    cursor.position = start + loaded.size
    return loaded


def next_storage(cursor: Cursor, kind: str) -> Storage:
    """Read a count of elements and then the elements, which are little-endian on any machine."""
    data = cursor.take(cursor.number("Q") * STORAGE_TYPES[kind][1])
    return Storage(len(data), lambda: (data,))


def read_legacy(data: memoryview) -> tuple[Pickle, dict[str, Storage]]:
    """Read the format before release 1.6: five pickles, and then the storages."""
    cursor = Cursor(data)
    _magic, _version, _platform, main, keys = (next_pickle(cursor) for _ in range(5))
    kinds = {}
    for persistent_id in main.persistent_ids:
        match persistent_id:
            case ("storage", Inert(kind), str() as key, *_) if kind in STORAGE_TYPES:
                kinds.setdefault(key, kind)
    storages = {}
    for key in keys.value if isinstance(keys.value, list) else ():
        if not isinstance(key, str) or key not in kinds:
            raise UserError("is damaged: it lists a storage of no known type")
        storages[key] = next_storage(cursor, kinds[key])
    return main, storages


def read_embedded(saved: str | memoryview, is_text: bool) -> tuple[Any, dict[str, Storage]]:
    """Read a storage as `pickle.dump` saves one: as a whole file of the legacy format.

    Up to protocol 2 the file is text, with a character for each byte.
    """
    if is_text or isinstance(saved, str):
        try:
            text = saved if isinstance(saved, str) else str(saved, "utf-8")
            saved = memoryview(text.encode("latin-1"))
        except UnicodeError:
            raise UserError("is damaged: a storage in it is not made of bytes") from None
    main, storages = read_legacy(saved)
    return main.value, storages
