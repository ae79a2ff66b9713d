"""Spares rehashing: a file's digest is remembered under its size, mtime, ctime and inode."""

import os
import stat
import time

from ...core.digests import hasher

Stamps = dict[str, tuple[str, str]]  # path: (stamp, digest)

_SECOND = 10**9
_FINE_TICK = 20 * 10**6  # kernels advance file times every 1 to 16 ms
_COARSE_TICK = 2 * _SECOND + _FINE_TICK  # FAT's
_BLOCK = 1 << 18  # stays in the CPU's cache between the read and the hash


def stamp_of(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns} {info.st_ino}"


def unsettled_for(info: os.stat_result) -> float:
    """Return for how many more seconds a write could leave the file's stamp as it is."""
    now, wait = time.time_ns(), 0
    for moment in (info.st_mtime_ns, info.st_ctime_ns):
        tick = _FINE_TICK if moment % _SECOND else _COARSE_TICK
        if abs(now - moment) < tick:
            wait = max(wait, moment + tick - now)
    return wait / _SECOND


def remembered(stamps: Stamps, path: str, info: os.stat_result) -> str | None:
    entry = stamps.get(path)
    return entry[1] if entry and entry[0] == stamp_of(info) else None


def digest_of(stamps: Stamps, path: str, abs_path: str, info: os.stat_result) -> str | None:
    """Return the digest of a regular file, given the result of a fresh `stat`."""
    if found := remembered(stamps, path, info):
        return found
    if not stat.S_ISREG(info.st_mode):
        return None
    settled = not unsettled_for(info)
    running = hasher()
    block = memoryview(bytearray(min(_BLOCK, info.st_size + 1)))
    with open(abs_path, "rb", buffering=0) as file:  # not mapped: a truncation would kill us
        while count := file.readinto(block):
            running.update(block[:count])
    if settled:
        stamps[path] = (stamp_of(info), running.hexdigest())
    return running.hexdigest()
