"""Tensor text through `bakein convert`, beside iree-run-module, file to file."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .harness import Bench, MissingPeerError, Row, call, growth

TITLE = "Tensor text"
COUNT = 20_000_000
IDENTITY = (
    "func.func @id(%x: !hal.buffer_view) -> !hal.buffer_view { return %x : !hal.buffer_view }"
)


def case_floats(bench: Bench) -> Iterator[Row]:
    values = np.random.default_rng(0).standard_normal(COUNT, np.float32)
    yield from _race(bench, "20M f32", values, 2.0)
    ours, theirs = bench.race(
        call("bakein convert in.npy out.txt --six-digits", bench.scratch),
        call(_print(_iree(bench)), bench.scratch),
        before=lambda: _clear(bench),
    )
    yield Row("print 20M f32, six digits", ours, "iree-run-module", theirs, 2.0)


def case_convolution(bench: Bench) -> Iterator[Row]:
    values = np.random.default_rng(1).normal(0, 0.02, (2048, 1024, 3, 3)).astype(np.float32)
    yield from _race(bench, "2048x1024x3x3xf32", values, 1.0)


def case_integers(bench: Bench) -> Iterator[Row]:
    for dtype, target in ((np.int32, 1.0), (np.int8, 2.0)):
        limits = np.iinfo(dtype)
        values = np.random.default_rng(2).integers(limits.min, limits.max, COUNT, dtype)
        yield from _race(bench, f"20M i{limits.bits}", values, target)


def case_growth(bench: Bench) -> Iterator[Row]:
    values = np.random.default_rng(3).standard_normal(COUNT, np.float32)
    sizes = {"usual": COUNT // 10, "large": COUNT}
    for size, count in sizes.items():
        np.save(bench.scratch / f"{size}.npy", values[:count])
        call(f"bakein convert {size}.npy {size}.txt", bench.scratch)()
    for job, suffixes in (("parse", ".txt out.bin"), ("print", ".npy out.txt")):
        steps = [call(f"bakein convert {size}{suffixes}", bench.scratch) for size in sizes]
        usual, large = bench.race(*steps, before=lambda: _clear(bench))
        yield growth(f"{job} 20M f32", large, usual)


def _race(bench: Bench, label: str, values: np.ndarray, target: float) -> Iterator[Row]:
    """Both parse the same text, ours, which is exact. IREE prints only six digits."""
    folder, iree = bench.scratch, _iree(bench)
    np.save(folder / "in.npy", values)
    call("bakein convert in.npy in.txt", folder)()
    text = (folder / "in.txt").read_bytes()
    (folder / "in.flags").write_bytes(b"--input=" + text[text.find(b":", 0, 100) + 1 :].lstrip())

    parsers = ("bakein convert in.txt out.bin", f"{iree} --flagfile=in.flags --output=@out.bin")
    for command in parsers:
        _clear(bench)
        call(command, folder)()
        assert (folder / "out.bin").read_bytes() == values.tobytes(), command
    for job, commands in (
        ("parse", parsers),
        ("print", ("bakein convert in.npy out.txt", _print(iree))),
    ):
        steps = [call(command, folder) for command in commands]
        ours, theirs = bench.race(*steps, before=lambda: _clear(bench))
        yield Row(f"{job} {label}", ours, "iree-run-module", theirs, target)


def _print(iree: str) -> str:
    return f"{iree} --input=@in.npy --output_max_element_count={COUNT} >out.txt"


def _clear(bench: Bench) -> None:
    for path in bench.scratch.glob("out.*"):
        path.unlink()


def _iree(bench: Bench) -> str:
    """Return a command that passes its input through, with no Python launcher in front of it."""
    (bench.scratch / "id.mlir").write_text(IDENTITY)
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    call([bench.peer("iree-compile"), "id.mlir", *target, "-o", "id.vmfb"], bench.scratch)()
    binary = shlex.quote(str(_binary(Path(bench.peer("iree-run-module")))))
    return f"{binary} --module=id.vmfb --device=local-sync --function=id"


def _binary(program: Path) -> Path:
    """Return the program in the wheel, given itself, pip's launcher, or a script that runs that."""
    with program.open("rb") as file:
        start = file.read(4096)
    if not start.startswith(b"#!"):
        return program
    if launcher := re.search(rb'^exec "([^"]+)"', start, re.MULTILINE):
        return _binary(Path(launcher[1].decode()))
    for binary in program.parents[1].glob("lib/*/site-packages/iree/_runtime_libs/iree-run-module"):
        return binary
    raise MissingPeerError("iree-run-module")
