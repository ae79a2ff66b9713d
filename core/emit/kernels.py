"""Sealed kernels as C: a header, the index with the decryptor, and shards of data."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..ctext import identifier, name_bytes
from ..kernels.vault import Shard
from ..output import Output
from .byte_strings import string_rows
from .shards import shard_file


def c_outputs(
    target: str, shards: Sequence[Shard], encrypted: bool, names_digest: str
) -> Iterator[Output]:
    """Only the shards hold anything that depends on a kernel's text."""

    def fill(template: str, **values: object) -> Iterator[bytes]:
        from .render import render

        prefix = identifier(target)
        yield render(f"kernels/{template}", target=target, p=prefix, encrypted=encrypted, **values)

    def index() -> Iterator[bytes]:
        places = [
            (name_bytes(kernel.name), number, slot)
            for number, shard in enumerate(shards)
            for slot, kernel in enumerate(shard.kernels)
        ]
        used = [number for number, shard in enumerate(shards) if shard.kernels]
        return fill("index.c.j2", places=sorted(places), used=used)

    def data(number: int, shard: Shard) -> Iterator[bytes]:
        tags = sorted({piece.tag for kernel in shard.kernels for _, piece in kernel.inserts})
        return fill("shard.c.j2", number=number, shard=shard, tags=tags, string_rows=string_rows)

    yield Output(f"{target}.h", partial(fill, "header.h.j2"), "options alone")
    yield Output(f"{target}.c", index, f"{len(shards)} {names_digest}")
    for number, shard in enumerate(shards):
        name = shard_file(target, number)
        yield Output(name, partial(data, number, shard), shard.fingerprint, 4 * shard.size)
