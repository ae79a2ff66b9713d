"""PyTorch's checkpoints, beside PyTorch itself."""

from collections.abc import Iterator

from .harness import Bench, Row, call, peak_megabytes

TITLE = "PyTorch's checkpoints"
CONVERT = """
import sys, torch, safetensors.torch
safetensors.torch.save_file(torch.load(sys.argv[1], weights_only=True), "out.safetensors")
"""
SAVE = """
import torch
for name, size in (("large", 1581), ("small", 10)):
    weights = {f"layer{index}.weight": torch.ones(size, size) for index in range(100)}
    torch.save(weights, f"{name}.pt")
"""


def case_convert(bench: Bench) -> Iterator[Row]:
    """The peer `resnet50` is a `state_dict()` of ResNet-50 that `torch.save` wrote."""
    checkpoint, output = bench.peer("resnet50"), bench.scratch / "out.safetensors"
    ours, theirs = bench.race(
        call(["bakein", "convert", checkpoint, output], bench.scratch),
        call([bench.peer("torch_python"), "-c", CONVERT, checkpoint], bench.scratch),
        before=lambda: output.unlink(missing_ok=True),
    )
    yield Row("ResNet-50's .pt to safetensors", ours, "torch.load and save_file", theirs, 8.0)


def case_large(bench: Bench) -> Iterator[Row]:
    call([bench.peer("torch_python"), "-c", SAVE], bench.scratch)()
    steps = [
        call(["bakein", "inspect", f"{size}.pt"], bench.scratch) for size in ("large", "small")
    ]
    large, small = bench.race(*steps, repeats=5 * bench.repeats)
    # The two should be equal, so the target leaves room for noise.
    yield Row("inspect a 1 GB checkpoint", large, "the same on 40 kB", small, target=0.9)
    peak = peak_megabytes(["bakein", "convert", "large.pt", "out.safetensors"], bench.scratch)
    yield Row("memory to convert a 1 GB checkpoint", peak, "the limit", 200, 1.0, "MB")
