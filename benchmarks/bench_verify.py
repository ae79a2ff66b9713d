"""`bakein verify` on a stripped program, beside one pass of `sha256sum` over it."""

import shutil
from collections.abc import Iterator

import numpy as np
from safetensors.numpy import save_file

from .harness import Bench, Row, call, growth

TITLE = "Verifying a binary"
_BUILD = (
    "bakein key new app.key && bakein build --asm && "
    "cc -s -Ibuild/generated/net main.c build/generated/net/*.[cS] -o app"
)


def _time(bench: Bench, megabytes: int, count: int, keys: str = "") -> list[float]:
    root = bench.project(f'[params.net]\nsource = "net.safetensors"\n{keys}')
    values = np.random.default_rng(0).standard_normal((count, megabytes * 250_000 // count), "f4")
    save_file({f"layer{n}.weight": row for n, row in enumerate(values)}, root / "net.safetensors")
    (root / "main.c").write_text("int main(void) { return 0; }\n")
    call(_BUILD, root)()
    shutil.rmtree(root / "build")
    costs = bench.race(call("bakein verify app", root), call("sha256sum app", root))
    shutil.rmtree(root)
    return costs


def case_plain(bench: Bench) -> Iterator[Row]:
    cost, peer = _time(bench, 500, 1000)
    yield Row("`bakein verify`, 500 MB in 1,000 tensors", cost, "`sha256sum`", peer, 0.5)
    small = _time(bench, 50, 1000)[0]
    yield growth("`bakein verify`, 500 MB", cost, small)
    many = _time(bench, 50, 10_000)[0]
    yield growth("`bakein verify`, 10,000 tensors", many, small)


def case_encrypted(bench: Bench) -> Iterator[Row]:
    cost, peer = _time(bench, 500, 1000, 'key_file = "app.key"\n')
    yield Row("`bakein verify`, 500 MB in 1,000 encrypted tensors", cost, "`sha256sum`", peer, 0.5)
