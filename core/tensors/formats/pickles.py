"""Pickles can run any code when loaded, so they are only recognised, to say how to convert them."""

import posixpath
import shlex

from ...errors import UserError
from ...files import Files
from ..tensor import Tensor

_TORCH = (
    "import sys, torch, safetensors.torch as s; "
    "w = torch.load(sys.argv[1], map_location='cpu', weights_only=True); "
    "w = w.get('state_dict', w); "
    "s.save_file({k: v.contiguous().clone() for k, v in w.items()}, sys.argv[2])"
)
_PADDLE = (
    "import sys, numpy, paddle; "
    "numpy.savez(sys.argv[2], **paddle.load(sys.argv[1], return_numpy=True))"
)
_PICKLE = (
    "import sys, numpy, pickle; numpy.savez(sys.argv[2], **pickle.load(open(sys.argv[1], 'rb')))"
)
_OBJECT_NPY = (
    "import sys, numpy; w = numpy.load(sys.argv[1], allow_pickle=True).tolist(); "
    "numpy.savez(sys.argv[2], **(w if isinstance(w, dict) else {'array': w}))"
)
_OBJECT_NPZ = (
    "import sys, numpy; w = numpy.load(sys.argv[1], allow_pickle=True); "
    "numpy.savez(sys.argv[2], **{k: v.tolist() if v.dtype == object else v for k, v in w.items()})"
)
_SCRIPTS = {
    ".pdparams": _PADDLE,
    ".pkl": _PICKLE,
    ".pickle": _PICKLE,
    ".npy": _OBJECT_NPY,
    ".npz": _OBJECT_NPZ,
}


def read(files: Files, path: str) -> list[Tensor]:
    files.map(path)  # a missing file, or a Git LFS pointer, is the first thing to mend
    raise UserError(advice(path), path)


def advice(path: str) -> str:
    base, suffix = posixpath.splitext(path)
    script = _SCRIPTS.get(suffix.lower(), _TORCH)
    result = base + (".safetensors" if script == _TORCH else "-plain.npz")
    return (
        "is a pickle, and loading one can run any code. If you trust it, convert it with\n"
        f'  python -c "{script}" {shlex.join([path, result])}'
    )
