"""How a target's assets are packed, encoded and placed."""

from typing import NamedTuple


class Storage(NamedTuple):
    """The storage keys of a target, with their defaults resolved."""

    encoding: str = "auto"
    align: int = 16
    section: str | None = None
    endian: str = "little"
    machine: str = "x64"  # for an encoding that writes object files
    export: bool = False
    shards: int | None = None
    compressed: bool = False
    encrypted: bool = False
    key_file: str | None = None
    key_env: str | None = None

    @property
    def packed(self) -> bool:
        return self.compressed or self.encrypted

    @property
    def progmem(self) -> bool:
        """Return whether an AVR keeps the section in flash, out of a plain pointer's reach."""
        return (self.section or "").startswith(".progmem")
