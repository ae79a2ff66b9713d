"""The recorded answers of iree-run-module 3.14.0 and of the 2019 parser."""

import json

import pytest

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.text.printer import Style, format_tensor
from bakein.core.tensors.text.reader import read
from support import FIXTURES

CASES = json.loads((FIXTURES / "tensor-text" / "cases.json").read_text())
READ = [case for case in CASES if "bytes_hex" in case and "refuse" not in case]
# One real parser rejects each of these, but the other takes it, or its meaning is plain.
ALSO_READ = {
    "f32": "00000000",
    "2xu8=1 2": "0102",
    "2x1=0a ff": "0aff",
    "2xi1=1 0": "0100",
    "2xi4=1 2": "21",
    "2xi32=+1 2": "0100000002000000",
    "f32=1e-50": "00000000",
    "3xf32=1": "0000803f" * 3,
    "f16=1.5": "003e",
    "ui8=1": "01",
    "i32=0x10": "10000000",
    "1x1=01,": "01",
}
REFUSED = [case for case in CASES if case not in READ and case["text"] not in ALSO_READ]


def label(case):
    return f"{case['dialect']} {case['text']}"


def read_case(case, folder):
    for name, digits in case.get("files", {}).items():
        (folder / name).write_bytes(bytes.fromhex(digits))
    (folder / "case.txt").write_text(case["text"])
    (tensor,) = read(Files(str(folder)), "case.txt")
    return tensor


@pytest.mark.parametrize("case", READ, ids=label)
def test_what_a_real_parser_reads_rightly_gives_the_same_tensor(case, tmp_path):
    tensor = read_case(case, tmp_path)
    assert list(tensor.shape) == case["shape"]
    assert tensor.data().hex() == case.get("nearest_bytes_hex", case["bytes_hex"])


@pytest.mark.parametrize(
    "case",
    [case for case in READ if case["printed"] and "nearest_bytes_hex" not in case],
    ids=label,
)
def test_six_digit_text_is_what_the_real_printer_writes(case, tmp_path):
    mode = "hex" if case["dtype"].lstrip("*").isdigit() else "auto"
    style = Style(case["dialect"], mode, case.get("max_elements"), six_digits=True)
    printed = case["printed"].replace("xsi", "xi")  # one dtype serves both
    assert format_tensor(read_case(case, tmp_path), style) == printed


@pytest.mark.parametrize("case", REFUSED, ids=label)
def test_what_a_real_parser_misreads_or_rejects_is_refused_with_its_place(case, tmp_path):
    with pytest.raises(UserError, match=r"^case\.txt:1:\d+: "):
        read_case(case, tmp_path)


@pytest.mark.parametrize(("text", "digits"), ALSO_READ.items())
def test_plain_spellings_that_a_real_parser_rejects_are_read(text, digits, tmp_path):
    assert read_case({"text": text}, tmp_path).data().hex() == digits
