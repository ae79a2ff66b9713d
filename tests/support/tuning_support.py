"""What the tests of tuning share: sample files, and ways to ask compiled tables."""

import ctypes
import json
import struct
import tempfile
from functools import cache
from pathlib import Path

from bakein.core.files import Files
from bakein.tasks.kinds import tuning
from bakein.tasks.kinds.options import parse_options
from support import FIXTURES, STRICT, WINDOWS, run, tool

SAMPLES = FIXTURES / "tuning"
_scratch = tempfile.TemporaryDirectory()


def sample(name):
    return (SAMPLES / name).read_bytes()


def expected(stem):
    return json.loads(sample(f"{stem}.expected.json"))


def records(table):
    """A file in MACE's first container."""
    data = [struct.pack("<q", len(table))]
    for key, values in table.items():
        name = key.encode(errors="surrogateescape")
        layout = f"<i{len(name)}si{len(values)}I"
        data.append(struct.pack(layout, len(name), name, 4 * len(values), *values))
    return b"".join(data)


def clblast(**changes):
    return json.dumps(json.loads(sample("clblast_xdot_1_32.json")) | changes)


def kernel_tuner(**changes):
    return json.dumps(json.loads(sample("kernel_tuner_cache.json")) | changes)


def stored_results(*runs, objective="time", **changes):
    """Return what `store_results` writes for runs of (device, size, parameters, score)."""
    data = [
        {
            "device_name": device,
            "problem_size": size,
            "tunable_parameters": chosen,
            objective: score,
        }
        for device, size, chosen, score in runs
    ]
    document = {"version_number": "1.0", "kernel_name": "scale", "objective": objective}
    return json.dumps(document | {"tunable_parameters": list(runs[0][2]), "data": data} | changes)


def t4(*runs, objective="time"):
    """Return a T4 file for runs of (parameters, score)."""
    shared = {"times": {}, "invalidity": "correct", "correctness": 1, "objectives": [objective]}
    results = [
        {"configuration": chosen, "measurements": [{"name": objective, "value": score}], **shared}
        for chosen, score in runs
    ]
    return json.dumps({"results": results, "schema_version": "1.0.0"})


def write(project, **contents):
    for name, content in contents.items():
        project.write(name, content)
    return list(contents)


def bake(project, **options):
    """Write the target `tuned` without the engine, and return its remarks."""
    parsed = parse_options(tuning.Options, options)
    results = list(tuning.bake("tuned", parsed, Files(str(project.root))))
    outputs = [result for result in results if not isinstance(result, str)]
    assert [output.name for output in outputs] == tuning.known_files("tuned", parsed)
    for output in outputs:
        project.write(f"build/generated/tuned/{output.name}", b"".join(output.chunks()))
    return [result for result in results if isinstance(result, str)]


class Compiled:
    """The target `tuned`, compiled strictly and loaded."""

    def __init__(self, project):
        library = Path(tempfile.mkdtemp(dir=project.root)) / "tuned.so"
        source = project.output / "tuned" / "tuned.c"
        run(
            tool("cc"),
            "-std=c99",
            *STRICT,
            "-DBAKEIN_API_tuned=",
            "-shared",
            "-fPIC",
            source,
            "-o",
            library,
        )
        self._library = ctypes.CDLL(str(library))
        self._library.tuned_find.restype = ctypes.POINTER(ctypes.c_int64)
        self._library.tuned_options.restype = ctypes.c_char_p

    def find(self, key, device=None):
        count = ctypes.c_size_t(99)
        values = self._library.tuned_find(_text(device), _text(key), ctypes.byref(count))
        assert values or count.value == 0
        return values[: count.value] if values else None

    def options(self, key, device=None):
        text = self._library.tuned_options(_text(device), _text(key))
        return text and text.decode()

    def value(self, key, name, device=None):
        value = ctypes.c_double(-99)
        arguments = [_text(device), _text(key), _text(name)]
        found = self._library.tuned_value(*arguments, ctypes.byref(value))
        assert found == self._library.tuned_value(*arguments, None)
        assert found or value.value == -99
        return value.value if found else None


def _text(text):
    return None if text is None else text.encode(errors="surrogateescape")


def as_mace_sees(source, layout="mace-map", variable="kTuningParamsData", compiler="g++"):
    """The table that MACE's runtime gets from a generated source, on a small stack."""
    define = {"mace-map": f"MAP={variable}", "mace-1.0": "RECORDS", "mace-1.1": "PROTOBUF"}[layout]
    program = source.with_suffix(".program")
    run(tool(compiler), "-std=c++11", *STRICT, source, _runtime(define), "-o", program)
    small_stack = [] if WINDOWS else ["sh", "-c", 'ulimit -s 256 && exec "$0"']
    lines = run(*small_stack, program).stdout.splitlines()
    return {
        bytes.fromhex(key[1:]).decode(errors="surrogateescape"): list(map(int, values))
        for key, *values in map(str.split, lines)
    }


@cache
def _runtime(define):
    output = Path(_scratch.name) / f"{define}.o"
    run(tool("g++"), "-std=c++11", f"-D{define}", "-c", SAMPLES / "mace_runtime.cc", "-o", output)
    return output
