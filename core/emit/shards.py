"""Which source file holds what. It follows from names and total size, never from past builds."""

from xxhash import xxh3_64_intdigest

from ..ctext import name_bytes

MAX_SHARDS = 1024


def shard_of(name: str, shards: int) -> int:
    return xxh3_64_intdigest(name_bytes(name)) % shards


def default_shards(total_bytes: int, bytes_per_shard: int, most: int = 256) -> int:
    """The least power of two that keeps the average shard within `bytes_per_shard`."""
    return min(most, 1 << max(0, (total_bytes - 1) // bytes_per_shard).bit_length())


def shard_file(target: str, index: int, suffix: str = ".c") -> str:
    return f"{target}_shard{index}{suffix}"


def payload_file(target: str, digest: str) -> str:
    """Named by target and content, so that no include path or cache can pick a wrong one."""
    return f"{target}_{digest}.bin"
