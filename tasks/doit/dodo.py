"""The user's dodo.py, which doit does not show to the tasks that it loads from there."""

import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

from ...core.errors import UserError

_OUR_PACKAGE = __name__.removesuffix(".doit.dodo")


def find_dodo() -> ModuleType | None:
    """Return the outermost module that has run `from bakein.tasks import *`."""
    for name, module in reversed(list(sys.modules.items())):  # in the order that imports end
        names = vars(module) if type(module) is ModuleType else {}
        if name != _OUR_PACKAGE and "task_bakein" in names and "task_watch" in names:
            return module
    return None


def users_creators(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return what doit makes tasks from, apart from what we put there."""
    return {
        name: value
        for name, value in namespace.items()
        if (name.startswith("task_") or hasattr(value, "create_doit_tasks")) and not is_ours(value)
    }


def is_ours(value: object) -> bool:
    return getattr(value, "__module__", None) == _OUR_PACKAGE


def run_again(path: str) -> dict[str, Any]:
    """Run the file from its text: Python would trust bytecode of the same size and second."""
    spec = spec_from_file_location(os.path.splitext(os.path.basename(path))[0], path)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return vars(module)


def load_error(error: BaseException, path: str) -> UserError:
    """Describe an exception in the user's own code, which may be half typed."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    return UserError("cannot be loaded\n" + "".join(lines).rstrip(), os.path.relpath(path))
