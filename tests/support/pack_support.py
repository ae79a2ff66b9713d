"""Builds the C runtime into a program that unpacks the messages on its standard input."""

import random
import struct
from typing import NamedTuple

from bakein.core.emit.render import render
from bakein.core.pack.packer import Packer
from support import FIXTURES, KEY, STRICT, run, tool

DRIVERS = FIXTURES / "runtime"
SANITISED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class Message(NamedTuple):
    stored: bytes
    size: int
    associated: bytes = b"name"
    key: bytes = KEY


def pack(data, key: bytes | None = KEY, compress=True, associated=b"name"):
    packed = Packer(key, compress).pack(associated, len(data), lambda: [data])
    stored = b"".join(packed.chunks())
    assert len(stored) == packed.stored_size
    return Message(stored, len(data), associated, key or KEY)


def prose(size, seed=0):
    """Return text that shrinks to about half."""
    draw = random.Random(seed)
    words = [draw.randbytes(draw.randrange(1, 6)).hex().encode() for _ in range(500)]
    return b" ".join(draw.choices(words, k=size // 3 + 1))[:size]


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def write_runtime(folder, encrypted=True, compressed=True, prefix="t", wide=True):
    path = folder / f"{prefix}_runtime.c"
    options = {"encrypted": encrypted, "compressed": compressed, "wide": wide}
    path.write_bytes(render("runtime/runtime.c.j2", p=prefix, **options))
    return path


def build_unpacker(source, compiler, flags, runner=()):
    """Return a function from messages to their contents, with None for each that is rejected."""
    program = source.with_suffix(".exe")
    run(tool(compiler), "-std=c99", *STRICT, source, DRIVERS / "unpack.c", *flags, "-o", program)
    emulator = [tool(runner[0]), *runner[1:]] if runner else []

    def unpack(messages):
        questions = b"".join(
            struct.pack(">III32s", len(stored), len(associated), size, key) + stored + associated
            for stored, size, associated, key in messages
        )
        output, position = run(*emulator, program, input=questions, text=False).stdout, 0
        answers = []
        for message in messages:
            status, content = output[position], output[position + 1 : position + 1 + message.size]
            assert status == 0 or content == bytes(message.size), "a failure must clear the buffer"
            answers.append(None if status else content)
            position += 1 + message.size
        return answers

    return unpack
