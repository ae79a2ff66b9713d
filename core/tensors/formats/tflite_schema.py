"""The parts of TFLite's schema.fbs, and of TFLite Micro's metadata.fbs, that bakein reads."""

from ...binary import flatbuffer
from ...binary.flatbuffer import TableView
from ...binary.schema import parse_schema
from ...errors import UserError
from ...files import Bytes

# A union takes two slots: the number of its type, then its value.
SCHEMA = parse_schema(
    {
        "Model": """1 operator_codes *OperatorCode; subgraphs *Subgraph; description bytes;
            buffers *Buffer; 6 metadata *Metadata; signatures *Signature; groups *Group;
            external_buffers *ExternalBuffer""",
        "OperatorCode": "short_code int8; custom_code bytes; version int32; code int32",
        "Subgraph": """tensors *Tensor; inputs *int32; outputs *int32; operators *Operator;
            name bytes""",
        "Operator": "code_index uint32; inputs *int32; outputs *int32; 5 custom_options view",
        "Tensor": """shape *int32; type int8; buffer uint32; name string; quantisation Quantisation;
            6 sparsity Sparsity; 10 external_buffer uint32""",
        "Quantisation": """2 scale *float; zero_point *int64; details_type uint8; details Blockwise;
            quantized_dimension int32""",
        "Blockwise": "scales int32; zero_points int32; block_size int32; block_shape *int32",
        "Sparsity": "traversal_order *int32; block_map *int32; levels *Level",
        "Level": """is_compressed int8; dense_size uint32; segments_type uint8; segments Indices;
            indices_type uint8; indices Indices""",
        "Indices": "values view",
        "Buffer": "data view; offset uint64; size uint64",
        "Metadata": "name bytes; buffer uint32",
        "Signature": "2 key bytes",
        "Group": "name string",
        "ExternalBuffer": "id uint32; group uint32; offset uint64; size uint64; packing string",
        # What the buffer of the metadata named COMPRESSION_METADATA holds.
        "Compression": "1 subgraphs *CompressedSubgraph",
        "CompressedSubgraph": "tensors *CompressedTensor",
        "CompressedTensor": "index int32",
    }
)


def is_tflite(data: Bytes) -> bool:
    return data[4:8] == b"TFL3"


def open_model(data: Bytes) -> TableView:
    """Return the model's root table."""
    if not is_tflite(data):
        raise UserError("is not a TFLite model")
    return flatbuffer.view(SCHEMA, "Model", data)


def locate_buffer(buffer: TableView, file: Bytes) -> slice | None:
    """Return where in the file a buffer's data is, or None if it has none."""
    if (offset := buffer["offset"]) > 1:  # a large model keeps its data after the FlatBuffer
        return checked_span(file, offset, buffer["size"])
    return buffer.span("data")


def checked_span(file: Bytes, offset: int, size: int) -> slice:
    """Return the slice of `size` bytes at `offset`, which must lie within the file."""
    if offset + size > len(file):
        raise UserError("is cut short: a buffer runs past the end of its file")
    return slice(offset, offset + size)
