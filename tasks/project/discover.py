"""Finds a repo's kernels, tuning files, weights and models, and proposes targets for them."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...core.ctext import LIBRARY_HEADER
from ...core.errors import UserError
from ...core.files import Files, relative
from ...core.tensors.formats.paddle.forms import is_model
from ...core.tuning.formats import tuning_format
from .project import MARKER

KEY_FILE = "kernels.key"
KEY_VARIABLE = "BAKEIN_KEY"

_SIGNS_OF_OTHERS = {MARKER, "CMakeCache.txt", "pyvenv.cfg", "conda-meta"}
_FOLDERS_OF_OTHERS = {"build", "node_modules", "third_party", "third-party", "site-packages"}
_WEIGHTS = (".safetensors", ".safetensors.index.json", ".npy", ".npz", ".onnx", ".gguf")
_PADDLE = re.compile(r"(?i).*\.(nb|pdmodel)|__model__|model")
_TUNING_SUFFIXES = (".bin", ".cache", ".config", ".json", ".toml")
_MAX_TUNING_FILE = 64 << 20
_INCLUDE = re.compile(rb"""(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\r\n]+)""")
_SAYS_LITTLE = re.compile("|models?|weights|inference|src")


class Proposal(NamedTuple):
    kind: str
    name: str
    table: dict[str, Any]
    instead: "Proposal | None" = None  # to try if this one does not build


def proposals(files: Files) -> Iterator[Proposal]:
    paths = [path for path in _walk(files.root) if path.isprintable()]
    yield from _kernels(files, paths)

    if tables := [path for path in paths if _ask(_is_tuning, files, path)]:
        typed_last = sorted(tables, key=lambda path: path.lower().endswith(".toml"))  # to override
        yield Proposal("tuning", "tuned", {"sources": typed_last})

    indexed = {posixpath.dirname(path) for path in paths if path.lower().endswith(".index.json")}
    loose_arrays: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        folder, name = posixpath.split(path)
        if name.lower().endswith(".safetensors") and folder in indexed:
            continue
        if name.endswith(".npy"):
            loose_arrays[folder].append(path)
        elif name.lower().endswith(_WEIGHTS):
            yield Proposal("params", _name_for(path), {"source": path})
        elif name.lower().endswith(".tflite"):  # its runtime wants the file whole
            yield Proposal("blobs", _name_for(path), {"source": path})
        elif _PADDLE.fullmatch(name) and _ask(is_model, files, path):
            weights = Proposal("params", _name_for(path), {"source": path})
            yield weights._replace(kind="models", instead=weights)
    for folder, (first, *others) in loose_arrays.items():
        source = posixpath.join(glob.escape(folder), "*.npy") if others else first
        yield Proposal("params", _name_for(source), {"source": source})


def _walk(root: str) -> Iterator[str]:
    for place, folders, names in os.walk(root):
        folder = relative(place, root)
        if folder != "." and _SIGNS_OF_OTHERS & {*folders, *names}:
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _FOLDERS_OF_OTHERS)
        yield from (posixpath.normpath(f"{folder}/{n}") for n in sorted(names) if n[0] != ".")


def _kernels(files: Files, paths: list[str]) -> Iterator[Proposal]:
    """A target for each top-level folder, so that no glob has to search the whole repo."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        if path.endswith(".cl"):
            groups[path.rpartition("/")[0].partition("/")[0]].append(path)
    for top, kernels in groups.items():
        base = posixpath.commonpath([posixpath.dirname(path) for path in kernels])
        table: dict[str, Any] = {"sources": f"{glob.escape(base)}/**/*.cl" if base else "*.cl"}
        if folders := _include_dirs(files, kernels, paths):
            table["include_dirs"] = folders
        table |= {"key_file": KEY_FILE, "key_env": KEY_VARIABLE}
        yield Proposal("kernels", "gpu" if len(groups) == 1 else _name_for(top, "gpu"), table)


def _include_dirs(files: Files, kernels: list[str], paths: list[str]) -> list[str]:
    """The folders that hold what the kernels include and do not have beside them."""
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        by_name[posixpath.basename(path)].append(path)
    folders: dict[str, None] = {}
    seen, unread = set(kernels), list(kernels)
    while unread:
        path = unread.pop()
        for mark, spelled in _INCLUDE.findall(_ask(Files.read, files, path) or b""):
            name = os.fsdecode(spelled)
            found = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if mark == b"<" or not files.is_file(found):
                fits = [
                    p for p in by_name[posixpath.basename(name)] if f"/{p}".endswith(f"/{name}")
                ]
                if not fits:
                    continue
                found = max(fits, key=lambda fit: len(posixpath.commonpath([fit, path])))
                folders[posixpath.normpath(found.removesuffix(name))] = None
            if found not in seen:
                seen.add(found)
                unread.append(found)
    return sorted(folders)


def _is_tuning(files: Files, path: str) -> bool:
    if not path.lower().endswith(_TUNING_SUFFIXES) or len(files.map(path)) > _MAX_TUNING_FILE:
        return False
    format = tuning_format(files, path)
    # Many a settings file would pass for a typed table, so its path must say that it is one.
    vouched = format not in ("toml", "json") or re.search("(?i)tuning|tuned", path)
    return bool(format and vouched)


def _name_for(path: str, default: str = "net") -> str:
    """The file's name, or its folder's where that says more."""
    *folders, file = path.split("/")
    parts = [file.split(".")[0], *reversed(folders)]
    words = ["_".join(re.findall("[a-z0-9]+", part.lower())) for part in parts]
    fit = (w for w in words if not _SAYS_LITTLE.fullmatch(w) and not LIBRARY_HEADER.fullmatch(w))
    return next(fit, default)[:48].rstrip("_")


def _ask(question: Callable[[Files, str], Any], files: Files, path: str) -> Any:
    try:
        return question(files, path)
    except UserError:
        return None
