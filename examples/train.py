"""Makes weights.safetensors, and prints the `scores` of golden.txt as numpy computes them.

The network tells which way a stroke runs in an 8x8 picture. Its filters are random, and its
last layer is a least-squares fit on made-up pictures.
"""

from pathlib import Path

import numpy as np

from bakein.core.files import Files
from bakein.core.tensors.arrays import from_numpy, to_numpy
from bakein.core.tensors.formats import read_tensors
from bakein.core.tensors.text.printer import format_tensor
from bakein.core.tensors.writers import write_tensors

HERE = Path(__file__).parent
Weights = dict[str, np.ndarray]


def features(net: Weights, images: np.ndarray) -> np.ndarray:
    patches = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(1, 2))
    maps = np.einsum("nyxij,fij->nyxf", patches, net["conv.weight"]) + net["conv.bias"]
    return np.maximum(maps, 0).max(axis=(1, 2))


def scores(net: Weights, images: np.ndarray) -> np.ndarray:
    return features(net, images) @ net["dense.weight"].T + net["dense.bias"]


def train(count: int = 2000, filters: int = 32) -> Weights:
    random = np.random.default_rng(0)
    labels = random.integers(4, size=count)
    y, x = np.mgrid[-3:5, -3:5]
    distances = np.stack([y, x, x - y, x + y])  # horizontal, vertical, falling, rising
    strokes = distances[labels] == random.integers(-2, 4, (count, 1, 1))
    images = 7 * strokes + random.integers(3, size=strokes.shape)

    net = {
        "conv.weight": random.normal(0, 0.1, (filters, 3, 3)),
        "conv.bias": random.normal(0, 0.1, filters),
    }
    inputs = np.column_stack([features(net, images), np.ones(count)])
    fit = np.linalg.lstsq(inputs, np.eye(4)[labels])[0]
    net |= {"dense.weight": fit[:-1].T, "dense.bias": fit[-1]}
    return {name: values.astype(np.float32) for name, values in net.items()}


def load(name: str) -> Weights:
    return {tensor.name: to_numpy(tensor) for tensor in read_tensors(Files(str(HERE)), name)}


if __name__ == "__main__":
    net = train()
    write_tensors(str(HERE / "weights.safetensors"), [from_numpy(*item) for item in net.items()])
    print("scores:", format_tensor(from_numpy("", scores(net, load("golden.txt")["images"]))))
