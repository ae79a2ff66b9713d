"""Quantising, transforms and `bakein diff`, beside scripts that do the same."""

import sys
from collections.abc import Iterator

from .bench_weights import save, weights
from .harness import Bench, Row, call, peak_megabytes, remove

TITLE = "Preparing tensors"
QUANTISE_WITH_TORCH = """\
import os, subprocess, sys, torch
from torch.ao.quantization import PerChannelMinMaxObserver

tensors = torch.load(sys.argv[1])
for name, weight in list(tensors.items()):
    if name.endswith(".weight") and weight.ndim > 1:
        observer = PerChannelMinMaxObserver(dtype=torch.qint8, qscheme=torch.per_channel_symmetric)
        observer(weight)
        scales, zeros = observer.calculate_qparams()
        tensors[name] = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8).int_repr()
        tensors[name + ".scale"] = scales
os.makedirs("build")
os.chdir("build")
for name, tensor in tensors.items():
    tensor.detach().numpy().tofile(name)
names = list(tensors)
for half in (0, 1):  # a source for each core
    command = ["bin2c", "--ultra", "-C", f"{half}.c", "-H", f"{half}.h"]
    subprocess.run(command + names[half::2], check=True)
"""
COMPILE = "printf '%s\\n' *.[cS] | xargs -P2 -n8 gcc -c"


def case_resnet(bench: Bench) -> Iterator[Row]:
    checkpoint = bench.peer("resnet50")
    root = bench.project(f'[params.net]\nsource = "{checkpoint}"\nquantise = "*.weight"\n')
    (root / "script.py").write_text(QUANTISE_WITH_TORCH)
    script = f"{bench.peer('torch_python')} -W ignore script.py {checkpoint}"
    steps = [
        f"bakein build --asm && cd build/generated/net && {COMPILE}",
        f"bakein build && cd build/generated/net && {COMPILE}",
        f"{script} && cd build && ls *.c | xargs -P2 -n1 gcc -w -c",
    ]
    asm, plain, theirs = bench.race(*(call(s, root) for s in steps), before=remove(root / "build"))
    yield Row("ResNet-50, quantised, to objects, as `asm`", asm, "torch and bin2c", theirs, 4.0)
    yield Row("ResNet-50, quantised, to objects, as C", plain, "torch and bin2c", theirs)


def case_unchanged(bench: Bench) -> Iterator[Row]:
    config = '[params.net]\nsource = "../w.safetensors"\nencoding = "asm"\n'
    save(bench.scratch / "w.safetensors", weights(100, 250_000))
    roots = [bench.project(config + 'transform = "t.py:f"\n'), bench.project(config, "without")]
    (roots[0] / "t.py").write_text("def f(t): return {name: a * 2 for name, a in t.items()}")
    steps = [call("bakein build", root) for root in roots]
    bench.race(*steps, repeats=2)
    ours, without = bench.race(*steps, repeats=10 * bench.repeats)
    # The two should be equal, so the target leaves room for noise.
    yield Row("nothing to do, with a transform", ours, "without one", without, 0.9)


def case_diff(bench: Bench) -> Iterator[Row]:
    arrays = weights(100, 500_000)
    save(bench.scratch / "a.safetensors", arrays)
    save(bench.scratch / "b.safetensors", {name: array * 2 for name, array in arrays.items()})
    script = (
        "from safetensors.numpy import load_file\n"
        "a, b = load_file('a.safetensors'), load_file('b.safetensors')\n"
        "for name in a: print(name, (a[name] != b[name]).sum(), abs(a[name] - b[name]).max())"
    )
    commands = "! bakein diff a.safetensors b.safetensors", [sys.executable, "-c", script]
    ours, theirs = bench.race(*(call(command, bench.scratch) for command in commands))
    yield Row("diff of 200 MB, all changed", ours, "safetensors and numpy", theirs, 1.0)


def case_memory(bench: Bench) -> Iterator[Row]:
    matrices = {name: a.reshape(8192, -1) for name, a in weights(2, 1 << 27).items()}
    save(bench.scratch / "w.safetensors", matrices)
    root = bench.project('[params.net]\nsource = "../w.safetensors"\nquantise = "*"\n')
    peak = peak_megabytes(["bakein", "build", "--asm"], root)
    yield Row("memory to quantise and bake 1 GB", peak, "the limit", 200, 1.0, "MB")
