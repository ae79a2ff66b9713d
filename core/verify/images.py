"""Where the bytes of a program, an object or a static library will lie in memory."""

import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import UserError

_PAGE, _WINDOWS_BASE_ALIGNMENT, _FIXED = 1 << 12, 1 << 16, 1 << 62
_ELF_OBJECT, _ELF_EXECUTABLE, _ELF_LOAD, _ELF_NO_BITS, _ELF_ALLOCATED = 1, 2, 1, 8, 2
_ELF_SYMBOL_TABLES, _ELF_DATA, _ELF_SPECIAL_SECTIONS = (2, 11), 1, 0xFF00
_MAX_SYMBOL_BYTES = 256
_MACH_OBJECT, _MACH_DEBUG_SYMBOLS, _MACH_SEGMENTS = 1, 10, (0x1, 0x19)
_MACH_ZERO_FILLED = (0x1, 0xC, 0x12)
_MACH_MAGICS = (b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe")
_COFF_MAGICS = (b"\x4c\x01", b"\x64\x86", b"\x64\xaa", b"\xc4\x01")
_PE_64_MAGIC = b"\x0b\x02"
_AR_MAGIC, _THIN_AR_MAGIC, _AR_HEADER_BYTES = b"!<arch>\n", b"!<thin>\n", 60
_MACH_CPUS = {7: "x86", 0x1000007: "x86_64", 12: "arm", 0x100000C: "arm64", 0x200000C: "arm64_32"}


class Region(NamedTuple):
    """A stretch of the file that is loaded at `address` plus a multiple of `base_alignment`."""

    start: int
    size: int
    address: int = 0
    base_alignment: int = 1
    is_section: bool = False  # in an object file; a linker gives it only `base_alignment`

    def aligns(self, offset: int, alignment: int) -> bool | None:
        """Whether the byte at this offset of the file is aligned, or None if we cannot tell."""
        if self.distance_to_aligned(offset, alignment):
            return False
        if alignment <= self.base_alignment:
            return True
        return False if self.is_section else None

    def distance_to_aligned(self, offset: int, alignment: int) -> int:
        """Return the distance to the next byte that may be aligned."""
        return (self.start - self.address - offset) % min(alignment, self.base_alignment)


class Symbol(NamedTuple):
    name: bytes
    offset: int  # in the file
    size: int


class Image(NamedTuple):
    machine: str | None  # None for bytes in no format that we know, such as raw firmware
    regions: list[Region]  # sorted
    symbols: Sequence[Symbol] = ()  # data symbols, from ELF only: no other format has their sizes

    def region_of(self, offset: int, size: int) -> Region | None:
        """Return the region that holds these bytes, or None if they are not loaded."""
        index = bisect_right(self.regions, offset, key=lambda region: region.start)
        region = self.regions[index - 1] if index else None
        return region if region and offset + size <= region.start + region.size else None

    def offset_of(self, pointer: int) -> int | None:
        """Return where in the file a pointer leads. Mach-O keeps flags in its upper 32 bits."""
        for region in self.regions if self.machine and pointer else ():
            distance = (pointer - region.address) % (1 << 32)
            if distance < region.size and not region.is_section:
                return region.start + distance
        return None


class _ElfSection(NamedTuple):
    form: int
    flags: int
    address: int
    start: int
    size: int
    link: int
    alignment: int
    entry_size: int

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _ELF_ALLOCATED) and self.form != _ELF_NO_BITS


def read_image(data: memoryview) -> Image:
    """Return the file's image. With headers that are unknown or damaged, it counts as raw."""
    if data[:8] == _THIN_AR_MAGIC:
        raise UserError(
            "is a thin archive, which only names its objects; verify the program, or the library "
            "that `cmake --install` writes"
        )
    try:
        image = _library(data) if data[:8] == _AR_MAGIC else _program(data)
    except (struct.error, ValueError, OverflowError, IndexError):
        image = _raw(data)
    return image._replace(regions=sorted(region for region in image.regions if region.size))


def mach_machine(cpu: int, variant: int) -> str:
    name = _MACH_CPUS.get(cpu, f"cpu{cpu}")
    return "arm64e" if name == "arm64" and variant & 0xFF == 2 else name


def _raw(data: memoryview) -> Image:
    return Image(None, [Region(0, len(data))])


def _program(data: memoryview) -> Image:
    magic = bytes(data[:4])
    if magic == b"\x7fELF":
        return _elf(data)
    if magic in _MACH_MAGICS:
        return _mach(data)
    if magic[:2] == b"MZ":
        (start,) = struct.unpack_from("<I", data, 0x3C)
        return _coff(data, start + 4) if data[start : start + 4] == b"PE\0\0" else _raw(data)
    if magic[:2] in _COFF_MAGICS and data[16:18] == b"\0\0":  # an object has no optional header
        return _coff(data, 0)
    return _raw(data)


def _library(data: memoryview) -> Image:
    machine, regions, symbols, start = None, [], [], len(_AR_MAGIC)
    while start + _AR_HEADER_BYTES <= len(data):
        header = bytes(data[start : start + _AR_HEADER_BYTES])
        size = int(header[48:58])
        name_size = int(header[3:16]) if header.startswith(b"#1/") else 0  # BSD's long names
        if not 0 <= name_size <= size:
            raise ValueError("a member has an impossible size")
        start, end = start + _AR_HEADER_BYTES + name_size, start + _AR_HEADER_BYTES + size
        # A symbol table starts with a count, which could pass for the magic of a COFF object.
        is_table = header.startswith((b"/ ", b"// "))
        member = (_raw if is_table else _program)(data[start:end])
        machine = machine or member.machine
        regions += [region._replace(start=start + region.start) for region in member.regions]
        symbols += [symbol._replace(offset=start + symbol.offset) for symbol in member.symbols]
        start = end + end % 2
    return Image(machine, regions, symbols)


