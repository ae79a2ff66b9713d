"""Makes strokes.onnx from the network of ../train.py."""

from pathlib import Path

import onnx
from onnx.numpy_helper import from_array
from safetensors.numpy import load_file

HERE = Path(__file__).parent
GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
strokes (uint8[N, 1, 8, 8] images) => (float[N, 4] scores) {
    pixels = Cast <to = 1> (images)
    sums = Conv (pixels, conv_weight, conv_bias)
    maps = Relu (sums)
    features = ReduceMax <axes = [2, 3], keepdims = 0> (maps)
    scores = Gemm <transB = 1> (features, dense_weight, dense_bias)
}
"""


def export() -> onnx.ModelProto:
    weights = load_file(HERE.parent / "weights.safetensors")
    weights["conv.weight"] = weights["conv.weight"][:, None]  # one input channel
    model = onnx.parser.parse_model(GRAPH)
    for name, values in sorted(weights.items()):
        model.graph.initializer.append(from_array(values, name.replace(".", "_")))
    return model


if __name__ == "__main__":
    onnx.save(export(), HERE / "strokes.onnx")
