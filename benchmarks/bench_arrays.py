"""Weights to C text and to objects, beside xxd, hxtools' bin2c, TVM's printer and `.incbin`."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from .harness import Bench, Row, call, growth, peak_megabytes, remove

TITLE = "Weights and blobs to C"
MB = 10**6
COMPILE = "cd build/generated/net && ls *.[cS] | xargs -P2 -n1 gcc -I. -c"
# Only what is newer than its object, as make would.
RECOMPILE = (
    "cd build/generated/net && for s in *.[cS]; do [ ${s%.?}.o -nt $s ] || gcc -I. -c $s; done"
)
# Without -w, gcc spends much of its time on warnings about trigraphs.
BIN2C = "bin2c --ultra -C peer.c -H peer.h model.safetensors && gcc -w -c peer.c"
XXD = "xxd -i model.safetensors >peer.c && gcc -c peer.c"
WRITE_ALL = r"""
#include <stdio.h>
#include "net.h"
int main(void) {
  for (size_t i = 0; i < net_count; i++)
    fwrite(net_find(net_tensors[i].name)->data, 1, net_tensors[i].nbytes, stdout);
  return 0;
}
"""


def weights(count: int, nbytes: int, dtype: str = "float32") -> dict[str, np.ndarray]:
    """Return `count` tensors of `nbytes` each."""
    random = np.random.default_rng(0)
    return {
        f"layer{index}.weight": random.integers(-128, 128, nbytes, np.int8)
        if dtype == "int8"
        else random.standard_normal(nbytes // 4, np.float32)
        for index in range(count)
    }


def real(repository: str) -> dict[str, np.ndarray]:
    return load_file(hf_hub_download(repository, "model.safetensors"))


def project(
    bench: Bench,
    tensors: dict[str, np.ndarray],
    encoding: str,
    name: str = "p",
    kind: str = "params",
    key: bool = False,
) -> Path:
    config = f'[{kind}.net]\nsource = "model.safetensors"\nencoding = "{encoding}"\n'
    root = bench.project(config + 'key_file = "key"\n' * key, name)
    (root / "key").write_text("5a" * 32)
    save_file(tensors, root / "model.safetensors")
    return root


def clean_build(bench: Bench, root: Path, command: str = "doit") -> float:
    return bench.race(call(command, root), before=remove(root / "build"))[0]


def check_linked(root: Path, tensors: dict[str, np.ndarray]) -> None:
    """Check that the objects that were just timed give back every bit."""
    (root / "main.c").write_text(WRITE_ALL)
    call("gcc -Ibuild/generated/net main.c build/generated/net/*.o -o program", root)()
    found = subprocess.run(root / "program", capture_output=True, check=True).stdout
    assert found == b"".join(tensors[name].tobytes() for name in sorted(tensors))


def tvm_seconds(bench: Bench, root: Path, tensors: dict[str, np.ndarray], dtype: str) -> float:
    """TVM's printer takes one raw array, so it gets all the tensors as one."""
    (root / "raw").write_bytes(b"".join(t.tobytes() for t in tensors.values() if t.dtype == dtype))
    step = call([bench.peer("tvm_print"), dtype, "raw", "tvm.txt"], root)
    return bench.race(step, before=lambda: (root / "tvm.txt").unlink(missing_ok=True))[0]


