"""Finds what is worth saying about a model that is baked whole, as a blob.

A note never quotes the model, which may be about to be encrypted.
"""

from collections.abc import Iterator

from ...binary.flatbuffer import TableView
from ...errors import UserError
from ...files import Bytes
from .tflite_schema import is_tflite, locate_buffer, open_model

_TFLITE_ALIGNMENT = 16  # what TFLite's schema asks of a buffer's data


def notes(name: str, data: Bytes) -> Iterator[str]:
    """Yield a sentence, which starts with `name`, for each problem of the file's bytes."""
    if is_tflite(data):
        yield from _tflite_notes(name, data)
    elif name.lower().endswith(".onnx"):
        yield from _onnx_notes(name, data)


def _tflite_notes(name: str, data: Bytes) -> Iterator[str]:
    try:
        model = open_model(data)
        subgraphs = model.record(_fields_to_check)["subgraphs"]
        spans = [locate_buffer(buffer, data) for buffer in model["buffers"]]
    except UserError:
        yield f"{name} is a TFLite model that is truncated or damaged; copy or export it again"
        return
    used = {tensor["buffer"] for subgraph in subgraphs for tensor in subgraph["tensors"]}
    starts = [s.start for index, s in enumerate(spans) if index in used and s and s.stop > s.start]
    if misaligned := sum(start % _TFLITE_ALIGNMENT != 0 for start in starts):
        yield (
            f"{name} has weight buffers that are not aligned to {_TFLITE_ALIGNMENT} bytes within "
            f"the file ({misaligned:,} of {len(starts):,}), which `align` cannot change; if your "
            "kernels need that, run TFLite Micro's tflite_flatbuffer_align on it"
        )


def _fields_to_check(table: TableView) -> list[str] | None:
    """Leave out a quantisation's details, whose layout depends on their type, and its numbers."""
    return ["details_type"] if table.type_name == "Quantisation" else None


def _onnx_notes(name: str, data: Bytes) -> Iterator[str]:
    from .onnx import has_external_data

    try:
        if has_external_data(data):
            yield (
                f"{name} keeps weights in other files (ONNX external data), which are not part of "
                "it; save the model as one file, or bake those files too"
            )
    except UserError:
        yield f"{name} is truncated, damaged or not an ONNX model; copy or export it again"
