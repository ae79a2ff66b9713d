"""Reports the modules, files, folders and environment variables that the user's code relies on.

It hooks into the interpreter for good, so it belongs only in the worker's process.
"""

import glob
import os
import re
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from ...digests import digest
from ...errors import UserError
from ...files import Files, contents, relative
from ...tools import EVERY_VARIABLE
from .environment import READ_AT_START, is_input
from .trace import Topic, look_up

_PACKAGE = __name__.partition(".")[0]
_INSTALLED = ("site-packages", "dist-packages", "DLLs", "lib-dynload")
_LISTINGS = ("os.listdir", "os.scandir")
_OPENINGS = ("open", "ctypes.dlopen", "sqlite3.connect", "bakein.encode")
# Audit events, and which argument is the path. "import" has one for a compiled module.
_PATH_ARGUMENT = dict.fromkeys(["exists", *_OPENINGS, *_LISTINGS], 0) | {"import": 1}
_FILE_NAME = re.compile(r"[^\0\n*?]{0,250}\w\.\w{1,16}")


class Tracer:
    def __init__(self, report: Callable[[Topic, str, Any], None]) -> None:
        self.sources: dict[str, bytes] = {}  # the user's code as it was run, by absolute path
        self._report, self._files = report, Files(os.getcwd())
        self._reported: set[tuple[Topic, str]] = set()
        self._written: set[str] = set()
        self._named: dict[str, str | None] = {}  # digests of the files that the code names
        self._thread = threading.local()
        self._ignored = tuple(os.path.join(_normal(path), "") for path in _ignored_folders())
        # Libraries such as h5py encode a path just before their compiled code opens it. They keep
        # the function as they find it on import, which may come before `install`.
        os.fsencode = _audited(os.fsencode, "bakein.encode")
        if sys.platform == "win32":  # where h5py encodes the path by itself
            os.fspath = _audited(os.fspath, "bakein.encode", caller="h5py.")

    def install(self) -> None:
        for name, module in sorted(sys.modules.items()):  # importing these again searches nowhere
            if getattr(module, "__file__", None) and _is_library(name):
                self._note("library", name, None)
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)
        SourceFileLoader.get_code = self._traced_get_code(SourceFileLoader.get_code)
        for owner, names in ((os.path, "exists isfile isdir"), (Path, "exists is_file is_dir")):
            for name in names.split():
                setattr(owner, name, self._traced_test(getattr(owner, name)))
        self._trace_variables()

    def stop(self) -> None:
        """Finish the trace. Report nothing more, even if a thread of the user's runs on."""
        for path, found in sorted(self._named.items()):
            if path not in self._written:
                self._note("is_file", self._relative(path), found is not None)
                if found:
                    self._note("data", self._relative(path), found)
        self._report = lambda *entry: None

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Note each place where the module could be, and leave the search to the other finders.

        An absent file counts too, since a new one could hide the module that is found today.
        """
        if name.partition(".")[0] == _PACKAGE:
            return
        with self._untraced():
            for folder in sys.path if path is None else path:
                if self._is_traced(folder) and self._note_module(folder, name):
                    return
            if path is None and _is_library(name):
                self._note("library", name, None)

    def _trace_variables(self) -> None:
        """Note each variable that is read. Copying or searching them all reads the list too."""
        environment: Any = type(os.environ)
        get, iterate = environment.__getitem__, environment.__iter__

        def traced_get(variables: Any, name: str | bytes) -> Any:
            if is_input(text := os.fsdecode(name)):
                self._note("variable", text, None)
            return get(variables, name)

        def traced_iterate(variables: Any) -> Any:
            self._note("variable", EVERY_VARIABLE, None)
            return iterate(variables)

        environment.__getitem__, environment.__iter__ = traced_get, traced_iterate
        for name in READ_AT_START:
            self._note("variable", name, None)

    def _look_at_named_files(self, code: CodeType) -> None:
        """Digest the files that the code's strings name, since compiled code may open them."""
        folders = (self._files.root, os.path.dirname(code.co_filename))
        for name in filter(_FILE_NAME.fullmatch, _strings(code)):
            for path in {os.path.abspath(os.path.join(folder, name)) for folder in folders}:
                if self._is_traced(path) and path not in self._named:
                    with suppress(OSError, UserError):
                        self._named[path] = digest(contents(path)) if os.path.isfile(path) else None

    def _note_module(self, folder: str, name: str) -> bool:
        """Note the files that would provide the module in this folder, and whether one does."""
        stem = os.path.join(folder, name.rpartition(".")[2])
        if self._look("is_dir", stem) and self._look("is_file", os.path.join(stem, "__init__.py")):
            return True
        return self._look("is_file", f"{stem}.py")

    def _traced_get_code(self, get_code: Callable[..., Any]) -> Callable[..., Any]:
        def traced(loader: SourceFileLoader, name: str) -> CodeType:
            if not self._is_traced(loader.path):
                return get_code(loader, name)
            # Never from cached bytecode, which misses an edit that keeps the size and the time.
            with self._untraced():
                path = os.path.abspath(loader.path)
                self._look("is_file", path)
                source = self.sources[path] = loader.get_data(path)
                self._note("code", self._relative(path), digest(source))
                code = compile(source, path, "exec", dont_inherit=True)
                self._look_at_named_files(code)
            return code

        return traced

    def _traced_test(self, test: Callable[..., bool]) -> Callable[..., bool]:
        def traced(path: Any, *arguments: Any, **options: Any) -> bool:
            self._audit("exists", (path,))
            return test(path, *arguments, **options)

        return traced

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _PATH_ARGUMENT or getattr(self._thread, "untraced", False):
            return
        subject = arguments[_PATH_ARGUMENT[event]] or ("." if event in _LISTINGS else None)
        if subject is None or _is_importing(event):
            return
        with self._untraced(), suppress(TypeError, ValueError, OSError, UserError):
            path = os.path.abspath(os.fsdecode(subject))  # a descriptor raises
            if not self._is_traced(path) or path in self._written:
                return
            if event == "open" and _discards_contents(arguments[2]):
                self._written.add(path)
            elif event == "exists":
                self._look("is_file", path)
                self._look("is_dir", path)
            elif event in _LISTINGS:
                pattern = f"{glob.escape(self._relative(path))}/*"
                self._note("glob", pattern, look_up(self._files, "glob", pattern))
            elif self._look("is_file", path):
                self._note("data", self._relative(path), digest(contents(path)))

    def _look(self, topic: Topic, path: str) -> Any:
        subject = self._relative(path)
        self._note(topic, subject, answer := look_up(self._files, topic, subject))
        return answer

    def _note(self, topic: Topic, subject: str, answer: Any) -> None:
        if (topic, subject) not in self._reported:
            self._reported.add((topic, subject))
            self._report(topic, subject, answer)

    def _relative(self, path: str) -> str:
        return relative(os.path.abspath(path), self._files.root)

    def _is_traced(self, path: str) -> bool:
        return not os.path.join(_normal(path), "").startswith(self._ignored)

    @contextmanager
    def _untraced(self) -> Iterator[None]:
        """Keep our own reads out of the trace."""
        was, self._thread.untraced = getattr(self._thread, "untraced", False), True
        try:
            yield
        finally:
            self._thread.untraced = was


