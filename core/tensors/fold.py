"""Folds batch normalisation into the layer before it, for use in a `transform`."""

from collections.abc import Mapping

import numpy as np

from ..errors import UserError, suggestion

_NORM_PARTS = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")


def fold_batch_norm(
    tensors: Mapping[str, np.ndarray], pairs: Mapping[str, str], eps: float = 1e-5, axis: int = 0
) -> dict[str, np.ndarray]:
    """Return PyTorch's tensors, with each norm of `{layer: norm}` folded into its layer.

    The norm's tensors are dropped, and the layer gains a bias if it had none.
    """

    def required(name: str) -> np.ndarray:
        if name not in tensors:
            raise UserError(f"there is no tensor {name!r}; {suggestion(name, tensors)}")
        return tensors[name]

    dropped = {f"{norm}.{part}" for norm in pairs.values() for part in _NORM_PARTS}
    folded = {name: array for name, array in tensors.items() if name not in dropped}
    for layer, norm in pairs.items():
        folded[f"{layer}.weight"], folded[f"{layer}.bias"] = fold_arrays(
            required(f"{layer}.weight"),
            tensors.get(f"{layer}.bias", 0),
            mean=required(f"{norm}.running_mean"),
            variance=required(f"{norm}.running_var"),
            gamma=tensors.get(f"{norm}.weight", 1),
            beta=tensors.get(f"{norm}.bias", 0),
            eps=eps,
            axis=axis,
        )
    return folded


def fold_arrays(
    weight: np.ndarray,
    bias: np.ndarray | float,
    *,
    mean: np.ndarray,
    variance: np.ndarray,
    gamma: np.ndarray | float,
    beta: np.ndarray | float,
    eps: float,
    axis: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight and bias of a layer and its norm as one. `axis` has the output channels."""
    if weight.dtype.kind in "biu":
        raise UserError(f"the weight is {weight.dtype}; fold it before it is quantised")
    if mean.shape != (weight.shape[axis],):
        raise UserError(
            f"the norm has {mean.size} channels, but axis {axis} of the weight "
            f"{list(weight.shape)} has {weight.shape[axis]}"
        )
    factor = gamma / np.sqrt(variance.astype(np.float64) + eps)
    new_bias = (bias - mean.astype(np.float64)) * factor + beta
    shape = [1] * weight.ndim
    shape[axis] = -1
    wide = np.float64 if weight.itemsize == 8 else np.float32
    new_weight = weight * factor.astype(wide).reshape(shape)
    return new_weight.astype(weight.dtype, copy=False), new_bias.astype(weight.dtype)
