"""Turns the paths in Keras' HDF5 files into names of the form `layer.weight`."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...tensor import Tensor

# Keras 3 only numbers a layer's weights. For a pattern of layer classes, these are the lists of
# names that the weights can have, which their count tells apart.
_WEIGHTS = {
    r"(einsum_|query_|key_|value_|output_)?dense|(depthwise_)?conv\dd(_transpose)?": (
        "kernel",
        "kernel bias",
    ),
    r"separable_conv\dd": (
        "depthwise_kernel pointwise_kernel",
        "depthwise_kernel pointwise_kernel bias",
    ),
    r"((lstm|gru|simple_rnn)_)?cell": ("kernel recurrent_kernel", "kernel recurrent_kernel bias"),
    r"batch_normalization": (
        "moving_mean moving_variance",
        "gamma beta moving_mean moving_variance",
    ),
    r"(layer|group)_normalization": ("gamma beta",),
    r"normalization": ("mean variance count",),
    r"embedding": ("embeddings",),
    r"p_re_lu": ("alpha",),
}
_NUMBERED = re.compile(r"(?:(.*)/)?vars/([0-9]+)")


def name_by_layer(tensors: Sequence[Tensor], labels: Mapping[str, str]) -> list[Tensor]:
    """Rename tensors that are named by their paths. Two that would share a name keep the path."""
    layers: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for tensor in tensors:
        if found := _NUMBERED.fullmatch(tensor.name):
            layers[found[1] or ""][found[2]] = tensor
    names = {tensor.name: _legacy_name(tensor.name) for tensor in tensors}
    scales = set()
    for layer, weights in layers.items():
        prefix, known = _layer_names(layer, labels), _weight_names(layer, weights)
        for number, tensor in weights.items():
            names[tensor.name] = ".".join([*prefix, known.get(number, number)])
            if known.get(number, "").endswith("_scale"):
                scales.add(tensor.name)
    uses = Counter(names.values())
    return [
        replace(
            t, name=names[t.name] if uses[names[t.name]] == 1 else t.name, is_scale=t.name in scales
        )
        for t in tensors
    ]


def _legacy_name(path: str) -> str:
    """Return `dense.kernel` for `model_weights/dense/sequential/dense/kernel:0`."""
    layer, *rest = re.sub(r"^model_weights/|:[0-9]+$", "", path).split("/")
    if layer in rest[:-1]:  # the weight's own name repeats the layer's, after the model's
        rest = rest[rest.index(layer) + 1 :]
    return ".".join(["optimizer" if layer == "optimizer_weights" else layer, *rest])


def _layer_names(path: str, labels: Mapping[str, str]) -> list[str]:
    """Return the names that lead to a layer. A model's `layers` are saved under their classes."""
    parts, names = path.split("/") if path else [], []
    for depth, part in enumerate(parts):
        if depth and parts[depth - 1] == "layers":
            names[-1] = labels.get("/".join([*parts[: depth + 1], "vars"]), part)
        else:
            names.append(part)
    return names


def _weight_names(layer: str, weights: Mapping[str, Tensor]) -> dict[str, str]:
    """Return the name for each weight's number, if the layer is of a standard class."""
    kind = re.sub(r"^_|_[0-9]+$", "", layer.rpartition("/")[2])
    is_quantised = "0" in weights and weights["0"].dtype.name == "int8"
    for pattern, choices in _WEIGHTS.items():
        for names in map(str.split, choices if re.fullmatch(pattern, kind) else ()):
            names += [f"{names[0]}_scale"] * is_quantised
            if len(names) == len(weights):
                return {str(number): name for number, name in enumerate(names)}
    return {}