def _audited(function: Callable[..., Any], event: str, caller: str = "") -> Callable[..., Any]:
    """Return the function with an audit event, for calls from modules whose names start so."""

    def audited(filename: Any) -> Any:
        if sys._getframe(1).f_globals.get("__name__", "").startswith(caller):
            sys.audit(event, filename)
        return function(filename)

    return audited


def _strings(constant: object) -> Iterator[str]:
    """Yield the string constants of compiled Python code, and of the functions in it."""
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _strings(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _strings(each)


def _ignored_folders() -> list[str]:
    """Return the folders of installed code, of our own, and of files that are never the same."""
    return [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        *(path for path in sys.path if path.endswith(_INSTALLED)),
        str(Path(__file__).parents[2]),
        tempfile.gettempdir(),  # the worker has one to itself
        "/proc",
        "/sys",
    ]


def _is_library(name: str) -> bool:
    is_top_level = "." not in name and not name.startswith("_")
    return is_top_level and name not in sys.stdlib_module_names and name != _PACKAGE


def _is_importing(event: str) -> bool:
    """Return whether Python is listing a folder in search of a module or a release."""
    return event == "os.listdir" and "importlib" in sys._getframe(2).f_globals.get("__name__", "")


def _discards_contents(flags: int) -> bool:
    return bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))


def _normal(path: str) -> str:
    return os.path.normcase(os.path.abspath(path))
