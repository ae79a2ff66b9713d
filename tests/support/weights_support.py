"""Weights files for tests, written by each format's own library."""

import json
from pathlib import Path

import flatbuffers
import gguf
import numpy as np
import pytest
import tflite

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.arrays import to_numpy
from bakein.core.tensors.formats import read_tensors


def read(path):
    """Each tensor by its name."""
    return {tensor.name: tensor for tensor in read_tensors(Files(), Path(path).as_posix())}


def assert_holds(path, expected):
    """The file has just these arrays, bit for bit."""
    found = {name: to_numpy(tensor) for name, tensor in read(path).items()}
    assert {name: bits(array) for name, array in found.items()} == {
        name: bits(array) for name, array in expected.items()
    }


def bits(array):
    return array.dtype.name, array.shape, array.tobytes()


def refusal(path):
    """The message that reading all of the file gives. It must name a file."""
    with pytest.raises(UserError) as caught:
        for tensor in read(path).values():
            tensor.data()
    assert caught.value.path
    return str(caught.value)


def noise(dtype, shape=(3, 4), seed=0):
    """Random bit patterns, so NaN payloads and subnormals too."""
    dtype, random = np.dtype(dtype), np.random.default_rng(seed)
    narrow = {"bool": 2, "int2": 4, "int4": 16, "float4": 16, "float6": 64}
    limit = narrow.get(dtype.name.removeprefix("u").partition("_")[0], 256)
    data = random.integers(limit, size=int(np.prod(shape)) * dtype.itemsize, dtype=np.uint8)
    return data.view(dtype).reshape(shape)


def safetensors_bytes(header, body=b""):
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def save_gguf(path, tensors, prepare=lambda writer: None, **options):
    """`tensors` maps a name to an array, or to the bytes of blocks and their type."""
    writer = gguf.GGUFWriter(path, "test", **options)
    prepare(writer)
    for name, value in tensors.items():
        array, kind = value if isinstance(value, tuple) else (value, None)
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class TFLite:
    """Builds a model with the builders that are generated from TFLite's schema."""

    def __init__(self):
        self.builder = flatbuffers.Builder()
        self.buffers = [self.table("Buffer")]

    def table(self, kind, **fields):
        def offset(value):
            if isinstance(value, str):
                return self.builder.CreateString(value)
            if isinstance(value, np.ndarray):
                return self.builder.CreateNumpyVector(value)
            return self.vector(value) if isinstance(value, list) else value

        values = {name: offset(value) for name, value in fields.items()}
        getattr(tflite, f"{kind}Start")(self.builder)
        for name, value in values.items():
            getattr(tflite, f"{kind}Add{name}")(self.builder, value)
        return getattr(tflite, f"{kind}End")(self.builder)

    def vector(self, tables):
        self.builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self.builder.PrependUOffsetTRelative(table)
        return self.builder.EndVector()

    def buffer(self, data=None, **fields):
        if data is not None:
            fields["Data"] = np.frombuffer(data, np.uint8)
        self.buffers.append(self.table("Buffer", **fields))
        return len(self.buffers) - 1

    def tensor(self, name, kind, shape, data=None, **fields):
        if data is not None:
            fields["Buffer"] = self.buffer(data)
        number = getattr(tflite.TensorType, kind.upper())
        return self.table("Tensor", Name=name, Type=number, Shape=np.int32(shape), **fields)

    def constant(self, name, array, **fields):
        return self.tensor(name, array.dtype.name, array.shape, array.tobytes(), **fields)

    def quantisation(self, scales, zeros, axis=0):
        fields = {"Scale": np.float32(scales), "ZeroPoint": np.int64(zeros)}
        return self.table("QuantizationParameters", QuantizedDimension=axis, **fields)

    def sparsity(self, order, blocked, *levels):
        """A level is a dense size, or the segments and the indices."""

        def level(spec):
            if isinstance(spec, int):
                return self.table("DimensionMetadata", DenseSize=spec)
            return self.table(
                "DimensionMetadata",
                Format=tflite.DimensionType.SPARSE_CSR,
                ArraySegmentsType=tflite.SparseIndexVector.Int32Vector,
                ArraySegments=self.table("Int32Vector", Values=np.int32(spec[0])),
                ArrayIndicesType=tflite.SparseIndexVector.Uint8Vector,
                ArrayIndices=self.table("Uint8Vector", Values=np.uint8(spec[1])),
            )

        fields = {"TraversalOrder": np.int32(order), "BlockMap": np.int32(blocked)}
        return self.table("SparsityParameters", DimMetadata=list(map(level, levels)), **fields)

    def save(self, path, *subgraphs, operators=(), **fields):
        graphs = [
            self.table("SubGraph", Tensors=tensors, Operators=list(operators))
            for tensors in subgraphs
        ]
        model = self.table("Model", Version=3, Subgraphs=graphs, Buffers=self.buffers, **fields)
        self.builder.Finish(model, b"TFL3")
        path.write_bytes(self.builder.Output())
        return path
