"""Tuning tables, from the tuner's file to an object file, beside MACE's scripts and Kernel Tuner.

Peers: `python2` (with jinja2, numpy and six), `mace_scripts` (a folder with binary_codegen.py and
its template), `mace` (a checkout of v1.1), `kernel-tuner-python` (from .ci/install-tools) and
`tuner_cache` (a real Kernel Tuner cache, gzipped or not, such as one from the
AutoTuningAssociation's benchmark hub).
"""

import gzip
import json
import random
import shlex
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bakein.core.mace.tuning_source import write_protobuf, write_records
from bakein.core.tuning.table import Setting

from .harness import Bench, Row, Step, call, growth, remove

TITLE = "Tuning tables"
USUAL = 100_000
# The original's map takes g++ a time that grows faster than its size: a minute for this many keys.
MAX_FOR_THE_ORIGINAL = 10_000
CACHE_BYTES = 100_000_000
LAYOUTS = ("c", "mace-map", "mace-1.0", "mace-1.1")


def tuned_project(bench: Bench, count: int, layout: str) -> Path:
    """Write a project with a file like those of MACE's tuner, and one typed override."""
    config = f'[tuning.tuned]\nsources = ["mace_run.config", "mine.toml"]\nlayout = "{layout}"\n'
    root = bench.project(config, f"{layout}-{count}")
    pick = random.Random(count).randrange
    settings = {
        f"conv2d_1x1_opencl_kernel_1_{pick(512)}_{pick(512)}_{index}".encode(): Setting(
            (1 << pick(8), 1 << pick(8), pick(1, 33), pick(256))
        )
        for index in range(count)
    }
    write = write_protobuf if layout == "mace-1.1" else write_records
    (root / "mace_run.config").write_bytes(write(settings))
    (root / "mine.toml").write_text("softmax_opencl_kernel_1_1_1_1001 = [16, 1, 1, 0]\n")
    return root


def ours(root: Path, layout: str) -> Step:
    compiler = "gcc -c build/*/tuned/*.c" if layout == "c" else "g++ -c build/*/tuned/*.cc"
    return call(f"doit && {compiler}", root)


def clean_build(bench: Bench, count: int, layout: str) -> float:
    root = tuned_project(bench, count, layout)
    return bench.race(ours(root, layout), before=remove(root / "build"))[0]


def original_map(bench: Bench, count: int, repeats: int = 0) -> float:
    script = Path(bench.peer("mace_scripts")) / "binary_codegen.py"
    generate = shlex.join([bench.peer("python2"), str(script), "--output_path=map.cc"])
    root = tuned_project(bench, count, "mace-map")
    return bench.race(call(f"{generate} && g++ -c map.cc", root), repeats=repeats)[0]


def case_large(bench: Bench) -> Iterator[Row]:
    peer = f"binary_codegen.py + g++ on only {MAX_FOR_THE_ORIGINAL:,} keys"
    peer_cost = original_map(bench, MAX_FOR_THE_ORIGINAL, repeats=1)
    for layout in LAYOUTS:
        cost = clean_build(bench, USUAL, layout)
        yield Row(f"{USUAL:,} keys to an object, {layout}", cost, peer, peer_cost, 10)


def case_small(bench: Bench) -> Iterator[Row]:
    peer_cost = original_map(bench, 300)
    for layout in LAYOUTS:
        cost = clean_build(bench, 300, layout)
        yield Row(f"300 keys to an object, {layout}", cost, "binary_codegen.py + g++", peer_cost)


def case_embedded_file(bench: Bench) -> Iterator[Row]:
    """Later releases embed the file unparsed, with a script that works only when imported."""
    program = (
        "from opencl_binary_codegen import generate_opencl_code as run;"
        "import sys; run(sys.argv[1], 'Load', 'Size', sys.argv[2])"
    )
    tools = Path(bench.peer("mace")) / "mace/python/tools"
    for layout in LAYOUTS[2:]:
        root = tuned_project(bench, USUAL, layout)
        words = [bench.peer("python2"), "-Bc", program, root / "mace_run.config", root / "file.cc"]
        steps = call(words, tools), call("g++ -c file.cc", root)
        generate = shlex.join(["bakein", "mace-tuning", "--output_path=a.cc", "--layout", layout])
        (cost,) = bench.race(call(f"{generate} && g++ -c a.cc", root))
        case = f"{USUAL:,} keys to an object, mace-tuning --layout {layout}"
        yield Row(
            case, cost, "opencl_binary_codegen.py + g++", sum(bench.race(*steps, repeats=1)), 10
        )


def case_growth(bench: Bench) -> Iterator[Row]:
    usual = clean_build(bench, USUAL, "c")
    yield growth(f"{10 * USUAL:,} keys to an object, c", clean_build(bench, 10 * USUAL, "c"), usual)


def write_large_cache(real: Path, path: Path) -> None:
    """Write a real cache as Kernel Tuner lays it out, repeating its runs up to `CACHE_BYTES`."""
    data = real.read_bytes()
    document = json.loads(gzip.decompress(data) if real.suffix == ".gz" else data)
    runs = [f'{key}": {json.dumps(run)}' for key, run in document.pop("cache").items()]
    copies = -(-CACHE_BYTES // sum(map(len, runs)))
    lines = ",".join(f'\n"{copy},{run}' for copy in range(copies) for run in runs)
    path.write_text(json.dumps(document | {"cache": {}}, indent="")[:-3] + lines + "}\n}")


def case_cache(bench: Bench) -> Iterator[Row]:
    """Kernel Tuner is timed inside its process, since importing it takes a second or more."""
    program = (
        "import time; from kernel_tuner.util import read_cache; start = time.perf_counter();"
        "cache = read_cache('cache.json', open_cache=False); print(time.perf_counter() - start)"
    )
    command = [bench.peer("kernel-tuner-python"), "-c", program]
    root = bench.project('[tuning.tuned]\nsources = "cache.json"\n')
    write_large_cache(Path(bench.peer("tuner_cache")), root / "cache.json")
    loads: list[float] = []

    def load() -> None:
        loads.append(float(subprocess.check_output(command, cwd=root)))

    cost, _ = bench.race(ours(root, "c"), load, before=remove(root / "build"))
    case = f"a {(root / 'cache.json').stat().st_size / 1e6:.0f} MB Kernel Tuner cache to an object"
    yield Row(case, cost, "Kernel Tuner's read_cache alone", statistics.median(loads), 2)
