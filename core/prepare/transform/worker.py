"""The process that runs a transform. Its request comes on standard input."""

import json
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...errors import UserError, suggestion
from ...files import Files, relative
from ...tensors.arrays import from_numpy, to_numpy
from ...tensors.dtypes import DTYPES
from ...tensors.limits import check_shape
from ...tensors.tensor import Tensor
from .messages import Request, digest_tensors, encode_result
from .tracer import Tracer

_OUR_CODE = (str(Path(__file__).parents[2]), "<frozen importlib")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the build reports Ctrl-C
    request: Request = pickle.load(sys.stdin.buffer)
    with open(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # what the function prints must not mix with the replies
        sys.stdout = sys.stderr  # which is not held back until the exit
        os.chdir(request.root)
        tracer = Tracer(lambda *entry: _reply(pipe, *entry))
        try:
            size, chunks = encode_result(_apply(request, tracer))
        except UserError as error:
            _reply(pipe, "error", error.cause, error.path or request.path, error.line)
        else:
            _reply(pipe, "result", size)
            pipe.writelines(chunks)


def _reply(pipe: BinaryIO, *fields: object) -> None:
    pipe.write(f"{json.dumps(fields)}\n".encode())
    pipe.flush()


def _apply(request: Request, tracer: Tracer) -> list[tuple[Tensor, str | None]]:
    """Return each tensor of the result, with the name of the input that it is, if any."""
    # Fetched once, so that the digest below is of the very bytes that the function was given.
    tensors = [
        Tensor.of(request.names[tensor.name], tensor.dtype, tensor.shape, tensor.data())
        for tensor in request.sources.read(Files())
        if tensor.name in request.names and tensor.is_array
    ]
    arrays = {tensor.name: to_numpy(tensor) for tensor in tensors}
    for array in arrays.values():
        array.flags.writeable = False
    origins = {_identity(array): name for name, array in arrays.items()}

    tracer.install()
    try:
        returned = _as_arrays(_load_function(request)(dict(arrays)))
    except BaseException as error:  # sys.exit too
        raise _failure(error, tracer.sources) from None
    finally:
        tracer.stop()
    if digest_tensors(tensors) != request.tensors_digest:
        raise UserError("the tensors changed while the transform ran; it must not write to them")
    return [(_tensor(name, a), origins.get(_identity(a))) for name, a in returned.items()]


def _load_function(request: Request) -> Any:
    """Import the file, with its folder and the config's on the path."""
    path = os.path.abspath(request.path)
    sys.argv[:] = [path]
    sys.path[:0] = dict.fromkeys([os.path.dirname(path), os.getcwd()])
    name = Path(path).stem
    name = f"_transform_{name}" if name in sys.modules or "." in name else name
    loader = SourceFileLoader(name, path)
    spec = spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if request.function not in functions:
        hint = suggestion(request.function, functions)
        raise UserError(f"has no function {request.function!r}; {hint}")
    return functions[request.function]


def _as_arrays(returned: object) -> dict[str, np.ndarray]:
    if not isinstance(returned, Mapping):
        kind = "None" if returned is None else f"a {type(returned).__name__}"
        raise UserError(f"the transform must return {{name: array}}, but it returned {kind}")
    arrays = {}
    for name, value in returned.items():
        if not (isinstance(name, str) and name):
            raise UserError(f"the transform returned the name {name!r}; a name must be text")
        arrays[name] = np.asarray(value)
    return arrays


def _tensor(name: str, array: np.ndarray) -> Tensor:
    if array.dtype.name not in DTYPES:
        raise UserError(
            f"the transform returned {name!r} as {array.dtype}, which cannot be baked; "
            "give it a number type such as float32"
        )
    check_shape(name, array.shape)
    return from_numpy(name, array)


def _identity(array: np.ndarray) -> object:
    """Return a value that two arrays share only if they are the same elements, in order."""
    if not array.flags.c_contiguous:
        return id(array)
    return array.ctypes.data, array.size, array.dtype


def _failure(error: BaseException, sources: Mapping[str, bytes]) -> UserError:
    """Describe the error by the user's own traceback, placed at the last line of their code."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OUR_CODE)]
    frames = [(f.filename, f.lineno) for f in report.stack if f.filename in sources]
    if isinstance(error, SyntaxError) and error.filename and error.filename in sources:
        frames.append((error.filename, error.lineno))
    path, line = (relative(frames[-1][0], os.getcwd()), frames[-1][1]) if frames else (None, None)
    if isinstance(error, UserError):
        return UserError(error.cause, path, line)
    text = "".join(report.format()).rstrip()
    if "read-only" in str(error):
        text += "\nThe arrays are read-only: write `a = a * 2` for `a *= 2`, or use `a.copy()`."
    return UserError(f"the transform failed\n{text}", path, line)


if __name__ == "__main__":
    main()
