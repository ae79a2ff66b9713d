"""Finds what is worth saying about a model that is baked whole, as a blob.

A note never quotes the model, which may be about to be encrypted.
"""

from collections.abc import Iterator

from ...binary.flatbuffer import TableView
from ...errors import UserError
from ...files import Bytes
from .tflite_schema import is_tflite, locate_buffer, open_model

_TFLITE_ALIGNMENT = 16  # what TFLite's schema asks of a buffer's data
# Where not all of a table is read: long lists, and details whose layout depends on their type.
_SMALL_FIELDS = {
    "Model": ["operator_codes", "subgraphs", "description", "metadata", "signatures"],
    "Subgraph": ["inputs", "outputs", "name"],
    "Quantisation": ["scale", "zero_point"],
}


def notes(name: str, data: Bytes) -> Iterator[str]:
    """Yield a sentence, which starts with `name`, for each problem of the file's bytes."""
    if is_tflite(data):
        yield from _tflite_notes(name, data)
    elif name.lower().endswith(".onnx"):
        yield from _onnx_notes(name, data)


def _tflite_notes(name: str, data: Bytes) -> Iterator[str]:
    try:
        model = open_model(data)
        _read_likely_ends(model)
        spans = [locate_buffer(buffer, data) for buffer in model["buffers"]]
        not_weights = {entry["buffer"] for entry in model["metadata"]}
    except UserError:
        yield f"{name} is a TFLite model that is truncated or damaged; copy or export it again"
        return
    weights = (span for index, span in enumerate(spans) if span and index not in not_weights)
    starts = [span.start for span in weights if span.stop > span.start]
    if misaligned := sum(start % _TFLITE_ALIGNMENT != 0 for start in starts):
        yield (
            f"{name} has weight buffers that are not aligned to {_TFLITE_ALIGNMENT} bytes within "
            f"the file ({misaligned:,} of {len(starts):,}), which `align` cannot change; if your "
            "kernels need that, run TFLite Micro's tflite_flatbuffer_align on it"
        )


def _read_likely_ends(model: TableView) -> None:
    """Read each part that may be the last in the file, so that a truncated one raises an error.

    Writers lay a list out in order or in reverse, so its first and last items stand for the rest.
    """
    model.record(lambda table: _SMALL_FIELDS.get(table.type_name))
    for subgraph in model["subgraphs"]:
        for items in (subgraph["tensors"], subgraph["operators"]):
            for item in items[:1] + items[-1:]:
                item.record(lambda table: _SMALL_FIELDS.get(table.type_name))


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
