"""`bakein inspect` and `bakein convert`, beside the formats' own libraries."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from .harness import Bench, Row, call, growth, peak_megabytes, remove

TITLE = "`inspect` and `convert`"
Arrays = dict[str, np.ndarray]
# For each format, Python that leaves the tensors of the file `path` in the dict `w`.
LOADERS = {
    "safetensors": "from safetensors.numpy import load_file; w = load_file(path)",
    "npz": "import numpy; w = dict(numpy.load(path))",
    "onnx": "import onnx; w = {t.name: onnx.numpy_helper.to_array(t)"
    " for t in onnx.load(path).graph.initializer}",
    "gguf": "import gguf; w = {t.name: t.data for t in gguf.GGUFReader(path).tensors}",
}
SAVERS = {
    "safetensors": "from safetensors.numpy import save_file; save_file(w, 'out/w.safetensors')",
    "npz": "import numpy; numpy.savez('out/w.npz', **w)",
}


def weights(count: int, elements: int) -> Arrays:
    values = np.random.default_rng(0).standard_normal(elements, np.float32)
    return {f"layer{index}.weight": values for index in range(count)}


def save(path: Path, arrays: Arrays) -> None:
    if path.suffix == ".safetensors":
        from safetensors.numpy import save_file

        save_file(arrays, path)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".onnx":
        import onnx

        tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], tensors)), path)
    else:
        import gguf

        writer = gguf.GGUFWriter(path, "bench")
        for name, array in arrays.items():
            writer.add_tensor(name, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def converting(bench: Bench, name: str, target: str, dtype: str = "") -> list[float]:
    """Return our seconds and the libraries' to turn the file into the target format."""
    ours = ["bakein", "convert", name, f"out/w.{target}", *(["--dtype", dtype] if dtype else [])]
    cast = (
        f"import ml_dtypes; w = {{k: v.astype('{dtype}') for k, v in w.items()}}" if dtype else ""
    )
    script = "\n".join([f"path = '{name}'", LOADERS[name.split(".")[1]], cast, SAVERS[target]])

    def empty_folder() -> None:
        remove(bench.scratch / "out")()
        os.mkdir(bench.scratch / "out")

    steps = call(ours, bench.scratch), call([sys.executable, "-c", script], bench.scratch)
    return bench.race(*steps, before=empty_folder)


def case_inspect(bench: Bench) -> Iterator[Row]:
    for kind in LOADERS:
        for name, elements in ((f"large.{kind}", 2_500_000), (f"small.{kind}", 100)):
            save(bench.scratch / name, weights(100, elements))
        steps = [
            call(f"bakein inspect {size}.{kind}", bench.scratch) for size in ("large", "small")
        ]
        large, small = bench.race(*steps, repeats=5 * bench.repeats)
        # The two should be equal, so the target leaves room for noise.
        yield Row(f"inspect, 1 GB of {kind}", large, "the same on 40 kB", small, target=0.9)
        (bench.scratch / f"large.{kind}").unlink()


def case_convert(bench: Bench) -> Iterator[Row]:
    for kind in LOADERS:
        save(bench.scratch / f"w.{kind}", weights(100, 500_000))
        target = "npz" if kind == "safetensors" else "safetensors"
        ours, theirs = converting(bench, f"w.{kind}", target)
        yield Row(f"convert 200 MB, {kind} to {target}", ours, "their libraries", theirs, 1.0)
    for dtype in ("float16", "bfloat16"):
        ours, theirs = converting(bench, "w.safetensors", "safetensors", dtype)
        yield Row(f"convert 200 MB, float32 to {dtype}", ours, "their libraries", theirs, 1.0)
    save(bench.scratch / "small.safetensors", weights(100, 50_000))
    small, theirs = converting(bench, "small.safetensors", "npz")
    yield Row("convert 20 MB, safetensors to npz", small, "their libraries", theirs, 1.0)
    large, _ = converting(bench, "w.safetensors", "npz")
    yield growth("convert 200 MB, safetensors to npz", large, small)


def case_many(bench: Bench) -> Iterator[Row]:
    for kind in LOADERS:
        for name, count in ((f"many.{kind}", 100_000), (f"usual.{kind}", 10_000)):
            save(bench.scratch / name, weights(count, 4))
        steps = [call(f"bakein inspect {size}.{kind}", bench.scratch) for size in ("many", "usual")]
        many, usual = bench.race(*steps)
        yield growth(f"inspect 100,000 tensors of {kind}", many, usual)
        ours, theirs = converting(replace(bench, repeats=1), f"many.{kind}", "safetensors")
        yield Row(f"convert 100,000 tensors of {kind}", ours, "their libraries", theirs, 1.0)


def case_memory(bench: Bench) -> Iterator[Row]:
    """Convert the layouts that cannot simply be mapped."""
    array = np.ones((16_384, 16_384), np.float32, order="F")
    savers: dict[str, Callable[..., None]] = {"w.npy": np.save, "w.npz": np.savez_compressed}
    for name, saver in savers.items():
        saver(bench.scratch / name, array)
        command = ["bakein", "convert", name, "w.safetensors", "--dtype", "bfloat16"]
        peak = peak_megabytes(command, bench.scratch)
        yield Row(
            f"memory to cast 1 GB in Fortran order, {name}", peak, "the limit", 200, 1.0, "MB"
        )
        (bench.scratch / name).unlink()
