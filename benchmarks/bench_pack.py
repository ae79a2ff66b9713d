"""The C runtime beside Debian's libraries, which `.ci/install-tools pack` installs."""

import random
import struct
import subprocess
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from bakein.core.emit.render import render
from bakein.core.pack.compression import compress
from bakein.core.pack.packer import Packer

from .harness import Bench, Row, call

TITLE = "Encryption and compression"
SIZE = 100_000_000
KEY = bytes(32)
TIMER = Path(__file__).with_name("unpack_timer.c")
LIBRARIES = {
    "libsodium": "-DSODIUM -lsodium",
    "OpenSSL": "-DOPENSSL -lcrypto",
    "mbedTLS": "-DMBEDTLS -lmbedcrypto",
    "zlib": "-DZLIB -lz",
}


def _time_unpacking(bench: Bench, stored: str, flags: str) -> float:
    """Return the CPU seconds that the timer, built with these flags, takes on a stored file."""
    call(f"gcc -O2 '{TIMER}' {flags} -o timer", bench.scratch)()
    command = [bench.scratch / "timer", stored, "plain"]
    return float(subprocess.check_output(command, cwd=bench.scratch))


def _write_inputs(
    bench: Bench, messages: list[bytes], key: bytes | None, pack_for_peer: Callable[[bytes], bytes]
) -> None:
    def pack(plain: bytes) -> bytes:
        return b"".join(Packer(key, not key).pack(b"", len(plain), lambda: [plain]).chunks())

    for name, packing in ("ours", pack), ("theirs", pack_for_peer):
        with open(bench.scratch / name, "wb") as file:
            for plain in messages:
                stored = packing(plain)
                file.writelines([struct.pack("II", len(stored), len(plain)), stored])
    (bench.scratch / "plain").write_bytes(b"".join(messages))
    runtime = render("runtime/runtime.c.j2", p="bench", encrypted=bool(key), compressed=True)
    (bench.scratch / "runtime.c").write_bytes(runtime)


def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(count, np.float32)


def case_decrypt(bench: Bench) -> Iterator[Row]:
    encrypt = ChaCha20Poly1305(KEY).encrypt
    messages = [random.Random(0).randbytes(SIZE)]
    _write_inputs(bench, messages, KEY, lambda plain: encrypt(bytes(12), plain, None))
    for case, flags, targets in [
        ("", "", {"libsodium": 1.25, "OpenSSL": None}),
        (", with AVX2 at most", "-DBAKEIN_MAX_LANES=8", {"libsodium": None}),
        (", with no vector code", "-DBAKEIN_MAX_LANES=1 -fno-tree-vectorize", {"mbedTLS": 1}),
    ]:
        cost = _time_unpacking(bench, "ours", f"runtime.c {flags}")
        for peer, target in targets.items():
            peer_cost = _time_unpacking(bench, "theirs", LIBRARIES[peer])
            yield Row(f"decrypt 100 MB in C{case}", cost, peer, peer_cost, target)


def case_inflate(bench: Bench) -> Iterator[Row]:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text, weights = b"".join(path.read_bytes() for path in sources), _weights(16_000_000)
    for case, messages in {
        "4 MB of source text": [text[:4_000_000]],
        "1,000 texts of 4 KB": [text[at : at + 4000] for at in range(0, 4_000_000, 4000)],
        "16 MB of int8 weights": [(weights * 20).astype(np.int8).tobytes()],
        "16 MB of pruned f32 weights": [(weights * (weights > 1))[:4_000_000].tobytes()],
    }.items():
        _write_inputs(bench, messages, None, compress)
        cost = _time_unpacking(bench, "ours", "runtime.c")
        peer_cost = _time_unpacking(bench, "theirs", LIBRARIES["zlib"])
        yield Row(f"inflate {case}", cost, "zlib", peer_cost, 1)
