"""Spares rehashing: a file's digest is remembered under its size, times and inode."""

import stat
import time

from ...core.digests import hasher
from ...core.file_status import Status

Stamps = dict[str, tuple[str, str]]  # path: (stamp, digest)

_SECOND = 10**9
_FINE_TICK = 20 * 10**6  # kernels advance file times every 1 to 16 ms
_COARSE_TICK = 2 * _SECOND + _FINE_TICK  # FAT's
_BLOCK = 1 << 18  # stays in the CPU's cache between the read and the hash


def stamp_of(info: Status) -> str:
    return f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns} {info.st_ino}"


def unsettled_for(info: Status) -> float:
    """Return for how many more seconds a write could leave the file's stamp as it is."""
    now, wait = time.time_ns(), 0
    for moment in (info.st_mtime_ns, info.st_ctime_ns):
        tick = _FINE_TICK if moment % _SECOND else _COARSE_TICK
        if abs(now - moment) < tick:
            wait = max(wait, moment + tick - now)
    return wait / _SECOND


def is_trusted(info: Status) -> bool:
    """Whether any later write would change the file's stamp."""
    return bool(info.st_ctime_ns) and not unsettled_for(info)


def remembered(stamps: Stamps, path: str, info: Status) -> str | None:
    entry = stamps.get(path)
    return entry[1] if entry and entry[0] == stamp_of(info) else None


def digest_of(stamps: Stamps, path: str, abs_path: str, info: Status) -> str | None:
    """Return the digest of a regular file, given its fresh status."""
    if found := remembered(stamps, path, info):
        return found
    if not stat.S_ISREG(info.st_mode):
        return None
    trusted = is_trusted(info)
    running = hasher()
    size = min(_BLOCK, info.st_size + 1)
    with open(abs_path, "rb", buffering=0) as file:  # not mapped: a truncation would kill us
        # Not `readinto`: a large bytearray starts 16 bytes into a page, where some AMD
        # processors copy five times slower.
        while block := file.read(size):
            running.update(block)
    if trusted:
        stamps[path] = (stamp_of(info), running.hexdigest())
    return running.hexdigest()
