"""Tells a checkpoint's weights from what only training needs, by the tensors' names."""

import glob
import re
from collections.abc import Sequence

_WEIGHTS_PREFIXES = ("state_dict.", "model_state_dict.", "model_state.", "model.", "net.")
_OPTIMISER = re.compile(
    r"(?:\w+_)?optimi[sz]er\w*\."  # Keras' `optimizer.`, or a GAN's `d_optimizer.`
    # PyTorch numbers the weights, under whatever key the optimiser was saved.
    r"|(?:.*\.)?state\.(?=\d+\.(?:step|exp_avg|momentum_buffer|square_avg)$)"
)


def only_weights(names: Sequence[str], nested: bool) -> dict[str, object] | None:
    """Return the keys that leave out an optimiser's state, or None if there is nothing else.

    If the file may be `nested`, a prefix such as `state_dict.` marks the weights.
    """
    optimisers = tuple(sorted({found[0] for name in names if (found := _OPTIMISER.match(name))}))
    if optimisers and all(name.startswith(optimisers) for name in names):
        return None
    trained = bool(optimisers) or any(name.startswith("optim") for name in names)
    for prefix in _WEIGHTS_PREFIXES if nested else ():
        # Without an optimiser beside it, "model" may be one part of the network.
        if (trained or "state" in prefix) and any(name.startswith(prefix) for name in names):
            return {"include": f"{prefix}*", "rename": {prefix: ""}}
    return {"exclude": [f"{glob.escape(prefix)}*" for prefix in optimisers]} if optimisers else {}
