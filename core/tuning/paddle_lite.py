"""Paddle-Lite's OpenCL tune cache: a FlatBuffer of keys, each with signed 32-bit values."""

from ..binary import flatbuffer
from ..errors import UserError
from .table import Setting, Settings, encoded

_PAIRS = 0  # the root's only slot
_KEY, _VALUES = 0, 1
_MAX_ROOT_OFFSET = 32


def recognises(head: bytes) -> bool:
    """Return whether the root table comes early and has one slot. The format has no identifier."""
    root = int.from_bytes(head[:4], "little")
    vtable = root - int.from_bytes(head[root : root + 4], "little", signed=True)
    return root <= _MAX_ROOT_OFFSET and vtable >= 4 and head[vtable : vtable + 2] == b"\6\0"


def read(data: bytes) -> Settings:
    """Return the values of each of the cache's keys."""
    settings: Settings = {}
    for pair in flatbuffer.root(data).tables(_PAIRS):
        if not pair.has(_KEY):
            raise UserError("is damaged, or not a Paddle-Lite tune cache: an entry has no key")
        settings[encoded(pair.string(_KEY))] = Setting(pair.scalars(_VALUES, "i"))
    return settings
