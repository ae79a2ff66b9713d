import numpy as np

from bakein.core.tensors.fold import fold_batch_norm


def fold(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return fold_batch_norm(tensors, {"conv": "norm"})
