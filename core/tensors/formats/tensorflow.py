"""Knows TensorFlow's own files, which bakein does not read, so that it can say what to do."""

import glob
import posixpath
import re

from ...errors import UserError
from ...files import Files

_FILE = re.compile(r"(.*/)?saved_model\.pb|.*\.data-\d{5}-of-\d{5}")


def refuse_tensorflow(files: Files, path: str) -> None:
    """Raise an error for a SavedModel, a checkpoint, or one of their files."""
    if (
        _FILE.fullmatch(path)
        or files.is_file(posixpath.join(path, "saved_model.pb"))
        or (path.endswith(".index") and files.glob(f"{glob.escape(path[:-6])}.data-*"))
    ):
        raise UserError(
            "is from a TensorFlow SavedModel or checkpoint, which bakein does not read; "
            "convert the model to .tflite or .onnx, or save its weights as .weights.h5",
            path,
        )
