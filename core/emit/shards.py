"""Which source file holds what. It follows from names and total size, never from past builds."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from ..ctext import name_bytes

T = TypeVar("T")
R = TypeVar("R")

MAX_SHARDS = 1024
_MAX_DEFAULT_SHARDS = 256
_THREADS_FROM_BYTES = 32 << 20
_THREADS_FROM_ASSET_BYTES = 64 << 10  # with smaller assets, threads only contend for the GIL
_THREADS = 2


def shard_of(name: str, shards: int) -> int:
    return xxh3_64_intdigest(name_bytes(name)) % shards


def default_shards(total_bytes: int, bytes_per_shard: int) -> int:
    """Return the least power of two that keeps the average shard within `bytes_per_shard`."""
    return min(_MAX_DEFAULT_SHARDS, 1 << max(0, (total_bytes - 1) // bytes_per_shard).bit_length())


def map_shards(
    work: Callable[[T], R], shards: Iterable[T], total_bytes: int, asset_count: int
) -> list[R]:
    """Return the result of `work` for each shard, using threads if there is much data."""
    if total_bytes < max(_THREADS_FROM_BYTES, asset_count * _THREADS_FROM_ASSET_BYTES):
        return list(map(work, shards))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, shards))
