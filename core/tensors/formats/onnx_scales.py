"""Finds which of an ONNX model's tensors are quantisation scales, from the nodes that use them."""

from collections.abc import Collection

from ...binary.protobuf_view import MessageView

# Which inputs are scales, in ONNX's own operators and in ONNX Runtime's.
_SCALE_INPUTS = {
    "QuantizeLinear": [1],
    "DequantizeLinear": [1],
    "DynamicQuantizeLSTM": [8, 10],
    "DynamicQuantizeMatMul": [2],
    "GatherBlockQuantized": [2],
    "MatMulBnb4": [2],
    "MatMulIntegerToFloat": [2, 3],
    "MatMulNBits": [2],
    "QAttention": [3, 4],
    "QEmbedLayerNormalization": [8, 9, 10, 11, 12],
    "QGemm": [1, 4, 7],
    "QMoE": [3, 6, 9],
}
_PASSED_ON = {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose"}


class ScaleFinder:
    """Is shown every node, and then knows the scales' names."""

    def __init__(self) -> None:
        self._scales: list[str] = []
        self._sources: dict[str, str] = {}  # from a value to the one that it is a copy of

    def visit(self, op_type: str, node: MessageView) -> None:
        if op_type.startswith("QLinear"):  # every float that these take is a scale
            self._scales += node["inputs"]
        elif indices := _SCALE_INPUTS.get(op_type):
            self._scales += (name for i, name in enumerate(node["inputs"]) if i in indices)
        elif op_type in _PASSED_ON:
            self._sources[node["last_output"]] = next(node["inputs"], "")

    def names(self, tensor_names: Collection[str]) -> set[str]:
        """Return the scales' names. Those of integer tensors among them mean nothing."""
        # ONNX Runtime's dynamic quantisation applies the X_scale of X_quantized with a plain Mul.
        quantised = (name for name in tensor_names if name.endswith("_quantized"))
        found = {name.removesuffix("quantized") + "scale" for name in quantised}
        for name in self._scales:
            while name and name not in found:
                found.add(name)
                name = self._sources.get(name, "")
        return found
