"""The C runtime at every width and on other processors, against RFC 8439, cryptography and zlib."""

import random
import shutil
import zlib

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from bakein.core.pack.packer import CHUNK_BYTES
from pack_support import (
    DRIVERS,
    SANITISED,
    Message,
    build_unpacker,
    noise,
    pack,
    prose,
    write_runtime,
)
from support import KEY, run, tool

ALWAYS_WIDE = "-DBAKEIN_MIN_WIDE_BYTES=1"
CORTEX_M4 = """-Os -mcpu=cortex-m4 -mthumb --specs=rdimon.specs
    -Wl,-Ttext-segment=0x21000000,--section-start=.vectors=0"""
BOARD = """qemu-system-arm -M mps2-an386 -semihosting -display none -serial none -monitor none
    -nic none -kernel"""
BUILDS = {
    **{
        f"{lanes} lanes": ("gcc", [*SANITISED, f"-DBAKEIN_MAX_LANES={lanes}", ALWAYS_WIDE])
        for lanes in (1, 4, 8, 16)
    },
    "clang": ("clang-19", ["-O3", ALWAYS_WIDE]),
    "no AVX": ("gcc", ["-O2", ALWAYS_WIDE], ["qemu-x86_64", "-cpu", "Nehalem"]),
    "no AVX-512": ("clang", ["-O2", ALWAYS_WIDE], ["qemu-x86_64", "-cpu", "Haswell"]),
    "AArch64": ("aarch64-linux-gnu-gcc", ["-O2", "-static"], ["qemu-aarch64"]),
    "big-endian": ("powerpc-linux-gnu-gcc", ["-O2", "-static"], ["qemu-ppc"]),
    "Cortex-M4": ("arm-none-eabi-gcc", [*CORTEX_M4.split(), DRIVERS / "vectors.c"], BOARD.split()),
}


@pytest.fixture(scope="module", params=BUILDS)
def build(request):
    return BUILDS[request.param]


@pytest.fixture(scope="module")
def unpack(build, tmp_path_factory):
    return build_unpacker(write_runtime(tmp_path_factory.mktemp("runtime")), *build)


