"""Opens the files that hold other files: zips, such as an APK or IPA, and fat Mach-O files."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import UserError
from ..tensors.formats.zips import ZIP_MAGIC, DeflatedMember, read_members
from ..tensors.formats.zips import Member as ZipMember
from .images import mach_machine

MAX_DEPTH = 4
MAX_MEMBERS = 500_000
MAX_INFLATED_MEMBER, MAX_TOTAL_BYTES = 4 << 30, 32 << 30
_FAT_SLICES = {b"\xca\xfe\xba\xbe": ">IIII4x", b"\xca\xfe\xba\xbf": ">IIQQ8x"}
_MAX_SLICES = 30  # a Java class has the same magic, and then its version, which is 45 or more
# The first bytes of the encodings that `verify` does not undo, with the advice for each.
_ENCODED = {
    rb":[0-9A-Fa-f]{10,}\r?\n": "Intel HEX; convert it with `objcopy -I ihex -O binary`",
    rb"S[0-3][0-9A-Fa-f]{8,}\r?\n": "in S-records; convert it with `objcopy -I srec -O binary`",
    rb"UF2\nWQ]\x9e": "UF2; convert it to raw bytes",
    rb"\x1f\x8b\x08|\xfd7zXZ\0|\x28\xb5\x2f\xfd|BZh[1-9]1AY": "compressed; unpack it",
}


class Member(NamedTuple):
    path: str  # such as app.apk!lib/x86/libapp.so
    name: str  # such as libapp.so
    data: memoryview
    is_package: bool = False


class Unpacker:
    def __init__(self) -> None:
        self._count = self._bytes = 0

    def members(self, file: Member, depth: int = 0) -> Iterator[Member]:
        """Yield all that the file holds, and then the file itself."""
        is_zip = file.data[:4] == ZIP_MAGIC
        inner = self._unzipped(file) if is_zip else _slices(file)
        if (is_zip or inner) and depth == MAX_DEPTH:
            raise UserError(f"packages are nested more than {MAX_DEPTH} deep", file.path)
        for member in inner:
            yield from self.members(member, depth + 1)
        yield file._replace(is_package=is_zip or bool(inner))

    def _unzipped(self, file: Member) -> Iterator[Member]:
        members = read_members(file.path, file.data)
        self._count += len(members)
        self._bytes += sum(member.size for member in members)
        if self._count > MAX_MEMBERS or self._bytes > MAX_TOTAL_BYTES:
            limits = f"{MAX_MEMBERS:,} files or {MAX_TOTAL_BYTES >> 30} GiB"
            raise UserError(f"holds more than {limits}; verify its programs one by one", file.path)
        for member in members:
            if isinstance(member, DeflatedMember) and member.size > MAX_INFLATED_MEMBER:
                cause = f"{member.name!r} inflates to over {MAX_INFLATED_MEMBER >> 30} GiB"
                raise UserError(f"{cause}; unzip it, and verify that file", file.path)
        for member in members:
            yield Member(f"{file.path}!{member.name}", member.name.split("/")[-1], _read(member))


def refuse_encoded(file: Member) -> None:
    """Refuse an encoded file, which would hide both its assets and its leaks from the search."""
    for start, advice in _ENCODED.items():
        if re.match(start, file.data[:1024]):
            raise UserError(f"is {advice}, and verify the result", file.path)


def _read(member: ZipMember) -> memoryview:
    if not isinstance(member, DeflatedMember):
        return memoryview(member.pieces()[0])
    data = bytearray()
    for piece in member.pieces():
        data += piece
    return memoryview(data)


def _slices(file: Member) -> list[Member]:
    layout, count = _FAT_SLICES.get(bytes(file.data[:4])), int.from_bytes(file.data[4:8])
    if not layout or count > _MAX_SLICES:
        return []
    end = 8 + count * struct.calcsize(layout)
    rows = list(struct.iter_unpack(layout, file.data[8:end])) if end <= len(file.data) else None
    if rows is None or any(start + size > len(file.data) for _, _, start, size in rows):
        raise UserError("is a fat Mach-O file that is cut short or damaged", file.path)
    return [
        Member(f"{file.path}!{mach_machine(cpu, variant)}", file.name, file.data[at : at + size])
        for cpu, variant, at, size in rows
    ]
