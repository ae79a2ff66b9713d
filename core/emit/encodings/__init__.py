"""The encodings. Each is a row of the table here, and a module with one function:

    source(prefix, arrays, storage, locations) -> Iterator[Bytes]

It yields the bytes of the file that defines the arrays. `prefix` is the target's C prefix.
"""

from typing import NamedTuple

Locations = dict[str, tuple[str, int]]  # by an array's name: its payload, and its offset there


class Encoding(NamedTuple):
    module: str
    suffix: str
    # The default size of a shard: small enough to recompile at once, and large enough to be
    # worth starting the compiler.
    shard_bytes: int
    # The most bytes in a payload that holds several arrays, or None if the data is in the source.
    shared_payload_bytes: int | None = None


ENCODINGS = {
    "auto": Encoding("auto", ".c", 4 << 20),
    "literal": Encoding("literal", ".c", 1 << 20),
    "string": Encoding("string", ".c", 4 << 20),
    # Sharing a payload saves files, but clang loads all of it for each .incbin.
    "asm": Encoding("assembly", ".S", 16 << 20, shared_payload_bytes=4096),
    # Standard #embed cannot take a part of a file.
    "embed": Encoding("embed", ".c", 16 << 20, shared_payload_bytes=0),
    "coff": Encoding("coff", ".obj", 16 << 20),
}
