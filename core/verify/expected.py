"""What a binary must hold and must not hold, according to today's inputs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..emit.assets import Asset, StoredAsset
from .probes import Probe, best_probe, is_distinctive, joined, part_spacing, parts_of, short_probe
from .search import PROBE_BYTES, Index, ShortIndex


class Expected(NamedTuple):
    """What to look for on behalf of one target."""

    task: str
    stored: Sequence[StoredAsset]
    secrets: Sequence[Asset] = ()  # the plaintext of its assets and of their source files
    key: bytes | None = None
    # The type tag and rank in each row of its table of tensors, if it has one.
    table: Sequence[tuple[int, int]] = ()
    is_tuning: bool = False  # its assets are the parts of one table, which is linked whole or not


class Wanted:
    """One asset to look for."""

    def __init__(self, task: str, stored: StoredAsset) -> None:
        self.task, self.stored = task, stored
        self.size = stored.size + len(stored.ending)
        self.probe: Probe | None = None
        self.short_probe: Probe | None = None  # only set if `probe` is None
        self.distinctive = True  # an archive's entry is found by its name
        if not stored.head:
            data = joined(stored.chunks())
            self.distinctive = is_distinctive(data)
            self.probe = best_probe(data) if self.distinctive else None
            self.short_probe = None if self.probe else short_probe(bytes(data[:PROBE_BYTES]))


class Manifest:
    """The assets of all targets, indexed once for all the programs in a package."""

    def __init__(self, targets: Sequence[Expected]) -> None:
        self.targets = targets
        self.by_task = {t.task: [Wanted(t.task, each) for each in t.stored] for t in targets}
        wanted = [each for group in self.by_task.values() for each in group]
        self.entries = [each for each in wanted if each.stored.head]
        # The largest go first, since a small one may also be a part of a large one.
        self.arrays = sorted((w for w in wanted if not w.stored.head), key=lambda w: -w.size)
        self.index = Index(each.probe.data for each in self.arrays if each.probe)
        self.short_index = ShortIndex(w.short_probe.data for w in self.arrays if w.short_probe)

    @cached_property
    def parts(self) -> dict[Wanted, list[bytes]]:
        """Samples of each array. If some are found, the array is altered rather than absent."""
        spacing = part_spacing(sum(each.size for each in self.arrays))
        return {
            each: parts_of(joined(each.stored.chunks()), PROBE_BYTES, spacing)
            for each in self.arrays
        }

    @cached_property
    def parts_index(self) -> Index:
        return Index(part for parts in self.parts.values() for part in parts)
