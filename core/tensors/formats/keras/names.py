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
        "0 moving_mean moving_variance",  # the file does not say if the first is gamma or beta
        "gamma beta moving_mean moving_variance",
    ),
    r"(layer|group)_normalization": ("gamma beta",),
    r"normalization": ("mean variance count",),
    r"embedding": ("embeddings",),
    r"p_re_lu": ("alpha",),
}
_NUMBER = re.compile(r"_[0-9]+$")
_NUMBERED = re.compile(r"(?:(.*)/)?vars/([0-9]+)")


def name_by_layer(tensors: Sequence[Tensor], labels: Mapping[str, str]) -> list[Tensor]:
    """Rename tensors that are named by their paths. Two that would share a name keep the path."""
    layers: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for tensor in tensors:
        if found := _NUMBERED.fullmatch(tensor.name):
            layers[found[1] or ""][found[2]] = tensor
    names = _legacy_names([tensor.name for tensor in tensors])
    scales = set()
    for layer, weights in layers.items():
        prefix, known = _layer_names(layer, labels), _weight_names(layer, weights, labels)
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


def _legacy_names(paths: Sequence[str]) -> dict[str, str]:
    """Return `dense.kernel` for `model_weights/dense/sequential/dense/kernel:0`, and so on."""
    parts = {path: re.sub(r"^model_weights/|:[0-9]+$", "", path).split("/") for path in paths}
    scopes = defaultdict(set)
    for layer, *rest in parts.values():
        scopes[layer].add(rest[0] if len(rest) > 1 else "")
    names = {}
    for path, (layer, *rest) in parts.items():
        if layer in rest[:-1]:  # the weight's own name repeats the layer's, after the model's
            rest = rest[rest.index(layer) + 1 :]
        elif len(rest) > 1 and len(scopes[layer]) == 1 and _NUMBER.sub("", rest[0]) == layer:
            rest = rest[1:]  # TensorFlow numbers that repeat when a model is built again
        names[path] = ".".join(["optimizer" if layer == "optimizer_weights" else layer, *rest])
    return names


def _layer_names(path: str, labels: Mapping[str, str]) -> list[str]:
    """Return the names that lead to a layer. A model's `layers` are saved under their classes."""
    parts, names = path.split("/") if path else [], []
    for depth, part in enumerate(parts):
        if depth and parts[depth - 1] == "layers":
            names[-1] = labels.get("/".join([*parts[: depth + 1], "vars"]), part)
        else:
            names.append(part)
    return names


def _weight_names(
    layer: str, weights: Mapping[str, Tensor], labels: Mapping[str, str]
) -> dict[str, str]:
    """Return the name for each weight's number, if the layer is of a standard class."""
    parent, _, saved_as = layer.rpartition("/")
    kind = _NUMBER.sub("", saved_as).removeprefix("_")
    if parent.rpartition("/")[2] != "layers":
        # It is saved under an attribute's name. Its own name, if Keras chose that, is its class.
        label = _NUMBER.sub("", labels.get(f"{layer}/vars", ""))
        kind = label if any(re.fullmatch(pattern, label) for pattern in _WEIGHTS) else kind
    is_quantised = "0" in weights and weights["0"].dtype.name == "int8"
    for pattern, choices in _WEIGHTS.items():
        for names in map(str.split, choices if re.fullmatch(pattern, kind) else ()):
            names += [f"{names[0]}_scale"] * is_quantised
            if len(names) == len(weights):
                return {str(number): name for number, name in enumerate(names)}
    return {}
