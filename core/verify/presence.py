"""Finds the assets in one program, library or firmware image."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from ..ctext import name_bytes
from ..emit.archive import name_in
from .archives import FoundEntry, find_entries
from .expected import Expected, Manifest, Wanted
from .images import Image, Symbol
from .probes import joined, offsets_of, offsets_of_part
from .search import Hits, holds
from .spans import Remainder, Spans
from .tables import Row, find_tables

Status = Literal["present", "misaligned", "missing", "unjudged"]
_MIN_NAME_BYTES, _NAMES_TRIED = 5, 16  # a shorter name could be there by chance
_SYMBOL = re.compile(rb"(bakein\d+_\w+)\0")
_STRING = re.compile(rb"[ -~]{4,}")


class Finding(NamedTuple):
    status: Status
    reason: str = ""
    offset: int | None = None
    aligned: bool | None = None
    proves_target: bool = False  # whether it shows that this program has the target linked in
    may_be_unused: bool = False


_ABSENT = Finding("missing", may_be_unused=True)
_EMPTY = Finding("present", aligned=True)


class AssetFinder:
    def __init__(self, manifest: Manifest, data: memoryview, image: Image) -> None:
        self._manifest, self._data, self._image = manifest, data, image
        self._claimed = Spans()  # the bytes of the assets that have been found so far
        # Arrays with equal bytes share one iterator of offsets, so that each takes another copy.
        self._offsets: dict[object, Iterator[int]] = {}

    def findings(self) -> dict[Wanted, Finding]:
        manifest = self._manifest
        entries = find_entries(self._data) if manifest.entries else {}
        found = {each: self._entry(each, entries) for each in manifest.entries}
        symbols = {symbol.name.decode("latin-1"): symbol for symbol in self._image.symbols}
        for each in manifest.arrays:
            if each.size and (symbol := symbols.get(each.stored.symbol or "")):
                found[each] = self._named_array(each, symbol)
        unnamed = [each for each in manifest.arrays if each not in found]
        hits = manifest.index.scan(self._data if unnamed else self._data[:0])
        with_probe = [each for each in unnamed if each.probe and hits.are_complete(each.probe.data)]
        found |= {each: self._array(each, self._probed_offsets(each, hits)) for each in with_probe}
        for each in manifest.arrays:
            if each not in found:
                found[each] = self._array(each, self._other_offsets(each)) if each.size else _EMPTY
        for target in manifest.targets:
            if target.table and unnamed:
                self._check_table(target, found)
            self._explain_absences(target, found)
        return found

    def _entry(self, wanted: Wanted, entries: dict[bytes, list[FoundEntry]]) -> Finding:
        stored = wanted.stored
        assert stored.head
        head = stored.head()
        same_name = entries.get(name_in(head) or b"", [])
        for entry in same_name:
            if (entry.head, entry.size) == (head, stored.size) and self._is_at(
                wanted, entry.offset
            ):
                same_name.remove(entry)
                self._claimed.add(entry.offset, wanted.size)
                return self._judge(wanted, entry.offset)
        if same_name and not stored.shared:
            reason = "it is there with other bytes, another key or other options"
            return Finding("missing", reason, same_name[0].offset, proves_target=True)
        return _ABSENT

    def _named_array(self, wanted: Wanted, symbol: Symbol) -> Finding:
        if symbol.size != wanted.size or not self._is_at(wanted, symbol.offset):
            return Finding("missing", "its symbol has other bytes", symbol.offset, None, True)
        self._claimed.add(symbol.offset, symbol.size)
        return self._judge(wanted, symbol.offset)

    def _array(self, wanted: Wanted, offsets: Iterator[int]) -> Finding:
        """Judge the array at the first offset that is aligned or, if none is, at the first."""
        if wanted.distinctive:
            same = wanted.stored.asset.digest, wanted.size, wanted.stored.alignment, wanted.task
            offsets = self._offsets.setdefault(same, offsets)
        best = _ABSENT
        for offset in offsets:
            finding = self._judge(wanted, offset)
            if best is _ABSENT or finding.aligned is not False:
                best = finding
            if finding.aligned is not False:
                break
        if best.offset is None:
            return best
        if wanted.distinctive:
            self._claimed.add(best.offset, wanted.size)
            return best
        if best.aligned is False:
            return _ABSENT
        return Finding("unjudged", "its bytes are there, but could be by chance", best.offset)

    def _probed_offsets(self, wanted: Wanted, hits: Hits) -> Iterator[int]:
        assert wanted.probe
        for hit in hits.offsets(wanted.probe.data):
            offset = hit - wanted.probe.offset
            if not self._claimed.overlap(offset, wanted.size) and self._is_at(wanted, offset):
                yield offset

    def _other_offsets(self, wanted: Wanted) -> Iterator[int]:
        """Yield the offsets of an array that is too short or too repetitive for a probe."""
        rest, data = self._remainder, b"".join([*wanted.stored.chunks(), wanted.stored.ending])
        probe, offsets, at = wanted.short_probe, None, 0
        if probe and self._short_hits.are_complete(probe.data):
            offsets = offsets_of(data, probe, memoryview(rest.data), self._short_hits)
        while (at := next(offsets, -1) if offsets else rest.data.find(data, at)) >= 0:
            offset, step = rest.offset_in_file(at, len(data)), 1
            if offset is not None and (region := self._image.region_of(offset, len(data))):
                if not self._claimed.overlap(offset, len(data)):
                    yield offset
                step = region.distance_to_aligned(offset, wanted.stored.alignment) or 1
            at += step

    def _is_at(self, wanted: Wanted, offset: int) -> bool:
        if not self._image.region_of(offset, wanted.size):
            return False
        for chunk in wanted.stored.chunks():
            if not holds(self._data, offset, piece := joined([chunk])):
                return False
            offset += len(piece)
        return holds(self._data, offset, wanted.stored.ending)

    def _judge(self, wanted: Wanted, offset: int) -> Finding:
        region, alignment = self._image.region_of(offset, wanted.size), wanted.stored.alignment
        assert region
        if (aligned := region.aligns(offset, alignment)) is False:
            reason = f"in memory, it will not start at a multiple of {alignment}"
            return Finding("misaligned", reason, offset, aligned, proves_target=True)
        return Finding("present", "", offset, aligned, proves_target=True)

    def _check_table(self, target: Expected, found: dict[Wanted, Finding]) -> None:
        """Mark a tensor as missing if its row points to another tensor, or has the wrong size."""
        group = self._manifest.by_task[target.task]
        present = [each for each in group if found[each].status == "present" and each.size]
        offsets = sorted(found[each].offset or 0 for each in present)

        def is_wrong(wanted: Wanted, row: Row) -> bool:
            if row.offset is None or (row.offset, row.size) == (found[wanted].offset, wanted.size):
                return False
            # A row that covers none of our tensors may be from another model with the same layers.
            if bisect_left(offsets, row.offset) == bisect_left(offsets, row.offset + row.size):
                return False
            return row.size != wanted.size or not self._is_at(wanted, row.offset)

        verdicts = [
            [each for each, row in zip(group, rows, strict=True) if is_wrong(each, row)]
            for rows in find_tables(self._remainder.data, target.table, self._image)
            if not set(offsets).isdisjoint(row.offset for row in rows)
        ]
        for each in min(verdicts, key=len, default=()):
            reason = "its row in the table leads to other bytes"
            found[each] = Finding("missing", reason, proves_target=True)

    def _explain_absences(self, target: Expected, found: dict[Wanted, Finding]) -> None:
        """Look for traces of each absent asset, which show that the linker did not just drop it."""
        group = self._manifest.by_task[target.task]
        if not (absent := [each for each in group if found[each] is _ABSENT]):
            return
        if absent[0].stored.head:
            if len(absent) < len(group):
                found |= dict.fromkeys(
                    absent, Finding("missing", "the rest of its target is there")
                )
            return
        if target.is_tuning and (len(absent) < len(group) or self._has_half_the_strings(group[0])):
            found |= dict.fromkeys(absent, Finding("missing", "the table there has other results"))
            return
        has_table = bool(target.table) and self._has_most_names(group)
        for each in absent:
            if share := self._share_of_parts(each):
                reason = "only parts of it are there, so it is old or altered"
                found[each] = Finding("missing", reason, proves_target=share >= 0.5)
            elif has_table or each.stored.symbol in self._symbols:
                found[each] = Finding("missing", "its name is there, but not its bytes")
            elif not each.distinctive:
                reason = "it is old, or the compiler folded it into the code"
                found[each] = _ABSENT._replace(reason=reason)

    def _has_most_names(self, group: list[Wanted]) -> bool:
        """Whether most tensors' names are there. If so, their table is, and it keeps them all."""
        names = [name_bytes(each.stored.asset.name) + b"\0" for each in group]
        sample = [name for name in names if len(name) > _MIN_NAME_BYTES][:_NAMES_TRIED]
        return 2 * sum(name in self._remainder.data for name in sample) > len(sample)

    def _has_half_the_strings(self, part: Wanted) -> bool:
        """Whether a tuning table's strings are there. Its keys stay when the results change."""
        sample = _STRING.findall(joined(part.stored.chunks()))[:_NAMES_TRIED]
        return 2 * sum(text in self._remainder.data for text in sample) >= len(sample) > 0

    def _share_of_parts(self, wanted: Wanted) -> float:
        """Return the fraction of the array's samples that are in the file."""

        def is_there(part: bytes) -> bool:
            offsets = offsets_of_part(part, self._data, self._part_hits)
            return any(not self._claimed.overlap(at, len(part)) for at in offsets)

        parts = self._manifest.parts[wanted]
        return sum(map(is_there, parts)) / max(len(parts), 1)

    @cached_property
    def _symbols(self) -> set[str]:
        """The names of our arrays' symbols that are still in the file."""
        return {name.decode() for name in _SYMBOL.findall(self._remainder.data)}

    @cached_property
    def _short_hits(self) -> Hits:
        return self._manifest.short_index.scan(memoryview(self._remainder.data))

    @cached_property
    def _part_hits(self) -> Hits:
        return self._manifest.parts_index.scan(self._data)

    @cached_property
    def _remainder(self) -> Remainder:
        return Remainder(self._data, self._claimed)