def _elf(data: memoryview) -> Image:
    word_size, byte_order = struct.unpack_from("BB", data, 4)
    wide, order = word_size == 2, ">" if byte_order == 2 else "<"
    word = "Q" if wide else "I"
    header = struct.unpack_from(f"{order}HHI3{word}I5H", data, 16)
    kind, cpu, _, _, segments_at, sections_at, _, _, _, segment_count, _, section_count = header
    machine = f"ELF machine {cpu}, {64 if wide else 32}-bit"
    layout = f"{order}4xI{word}{word}{word}{word}I4x{word}{word}"
    if sections_at and not section_count:  # a count over 65,279 is in the first section's size
        section_count = _ElfSection(*struct.unpack_from(layout, data, sections_at)).size
    sections = [_ElfSection(*row) for row in _table(data, sections_at, section_count, layout)]
    if kind == _ELF_OBJECT:
        regions = [
            Region(section.start, section.size, 0, section.alignment or 1, is_section=True)
            for section in sections
            if section.is_loaded
        ]
    else:
        layout = order + ("I4xQQ8xQ8xQ" if wide else "III4xI8xI")
        segments = _table(data, segments_at, segment_count, layout)
        regions = [
            Region(start, size, address, _FIXED if kind == _ELF_EXECUTABLE else alignment or 1)
            for form, start, address, size, alignment in segments
            if form == _ELF_LOAD
        ]
    return Image(machine, regions, list(_elf_symbols(data, sections, order, wide)))


def _elf_symbols(
    data: memoryview, sections: list[_ElfSection], order: str, wide: bool
) -> Iterator[Symbol]:
    layout = order + ("IBxHQQ" if wide else "IIIBxH")
    for table in [section for section in sections if section.form in _ELF_SYMBOL_TABLES][:2]:
        names = bytes(data[sections[table.link].start :][: sections[table.link].size])
        if b"__asan_" in names:  # clang counts AddressSanitizer's padding in a symbol's size
            return
        for row in _table(data, table.start, table.size // struct.calcsize(layout), layout):
            name_at, info, index, value, size = row if wide else (row[0], *row[3:], *row[1:3])
            in_section = index < min(len(sections), _ELF_SPECIAL_SECTIONS)
            if info & 0xF == _ELF_DATA and in_section and (section := sections[index]).is_loaded:
                name = names[name_at : name_at + _MAX_SYMBOL_BYTES].partition(b"\0")[0]
                yield Symbol(name, section.start + value - section.address, size)


def _mach(data: memoryview) -> Image:
    wide = data[:4] == _MACH_MAGICS[1]
    cpu, variant, kind, command_count = struct.unpack_from("<4I", data, 4)
    if kind == _MACH_DEBUG_SYMBOLS:
        return _raw(data)
    segment, section = ("<64xI4x", "<32xQQII8xI12x") if wide else ("<48xI4x", "<32xIIII8xI8x")
    machine, regions, at = mach_machine(cpu, variant), [], 32 if wide else 28
    page = 4 * _PAGE if machine.startswith("arm64") else _PAGE
    for _ in range(command_count):
        command, command_size = struct.unpack_from("<II", data, at)
        if command_size < 8:
            raise ValueError("a load command is too short")
        if command in _MACH_SEGMENTS:
            body = data[at : at + command_size]
            (count,) = struct.unpack_from(segment, body)
            regions += [
                Region(start, size, 0, 1 << min(power, 62), is_section=True)
                if kind == _MACH_OBJECT
                else Region(start, size, address, page)
                for address, size, start, power, flags in _table(
                    body, struct.calcsize(segment), count, section
                )
                if flags & 0xFF not in _MACH_ZERO_FILLED
            ]
        at += command_size
    return Image(machine, regions)


def _coff(data: memoryview, at: int) -> Image:
    cpu, count, optional_size = struct.unpack_from("<HH12xH2x", data, at)
    regions, base = [], 0
    if optional_size:
        is_wide = data[at + 20 : at + 22] == _PE_64_MAGIC
        (base,) = struct.unpack_from("<24xQ" if is_wide else "<28xI", data, at + 20)
    for address, size, start, flags in _table(data, at + 20 + optional_size, count, "<12xIII12xI"):
        if start and start + size > len(data):
            raise ValueError("a section lies outside the file")
        if start and optional_size:
            regions.append(Region(start, size, base + address, _WINDOWS_BASE_ALIGNMENT))
        elif start:
            power = (flags >> 20 & 0xF or 5) - 1  # 16 bytes, unless the flags say otherwise
            regions.append(Region(start, size, 0, 1 << power, is_section=True))
    return Image(f"PE machine {cpu:#x}", regions) if regions else _raw(data)


def _table(data: memoryview, start: int, count: int, layout: str) -> Iterator[tuple[int, ...]]:
    if (end := start + count * struct.calcsize(layout)) > len(data):
        raise ValueError("a table lies outside the file")
    return struct.iter_unpack(layout, data[start:end])