def case_literal(bench: Bench) -> Iterator[Row]:
    for dtype in ("float32", "int8"):
        peer = 0.0
        for count in (100, 4, 1):
            tensors = weights(count, 100 * MB // count, dtype)
            root = project(bench, tensors, "literal")
            peer = peer or tvm_seconds(bench, root, tensors, dtype)
            label = f"`literal` text, 100 MB of {dtype} in {count} tensor{'s' * (count > 1)}"
            yield Row(label, clean_build(bench, root), "TVM's printer", peer, 10)


def case_resnet(bench: Bench) -> Iterator[Row]:
    tensors = real("timm/resnet18.a1_in1k")
    root = project(bench, tensors, "auto")
    ours = clean_build(bench, root, f"doit && {COMPILE}")
    check_linked(root, tensors)
    label = "ResNet-18 (47 MB) to objects"
    yield Row(label, ours, "bin2c --ultra + gcc", bench.race(call(BIN2C, root))[0], 2)
    yield Row(label, ours, "xxd -i + gcc", bench.race(call(XXD, root))[0], 25)
    root = project(bench, tensors, "literal")
    peer = tvm_seconds(bench, root, tensors, "float32")
    yield Row("ResNet-18 to `literal` text", clean_build(bench, root), "TVM's printer", peer)


def case_objects(bench: Bench) -> Iterator[Row]:
    for label, tensors, encoding, target in [
        ("60 MB in 600 tensors", weights(600, MB // 10), "auto", 2),
        ("60 MB in 4 tensors", weights(4, 15 * MB), "auto", 2),
        ("100 MB in 4 tensors", weights(4, 25 * MB), "asm", 15),
        ("Whisper tiny (151 MB)", real("openai/whisper-tiny"), "asm", 15),
    ]:
        root = project(bench, tensors, encoding)
        ours = clean_build(bench, root, f"doit && {COMPILE}")
        check_linked(root, tensors)
        peer = bench.race(call(BIN2C, root))[0]
        yield Row(f"{label} to objects, `{encoding}`", ours, "bin2c --ultra + gcc", peer, target)


def case_one_change(bench: Bench) -> Iterator[Row]:
    root = project(bench, weights(250, 4 * MB), "asm")
    (root / "peer.S").write_text('.section .rodata\nmodel: .incbin "model.safetensors"\n')
    call(f"doit && {COMPILE}", root)()

    def edit() -> None:
        with open(root / "model.safetensors", "r+b") as file:
            file.seek(500 * MB)
            file.write(time.time_ns().to_bytes(8))

    steps = call(f"doit && {RECOMPILE}", root), call("gcc -c peer.S", root)
    ours, peer = bench.race(*steps, before=edit)
    yield Row("One 4 MB tensor of 1 GB changes, `asm`", ours, "whole-file .incbin", peer, 2)


def case_memory(bench: Bench) -> Iterator[Row]:
    tensors = weights(2, 500 * MB)
    for encoding in ("asm", "string", "literal"):
        root = project(bench, tensors, encoding)
        remove(root / "build")()
        label = f"Memory beyond mapped pages, 1 GB, `{encoding}`"
        yield Row(label, peak_megabytes(["doit"], root), "the budget", 200, 1, "MB")


def case_growth(bench: Bench) -> Iterator[Row]:
    for label, count, nbytes in [("100,000 tiny tensors", 10_000, 64), ("500 MB", 50, MB)]:
        usual = clean_build(bench, project(bench, weights(count, nbytes), "auto"))
        large = clean_build(bench, project(bench, weights(10 * count, nbytes), "auto"))
        yield growth(f"{label} to C", large, usual)


def case_embed(bench: Bench) -> Iterator[Row]:
    root = bench.scratch
    for label, size in [("100 kB", MB // 10), ("4 MB", 4 * MB)]:
        (root / "model").write_bytes(np.random.default_rng(0).bytes(size))
        ours = call("bakein embed model -o out && gcc -c out/model.c", root)
        peer = call("xxd -i model >peer.c && gcc -c peer.c", root)
        cost, peer_cost = bench.race(ours, peer, before=remove(root / "out"))
        yield Row(f"`bakein embed`, {label} to an object", cost, "xxd -i + gcc", peer_cost, 2)


def case_encrypted(bench: Bench) -> Iterator[Row]:
    tensors = weights(4, 25 * MB)
    for kind, label in [("params", "100 MB in 4 tensors"), ("blobs", "A blob of 100 MB")]:
        roots = [project(bench, tensors, "asm", f"{kind}{key}", kind, key) for key in (True, False)]
        for flags in ("", " -O2"):  # they matter only to the runtime, which is compiled once
            steps = [call(f"doit && {COMPILE}{flags}", root) for root in roots]
            ours, plain = bench.race(*steps, before=remove(*(root / "build" for root in roots)))
            case = f"{label} to objects, encrypted, `asm`{flags}"
            yield Row(case, ours, "not encrypted", plain, 1 / 2)


def case_encrypted_memory(bench: Bench) -> Iterator[Row]:
    tensors = weights(2, 500 * MB, "int8")
    tensors["layer0.weight"] &= 3  # so that half of the data is compressed
    root = project(bench, tensors, "asm", key=True)
    label = "Memory beyond mapped pages, 1 GB, compressed and encrypted"
    yield Row(label, peak_megabytes(["doit"], root), "the budget", 200, 1, "MB")


def case_sets(bench: Bench) -> Iterator[Row]:
    roots = [bench.project('[blobs.net]\nsources = "www"\n', str(n)) for n in (1000, 10_000)]
    random = np.random.default_rng(0)
    for root in roots:
        (root / "www").mkdir()
        for index in range(int(root.name)):
            (root / f"www/{index}.html").write_text(random.bytes(1000).hex())
    steps = [call(f"doit && {COMPILE}", root) for root in roots]
    steps.append(call("for f in www/*; do xxd -i $f; done >peer.c && gcc -c peer.c", roots[0]))
    usual, large, peer = bench.race(*steps, before=remove(*(root / "build" for root in roots)))
    yield Row("A set of 1,000 files of 2 kB to objects", usual, "xxd -i + gcc", peer, 2)
    yield growth("a set of 10,000 files to objects", large, usual)
