"""Recorded checkpoints, and ways to take them apart and damage them."""

import zipfile
from pathlib import Path

from hypothesis import strategies as st

from bakein.core.errors import UserError
from weights_support import read

CHECKPOINTS = Path(__file__).parents[1] / "fixtures" / "checkpoints"
_PATCHES = st.sampled_from([b"\0", b"\1", b"\xff" * 4, b"\x80" * 9, b"9" * 9]) | st.binary(
    max_size=3
)
EDITS = st.lists(st.tuples(st.integers(0, 5000), _PATCHES, st.booleans()), min_size=1, max_size=4)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def save_zip(path, parts, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def edited(original, edits):
    data = bytearray(original)
    for place, patch, inserted in edits:
        place %= len(data)
        data[place : place + (0 if inserted else len(patch) or 1)] = patch
    return bytes(data)


def assert_survives(path):
    """Reading the file gives whole tensors, or an error that names a file."""
    try:
        for tensor in read(path).values():
            assert tensor.nbytes > 1 << 20 or len(tensor.data()) == tensor.nbytes
    except UserError as error:
        assert error.path
