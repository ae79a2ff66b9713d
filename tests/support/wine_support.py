"""Lets tests under Wine run the compilers of the Linux machine around them."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

MINGW = {"cc": "gcc", "gcc": "gcc", "g++": "g++", "c++": "g++"}
BINARY_STREAMS = Path(__file__).parents[1] / "fixtures" / "windows" / "binary_streams.c"


def linux_path(word):
    """Respell the Windows path that an argument such as `-IC:\\a\\b` ends in."""
    if not (found := re.search(r"([CZ]):[\\/]", word)):
        return word
    drive = f"{os.environ['WINEPREFIX']}/drive_c/" if found[1] == "C" else "/"
    return word[: found.start()] + drive + word[found.end() :].replace("\\", "/")


def run_on_linux(words, cwd=".", input=None, text=True, timeout=300):
    """Do what `subprocess.run` does, which cannot wait for a Linux program or share its pipes."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("in", "out", "err")]
        streams[0].write_bytes(input.encode() if isinstance(input, str) else input or b"")
        places = [linux_path(os.path.abspath(path)) for path in (cwd, *streams)]
        script = "cd {} && exec <{} >{} 2>{} ".format(*map(shlex.quote, places))
        script += shlex.join(["timeout", str(timeout), *(linux_path(str(w)) for w in words)])
        arguments = (ctypes.c_char_p * 4)(b"/bin/sh", b"-c", script.encode())
        status = ctypes.windll.ntdll["__wine_unix_spawnvp"](arguments, True)
        printed = [path.read_text("utf-8") if text else path.read_bytes() for path in streams[1:]]
    return subprocess.CompletedProcess(words, status, *printed)


def run_mingw(compiler, *arguments, cwd=".", **options):
    """Run mingw in place of Linux's GCC, and leave the program where GCC would."""
    words = [str(w) for w in arguments if "sanitize" not in str(w)]  # mingw has no sanitisers
    command = [f"x86_64-w64-mingw32-{MINGW[compiler]}", *words]
    if not {"-c", "-S", "-E", "-fsyntax-only"}.isdisjoint(words):
        return run_on_linux(command, cwd, **options)
    program = Path(cwd, words[words.index("-o") + 1] if "-o" in words else "a.out")
    command[1:1] = [BINARY_STREAMS, "-static", *([] if "-o" in words else ["-o", program.name])]
    result = run_on_linux(command, cwd, **options)
    if result.returncode == 0 and not program.suffix:  # Windows runs NAME.exe, and tests read NAME
        shutil.copy(program.with_suffix(".exe"), program)
    return result
