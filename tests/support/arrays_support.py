"""Bakes arrays in this process, and reads them back from a compiled program."""

import numpy as np

from bakein.core.emit.params import plan_params
from bakein.core.emit.storage import Storage
from bakein.core.files import Files
from bakein.core.output import write_file
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.tensor import Tensor
from support import run

# Each encoding, with a compiler that has it.
ENCODINGS = {"auto": "gcc", "literal": "gcc", "string": "gcc", "asm": "gcc", "embed": "clang-19"}

# Prints a line for each tensor: its name and its bytes, in hex and little-endian.
DUMP = r"""
#include <stdio.h>
#include "net.h"
int main(void) {
  size_t i, j;
  for (i = 0; i < net_count; i++) {
    const bakein_tensor *t = &net_tensors[i];
    if (net_find(t->name) != t || (uintptr_t)t->data % 16) return 1;
    for (j = 0; t->name[j]; j++) printf("%02x", (unsigned char)t->name[j]);
    printf(" ");
    for (j = 0; j < t->nbytes; j++) printf("%02x", ((const unsigned char *)t->data)[j]);
    printf("\n");
  }
  return net_find("absent") || net_find(NULL);
}
"""


def tensor(name, values, dtype="float32"):
    array = np.asarray(values, DTYPES[dtype].storage)
    return Tensor.of(name, DTYPES[dtype], array.shape, array.tobytes())


def noise(name, dtype, count):
    """Random bit patterns."""
    data = np.random.default_rng(count).bytes(DTYPES[dtype].nbytes(count))
    return Tensor.of(name, DTYPES[dtype], [count], data)


def edge_tensors():
    """The values, sizes and shapes that emitters get wrong."""
    tensors = [
        tensor("scalar", 1.0),
        tensor("empty", np.zeros((0, 3))),
        tensor("trigraphs", list(b'??/??=??)\x01a\x007\\"*/'), "uint8"),
        tensor("long", np.linspace(-1, 1, 1001)),
    ]
    for dtype in ("float32", "float64"):
        info = np.finfo(dtype)
        finite = [0.0, -0.0, 0.1, info.smallest_subnormal, -info.tiny, info.max, info.min]
        tensors.append(tensor(f"{dtype}.finite", finite, dtype))
        tensors.append(tensor(f"{dtype}.infinite", [np.inf, -np.inf, 1], dtype))
    nans = np.array([0x7FC00000, 0xFFC00001, 0x7F800001], "<u4").tobytes()
    tensors.append(Tensor.of("nans", DTYPES["float32"], [3], nans))
    for bits in (8, 16, 32, 64):
        top = 1 << bits - 1
        halves = [-(min(top, 1 << half) - 1) for half in (16, 32)]  # unsigned, if unsuffixed
        tensors.append(tensor(f"int{bits}.least", [-top, -1, top - 1], f"int{bits}"))
        tensors.append(tensor(f"int{bits}", [1 - top, -1, 0, top - 1, *halves], f"int{bits}"))
        tensors.append(tensor(f"uint{bits}", [0, top, 2 * top - 1], f"uint{bits}"))
    return tensors


def outputs(tensors, encoding="auto", *, target="net", table=True, **storage):
    return plan_params(target, tensors, Storage(encoding, **storage), Files(), table).outputs


def texts(*arguments, **options):
    return {output.name: b"".join(output.chunks()) for output in outputs(*arguments, **options)}


def bake(project, tensors, encoding="auto", *, target="net", **options):
    """Write the files where `project.compile` looks, and return their folder."""
    folder = project.output / target
    for output in outputs(tensors, encoding, target=target, **options):
        write_file(str(folder / output.name), output.chunks())
    return folder


def sources(folder):
    return sorted(folder.glob("*.[cS]"))


def dumped(result):
    """What a run of DUMP printed, as bytes by name."""
    pairs = (line.split(" ") for line in result.stdout.splitlines())
    return {bytes.fromhex(name).decode(): bytes.fromhex(data) for name, data in pairs}


def contents(tensors):
    return {item.name: bytes(item.data()) for item in tensors}


def assert_comes_back(project, tensors, *flags, compiler="gcc"):
    """A program linked with what was baked must see exactly these tensors."""
    assert dumped(run(project.compile(DUMP, *flags, compiler=compiler))) == contents(tensors)
