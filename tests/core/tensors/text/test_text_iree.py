"""Both ways against the real iree-run-module, on seeded random tensors."""

import numpy as np
import pytest

from bakein.core.tensors.arrays import elements
from bakein.core.tensors.tensor import Tensor
from bakein.core.tensors.text.header import TYPES
from bakein.core.tensors.text.printer import Style, format_tensor
from bakein.core.tensors.text.reader import parse
from support import run, tool

NAMES = [name for name, element in TYPES.items() if element.dialect != "2019"]
WHOLE_BYTES = [name for name in NAMES if TYPES[name].dtype.block_elements == 1]
SHAPES = [(), (5,), (2, 0, 3), (3, 1, 2), (4, 3, 50)]


@pytest.fixture(scope="module")
def iree(tmp_path_factory):
    """Passes inputs through a module that returns them, and gives the lines that it prints."""
    folder = tmp_path_factory.mktemp("iree")
    values = ", ".join(f"%v{index}" for index in range(len(SHAPES)))
    types = ", ".join(["!hal.buffer_view"] * len(SHAPES))
    arguments = ", ".join(f"{value}: !hal.buffer_view" for value in values.split(", "))
    source = f"func.func @same({arguments}) -> ({types}) {{ return {values} : {types} }}"
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    run(tool("iree-compile"), "-", *target, "-o", folder / "same.vmfb", input=source)

    def iree(inputs, *flags):
        module = [f"--module={folder / 'same.vmfb'}", "--device=local-sync", "--function=same"]
        given = [f"--input={text}" for text in inputs]
        return run(tool("iree-run-module"), *module, *given, *flags).stdout.splitlines()[2::2]

    return iree


def random_tensors(name):
    """Any bit patterns but NaNs, whose payloads IREE does not keep."""
    dtype, random = TYPES[name].dtype, np.random.default_rng(list(name.encode()))
    for shape in SHAPES:
        count = int(np.prod(shape))
        bits = random.integers(2, size=count * dtype.nbytes(8), dtype=np.uint8)
        data = bits[:count] if name == "i1" else np.packbits(bits, bitorder="little")
        if dtype.is_float:
            with np.errstate(invalid="ignore"):
                data.reshape(-1, dtype.block_bytes)[np.isnan(elements(dtype, data.data))] = 1
        yield Tensor.of(name, dtype, shape, data.tobytes())


def raw_inputs(name, tensors, folder):
    for index, tensor in enumerate(tensors):
        (path := folder / f"{index}.bin").write_bytes(tensor.data())
        yield "x".join([*map(str, tensor.shape), name]) + (f"=@{path}" if tensor.count else "=")


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("si")])
def test_iree_reads_our_text_bit_for_bit(name, iree, tmp_path):
    tensors = list(random_tensors(name))
    paths = [tmp_path / f"{index}.bin" for index in range(len(tensors))]
    iree(map(format_tensor, tensors), *(f"--output=@{path}" for path in paths))
    assert [path.read_bytes() for path in paths] == [tensor.data() for tensor in tensors]


@pytest.mark.parametrize("name", WHOLE_BYTES)
def test_we_print_what_iree_prints_and_read_it_as_iree_does(name, iree, tmp_path):
    tensors = list(random_tensors(name))
    printed = iree(raw_inputs(name, tensors, tmp_path))
    ours = [format_tensor(tensor, Style(six_digits=True)) for tensor in tensors]
    assert ours == [text.replace("si", "i") for text in printed]

    if name in ("f32", "f64"):  # six digits lose bits here, so ask IREE what they mean
        paths = [tmp_path / f"{index}.out" for index in range(len(tensors))]
        iree(printed, *(f"--output=@{path}" for path in paths))
        expected = [path.read_bytes() for path in paths]
    else:
        expected = [tensor.data() for tensor in tensors]
    assert [bytes(parse(text).data()) for text in printed] == expected


@pytest.mark.parametrize("budget", [0, 1, 4, 50, 149])
def test_we_leave_out_what_iree_leaves_out(budget, iree, tmp_path):
    tensors = list(random_tensors("i16"))
    printed = iree(raw_inputs("i16", tensors, tmp_path), f"--output_max_element_count={budget}")
    assert [format_tensor(tensor, Style(max_elements=budget)) for tensor in tensors] == printed


def test_iree_takes_all_our_nans_for_nans(iree):
    texts = [
        f"3x{name}=nan -nan(0x1) nan(s0x1)" for name in ("f16", "bf16", "f32", "f64", "f8E5M2")
    ]
    printed = iree(format_tensor(parse(text)) for text in texts)
    assert [text.count("NAN") for text in printed] == [3] * 5
