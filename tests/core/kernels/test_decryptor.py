"""The C decryptor, against RFC 8439 and against `cryptography`."""

import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from kernel_support import KERNELS
from support import REPO, STRICT, run, tool

TEMPLATES = REPO / "templates" / "kernels"
SANITISED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
BUILDS = {
    "sanitised": ("gcc", SANITISED, []),
    "clang": ("clang", ["-O3", "-Wconversion"], []),
    "big-endian": ("powerpc-linux-gnu-gcc", ["-O2", "-static"], ["qemu-ppc"]),
}


@pytest.fixture(scope="module", params=BUILDS)
def opens(request, tmp_path_factory):
    compiler, flags, runner = BUILDS[request.param]
    program = tmp_path_factory.mktemp("open") / "open"
    inputs = [f"-I{TEMPLATES}", KERNELS / "open.c", "-o", program]
    run(tool(compiler), "-std=c99", *STRICT, *flags, *inputs)
    return lambda data: run(*map(tool, runner), program, input=data, text=False).stdout


def message(key, nonce, associated, sealed):
    sizes = struct.pack(">HH", len(associated), len(sealed) - 16)
    return key + nonce + sealed[-16:] + sizes + associated + sealed[:-16]


def test_it_opens_the_example_of_rfc_8439(opens):
    sealed = bytes.fromhex(
        "d31a8d34648e60db7b86afbc53ef7ec2a4aded51296e08fea9e2b5a736ee62d63dbea45e8ca9671282fafb69"
        "da92728b1a71de0a9e060b2905d6a5b67ecd3b3692ddbd7f2d778b8c9803aee328091b58fab324e4fad67594"
        "5585808b4831d7bc3ff4def08e4b7a9de576d26586cec64b61161ae10b594f09e26a7e902ecbd0600691"
    )
    nonce, associated = map(bytes.fromhex, ["070000004041424344454647", "50515253c0c1c2c3c4c5c6c7"])
    assert opens(message(bytes(range(0x80, 0xA0)), nonce, associated, sealed)) == (
        b"\1Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the "
        b"future, sunscreen would be it."
    )


def test_it_agrees_with_cryptography_and_rejects_any_flipped_bit(opens):
    draw = random.Random(8439)
    questions, answers = [], []
    for size in [*range(300), *(draw.randrange(20_000) for _ in range(100))]:
        key, nonce, associated, text = map(draw.randbytes, (32, 12, draw.randrange(70), size))
        good = message(
            key, nonce, associated, ChaCha20Poly1305(key).encrypt(nonce, text, associated)
        )
        bad = bytearray(good)
        bad[draw.choice([draw.randrange(60), *range(64, len(bad))[:3]])] ^= 1 << draw.randrange(8)
        questions += [good, bad]
        answers += [b"\1" + text, b"\0"]
    assert opens(b"".join(questions)) == b"".join(answers)


def test_poly1305_carries_at_the_edges_of_its_field(tmp_path):
    """Random keys never reach these sums; RFC 8439's appendix A.3 aims at the same carries."""
    prime, full, clamp = 2**130 - 5, 2**128 - 1, 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF
    runs = [[full], [2], [full, full - 15, 17], [full, full - 2], [full - 2], [full] * 9, [0, 0, 0]]
    runs += [[full, full - spare] for spare in range(8)]
    checks = ""
    for r, s, blocks in [(r, s, b) for r in (1, 2, clamp) for s in (0, full) for b in runs]:
        total = 0
        for block in blocks:
            total = (total + block + 2**128) * r % prime
        data = b"".join(n.to_bytes(16, "little") for n in (r, s, (total + s) & full, *blocks))
        checks += f"check((const uint8_t[]){{{str(list(data))[1:-1]}}}, {len(data)});\n"
    (tmp_path / "a.c").write_text(f"""
        #include <assert.h>
        #include <stdint.h>
        #include <string.h>
        #include "chacha20_poly1305.c"
        static void check(const uint8_t *data, size_t size) {{
            struct aead aead = {{0}};
            load_words(aead.stream, data, 4);
            add_words(aead.r, aead.stream);
            load_words(aead.s, data + 16, 4);
            aead_absorb(&aead, data + 48, size - 48);
            assert(poly_difference(&aead, data + 32) == 0);
            aead.s[3] ^= 1;
            assert(poly_difference(&aead, data + 32) != 0);
        }}
        int main(void) {{ {checks} }}""")
    run(tool("gcc"), f"-I{TEMPLATES}", "a.c", cwd=tmp_path)
    run(tmp_path / "a.out")
