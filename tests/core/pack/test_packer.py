"""The packer, against a reader that is written from docs/security.md."""

import hashlib
import hmac
import itertools
import tracemalloc
import zlib

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from bakein.core.errors import UserError
from bakein.core.pack import compression
from bakein.core.pack.packer import CHUNK_BYTES, Packer
from bakein.core.steps import Steps
from pack_support import noise, pack, prose
from support import KEY

WEIGHTS = np.random.default_rng(0).standard_normal(CHUNK_BYTES // 2, np.float32)


class KeptSteps(Steps):
    def __init__(self):
        self.results = {}

    def get(self, key):
        return self.results.get(key)

    def put(self, key, chunks):
        self.results[key] = b"".join(chunks)


def read(message):
    stored, size, associated, key = message
    header = size.to_bytes(8, "little") + len(stored).to_bytes(8, "little") + associated
    content, rest = b"", stored[12:]
    for index, start in enumerate(range(0, size or 1, CHUNK_BYTES)):
        length = chunk_size = min(CHUNK_BYTES, size - start)
        if start + chunk_size == size:
            length = len(rest) - 16
        elif len(stored) < size:
            length, rest = int.from_bytes(rest[:4], "little"), rest[4:]
        nonce = (int.from_bytes(stored[:12], "little") ^ index).to_bytes(12, "little")
        payload = ChaCha20Poly1305(key).decrypt(nonce, rest[: length + 16], header)
        content += payload if length == chunk_size else zlib.decompress(payload, -15)
        rest = rest[length + 16 :]
    return content


@pytest.mark.parametrize("compress", [False, True])
def test_the_stored_form_is_as_documented(compress):
    mixed = bytes(CHUNK_BYTES) + noise(CHUNK_BYTES) + prose(999)
    for content in b"", b"a", prose(999), mixed, noise(CHUNK_BYTES), noise(CHUNK_BYTES + 1):
        assert read(pack(content, compress=compress)) == content


def test_the_bytes_do_not_depend_on_how_the_input_is_cut():
    content = prose(5000) * 500
    cuts = [0, 0, 7, CHUNK_BYTES, CHUNK_BYTES, CHUNK_BYTES + 1, len(content), len(content)]
    pieces = [memoryview(content)[start:end] for start, end in itertools.pairwise(cuts)]
    packed = Packer(KEY, True).pack(b"name", len(content), lambda: pieces)
    assert b"".join(packed.chunks()) == b"".join(packed.chunks()) == pack(content).stored


def test_whatever_changes_the_sealed_bytes_changes_the_nonce(monkeypatch):
    text = prose(999)
    messages = [pack(text), pack(text + b"."), pack(text, compress=False), pack(text, KEY[::-1])]
    messages += [pack(text, associated=b"nam"), pack(b"e" + text, associated=b"nam")]
    monkeypatch.setattr(compression, "compress", lambda chunk: zlib.compress(chunk, 1, -15))
    messages.append(pack(text))
    assert len({message.stored[:12] for message in messages}) == len(messages)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("extra", [b"", b"b", b"aa"])
def test_an_input_that_changes_is_not_sealed_under_the_old_nonce(compress, extra):
    versions = iter([b"a" * (CHUNK_BYTES + 1), b"a" * CHUNK_BYTES + extra])
    packed = Packer(KEY, compress).pack(b"", CHUNK_BYTES + 1, lambda: [next(versions)])
    with pytest.raises(UserError, match="changed"):
        list(packed.chunks())


def test_what_shrinks_by_under_an_eighth_is_stored_as_it_is():
    for size in 8000, 9 * CHUNK_BYTES:
        barely, enough = (bytes(size // part) + noise(size - size // part) for part in (9, 5))
        assert pack(barely, None).stored == barely
        assert len(pack(enough, None).stored) < size * 7 / 8
    assert len(pack(noise(1000)).stored) == 1028


@pytest.mark.parametrize("size", [20_000, 100_000, CHUNK_BYTES])
def test_samples_tell_which_weights_are_worth_compressing(size):
    bfloat16, int8 = WEIGHTS.view("<u2")[1::2], (WEIGHTS * 20).astype("i1")
    pruned, tiled = WEIGHTS * (WEIGHTS > -0.5), np.tile(WEIGHTS[: size // 401], 200)
    for weights in bfloat16, np.tile(int8, 2), pruned, tiled:
        assert compression.may_shrink(weights.tobytes()[:size])
    for weights in WEIGHTS, WEIGHTS.astype("<f2"):
        assert not compression.may_shrink(weights.tobytes()[:size])


def test_a_large_chunk_is_compressed_once_for_each_release(monkeypatch):
    calls, steps, compress = [], KeptSteps(), compression.compress
    monkeypatch.setattr(compression, "compress", lambda chunk: calls.append(1) or compress(chunk))
    for last, release, total in (b"a", "1", 2), (b"a", "1", 2), (b"b", "1", 3), (b"b", "2", 5):
        pieces = [bytes(CHUNK_BYTES), last * CHUNK_BYTES]
        list(Packer(KEY, True, steps, release).pack(b"", 2 * CHUNK_BYTES, pieces.copy).chunks())
        assert len(calls) == total


@pytest.mark.parametrize("count, chunks_each", [(1, 80), (80, 1)])
def test_memory_does_not_grow_with_the_input(count, chunks_each):
    packer, pieces = Packer(KEY, True), [noise(CHUNK_BYTES)] * chunks_each
    tracemalloc.start()
    results = [packer.pack(b"", chunks_each * CHUNK_BYTES, pieces.copy) for _ in range(count)]
    total = sum(len(chunk) for packed in results for chunk in packed.chunks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == sum(packed.stored_size for packed in results) > 80 * CHUNK_BYTES
    assert peak < 45 * CHUNK_BYTES


def test_the_hash_is_keyed_as_documented():
    hash_key = HKDF(SHA256(), 32, salt=None, info=b"bakein kernel hash").derive(KEY)
    assert Packer(KEY, True).hash([b"a", b"b"]) == hmac.digest(hash_key, b"ab", "sha256")[:16].hex()
    assert Packer(None, True).hash([b"a", b"b"]) == hashlib.sha256(b"ab").hexdigest()[:32]


def test_a_fingerprint_follows_the_key_the_options_and_the_compressor():
    packers = [Packer(KEY, True), Packer(KEY, False), Packer(None, True), Packer(KEY[::-1], True)]
    packers.append(Packer(KEY, True, release="2"))
    assert len({packer.fingerprint(part) for packer in packers for part in "ab"}) == 10
    assert Packer(KEY, True).fingerprint("a") == packers[0].fingerprint("a")