@pytest.fixture(scope="module")
def primitives(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("primitives")
    write_runtime(folder, compressed=False, prefix="inner")
    shutil.copy(DRIVERS / "primitives.c", folder)
    return build_unpacker(folder / "primitives.c", *build)


@pytest.fixture(scope="module")
def unpack_unkeyed(tmp_path_factory):
    source = write_runtime(tmp_path_factory.mktemp("unkeyed"), encrypted=False)
    return build_unpacker(source, "gcc", SANITISED)


def seal(payload, size, associated=b"name", key=KEY, nonce=bytes(12)):
    """Store one chunk as docs/security.md says, without our packer."""
    sizes = size.to_bytes(8, "little") + (len(payload) + 28).to_bytes(8, "little")
    sealed = ChaCha20Poly1305(key).encrypt(nonce, payload, sizes + associated)
    return Message(nonce + sealed, size, associated, key)


def zlib_streams():
    """Yield data and a stream for it, with every type of block and with the longest codes."""
    draw = random.Random(1951)
    skewed = bytes(draw.choices(range(40), [1.5**-rank for rank in range(40)], k=60_000))
    repeats = b"".join(noise(period, period) * (600 // period) for period in range(1, 40))
    mixed = prose(20_000) + noise(70_000) + bytes(40_000) + noise(32_000, 1) * 2
    strategies = zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE
    for data in b"a" * 40, prose(700), prose(9000), skewed, repeats, mixed:
        for strategy in strategies:
            writer = zlib.compressobj(9, wbits=-15, memLevel=draw.choice([3, 9]), strategy=strategy)
            cut = draw.randrange(len(data))
            stream = writer.compress(data[:cut]) + writer.flush(zlib.Z_SYNC_FLUSH)
            stream += writer.compress(data[cut:]) + writer.flush()
            if len(stream) < len(data):
                yield data, stream


def test_it_gives_the_example_of_rfc_8439(primitives):
    text = (
        b"Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the "
        b"future, sunscreen would be it."
    )
    ciphertext = bytes.fromhex(
        "d31a8d34648e60db7b86afbc53ef7ec2a4aded51296e08fea9e2b5a736ee62d63dbea45e8ca9671282fafb69"
        "da92728b1a71de0a9e060b2905d6a5b67ecd3b3692ddbd7f2d778b8c9803aee328091b58fab324e4fad67594"
        "5585808b4831d7bc3ff4def08e4b7a9de576d26586cec64b6116"
    )
    nonce, tag = map(
        bytes.fromhex, ["070000004041424344454647", "1ae10b594f09e26a7e902ecbd0600691"]
    )
    poly_key = bytes.fromhex("7bac2b252db447af09b67a55a4e955840ae1d6731075d9eb2a9375783ed553ff")
    blocks = bytes.fromhex("50515253c0c1c2c3c4c5c6c700000000") + ciphertext + bytes(14)
    blocks += (12).to_bytes(8, "little") + len(text).to_bytes(8, "little")
    decrypt = Message(ciphertext, len(text), nonce, bytes(range(0x80, 0xA0)))
    assert primitives([decrypt, Message(tag + blocks, 0, b"", poly_key)]) == [text, b""]


def test_poly1305_carries_at_the_edges_of_its_field(primitives):
    """Random keys never reach these sums; RFC 8439's appendix A.3 aims at the same carries."""
    prime, full, clamp = 2**130 - 5, 2**128 - 1, 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF
    runs = [[full], [2], [full, full - 15, 17], [full - 2], [0, 0, 0], [full] * 9, [full] * 64]
    runs += [[full] * count + [full - spare] for spare in range(8) for count in (1, 15)]
    messages = []
    for r, s, blocks in [(r, s, b) for r in (1, 2, clamp) for s in (0, full) for b in runs]:
        total = 0
        for block in blocks:
            total = (total + block + 2**128) * r % prime
        for error in 0, 1:
            numbers = r, s, (total + s + error) & full, *blocks
            data = b"".join(number.to_bytes(16, "little") for number in numbers)
            messages.append(Message(data[32:], 0, b"", data[:32]))
    assert primitives(messages) == [b"", None] * (len(messages) // 2)


def test_it_agrees_with_cryptography_and_rejects_any_flipped_bit(unpack):
    draw = random.Random(8439)
    messages, expected = [], []
    for size in [*range(300), *range(1020, 1030), *(draw.randrange(20_000) for _ in range(50))]:
        text, associated, key, nonce = map(draw.randbytes, (size, draw.randrange(1, 70), 32, 12))
        good = seal(text, size, associated, key, nonce)
        field = draw.choice(["stored", "stored", "associated", "key"])
        flipped = bytearray(getattr(good, field))
        flipped[draw.randrange(len(flipped))] ^= 1 << draw.randrange(8)
        messages += [good, good._replace(**{field: bytes(flipped)})]
        expected += [text, None]
    assert unpack(messages) == expected


def test_it_inflates_what_zlib_deflates(unpack):
    pairs = list(zlib_streams())
    assert len(pairs) >= 20
    assert unpack([seal(stream, len(data)) for data, stream in pairs]) == [d for d, _ in pairs]


def test_it_reads_what_the_packer_writes(unpack):
    mixed = bytes(CHUNK_BYTES) + noise(CHUNK_BYTES) + prose(5000)
    contents = [b"", b"a", prose(1000), mixed, noise(CHUNK_BYTES + 1), bytes(2 * CHUNK_BYTES)]
    messages = [pack(content, associated=b"") for content in contents]
    assert unpack(messages) == contents


@pytest.mark.parametrize("compress", [False, True])
def test_a_chunk_out_of_place_is_rejected_and_leaves_nothing(compress, tmp_path):
    unpack = build_unpacker(write_runtime(tmp_path, compressed=compress), "gcc", SANITISED)
    content = b"a" * 4 * CHUNK_BYTES  # equal chunks, so that every rearrangement still fits

    def split(message):
        length = 4 * compress
        step = (len(message.stored) - 12 + length) // 4
        return [message.stored[at : at + step] for at in range(12, len(message.stored), step)]

    good = pack(content, compress=compress)
    a, b, c, d = split(good)
    other_build = split(pack(content[:-CHUNK_BYTES] + b"b" * CHUNK_BYTES, compress=compress))
    other_name = split(pack(content, compress=compress, associated=b"other"))
    changed = c[:-20] + bytes([c[-20] ^ 1]) + c[-19:]
    orders = [b + a + c + d, a + a + c + d, a + b + changed + d, a + b + c + other_name[3]]
    orders += [a + b + d, a + b + c + d + b"\0", a + b + c + d[:-1], a, b""]
    orders += [a + other_build[1] + c + d, a + b + c + other_build[3]]
    bad = [good._replace(stored=good.stored[:12] + order) for order in orders]
    shortened = good.stored[:12] + a + b + c[4 * compress :]
    bad += [good._replace(stored=shortened, size=3 * CHUNK_BYTES), good._replace(stored=b"")]
    bad += [good._replace(size=good.size + step) for step in (-1, 1)]
    assert unpack([good, *bad]) == [content] + [None] * len(bad)


def test_with_no_key_it_reads_what_the_packer_writes(unpack_unkeyed):
    mixed = noise(CHUNK_BYTES) + bytes(CHUNK_BYTES) + noise(9)
    contents = [b"", b"a", prose(1000), mixed, noise(2 * CHUNK_BYTES + 1)]
    assert unpack_unkeyed([pack(content, None) for content in contents]) == contents


def test_with_no_key_damaged_lengths_and_cut_streams_are_rejected(unpack_unkeyed):
    small, large = pack(prose(600), None), pack(bytes(CHUNK_BYTES + 99), None)
    bad = [small._replace(stored=small.stored[:cut]) for cut in range(len(small.stored))]
    bad += [small._replace(stored=small.stored + b"\0"), small._replace(size=599)]
    bad += [large._replace(stored=large.stored[:cut]) for cut in (0, 3, 4, 99)]
    for length in 0, 9, len(large.stored) - 3, CHUNK_BYTES, 2**32 - 1:
        bad.append(large._replace(stored=length.to_bytes(4, "little") + large.stored[4:]))
    assert unpack_unkeyed(bad) == [None] * len(bad)


def test_the_inflater_survives_fuzzing(tmp_path):
    write_runtime(tmp_path, encrypted=False)
    (tmp_path / "corpus").mkdir()
    for number, (_, stream) in enumerate(zlib_streams()):
        (tmp_path / "corpus" / str(number)).write_bytes(stream)
    flags = [*SANITISED, "-fsanitize=fuzzer", "-I.", "-lz", "-o", "fuzz"]
    run(tool("clang-19"), DRIVERS / "fuzz.c", *flags, cwd=tmp_path)
    options = "-seed=1", "-runs=5000", "-max_len=3000"
    assert "Done 5000 runs" in run(tmp_path / "fuzz", *options, "corpus", cwd=tmp_path).stderr
