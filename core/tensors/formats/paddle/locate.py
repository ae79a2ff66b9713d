"""Finds a model's files, and tells its form from their content. Imports nothing heavy."""

import glob
import posixpath
import re

from ....errors import UserError
from ....files import Files

NAIVE_PROGRAM, NAIVE_WEIGHTS = "__model__.nb", "param.nb"
SEPARATE_PROGRAM = "__model__"
PROGRAM_SUFFIX, WEIGHTS_SUFFIX = ".pdmodel", ".pdiparams"
NB_FORMS = ("nb0", "nb1", "nb")  # by meta_version
NAIVE_FORMS = ("naive", "nb0")

# The names that Paddle-Lite itself tries in a folder.
_PROGRAMS = (SEPARATE_PROGRAM, "model", "model.pdmodel", "inference.pdmodel", NAIVE_PROGRAM)
_WEIGHTS = ("params", "weights", "__params__")

# After the meta_version: the version text, or zeros for none; then a length below 4 GiB.
_NB_HEADER = rb"\0(?:\0{16}|(?=[!-~]{1,15}\0|[!-~]{16}).{16})(?!\0{4}).{4}\0{4}"
_SIGNATURES = {
    **{form: bytes([meta]) + _NB_HEADER for meta, form in enumerate(NB_FORMS)},
    # These two begin with block 0, whose parent is -1.
    "naive": rb"(?!\0\0)..\0{10}\xff{4}",
    "protobuf": rb"\n[\x80-\xff]{0,4}[\0-\x7f]\x08\0\x10",
    "pir": rb'(?:\xef\xbb\xbf)?\s*\{(?:.*"magic"\s*:\s*"pir"|\s*"program"\s*:\s*\{\s*"regions")',
}


def file_names(form: str, name: str) -> list[str]:
    """Return the names that we give a model's files: the program's, then the weights'."""
    if form in NB_FORMS:
        return [f"{name}.nb"]
    if form == "naive":
        return [NAIVE_PROGRAM, NAIVE_WEIGHTS]
    return [f"model{PROGRAM_SUFFIX}", f"model{WEIGHTS_SUFFIX}"]


def form_of(files: Files, path: str) -> str | None:
    """Return the form of the program in a file, or None if it holds none."""
    start = bytes(files.map(path)[:512])
    return next((f for f, pattern in _SIGNATURES.items() if re.match(pattern, start, re.S)), None)


def programs(files: Files, path: str) -> list[str]:
    """Return the program files that `path` may mean. It is a folder, a program or its weights."""
    if files.is_dir(path):
        return _programs_in(files, path)
    folder, name = posixpath.split(path)
    if name.lower().endswith(WEIGHTS_SUFFIX):
        candidates = _with_suffix(path, PROGRAM_SUFFIX) + _with_suffix(path, ".json")
    elif name == NAIVE_WEIGHTS and not form_of(files, path):
        candidates = [posixpath.join(folder, NAIVE_PROGRAM)]
    elif name in _WEIGHTS:
        candidates = [posixpath.join(folder, program) for program in _PROGRAMS[:2]]
    else:
        candidates = []
    if program := next(filter(files.is_file, candidates), None):
        return [program]
    has_model_suffix = name.lower().endswith((".nb", PROGRAM_SUFFIX, WEIGHTS_SUFFIX))
    return [path] if has_model_suffix or form_of(files, path) else []


def find_program(files: Files, path: str) -> tuple[str, str]:
    """Return the one program file that `path` means, and its form."""
    found = programs(files, path)
    if len(found) > 1:
        raise UserError(f"holds several models; name one of {', '.join(found)}", path)
    if found and (form := form_of(files, found[0])):
        return found[0], form
    if path.lower().endswith(WEIGHTS_SUFFIX) and found == [path]:
        raise UserError("has no names for its weights; put its .pdmodel or .json beside it", path)
    if found or not files.is_dir(path):
        raise UserError("is not a Paddle or Paddle-Lite model, or is damaged", [*found, path][0])
    raise UserError(f"holds no Paddle model: no *.pdmodel, *.nb, {SEPARATE_PROGRAM} or model", path)


def combined_weights(program: str) -> list[str]:
    """Return where a protobuf or PIR program's combined weights may be, the likeliest first."""
    own = _with_suffix(program, WEIGHTS_SUFFIX)
    if program.lower().endswith((PROGRAM_SUFFIX, ".json")):  # `params` is not this model's
        return own
    return [posixpath.join(posixpath.dirname(program), name) for name in _WEIGHTS] + own


def _with_suffix(path: str, suffix: str) -> list[str]:
    return [posixpath.splitext(path)[0] + spelling for spelling in (suffix, suffix.upper())]


def _programs_in(files: Files, folder: str) -> list[str]:
    usual = [posixpath.normpath(posixpath.join(folder, name)) for name in _PROGRAMS]
    if found := [path for path in usual if files.is_file(path)]:
        return found
    listed = files.glob(posixpath.join(glob.escape(folder), "*"))
    relevant = [p for p in listed if p.lower().endswith((".nb", PROGRAM_SUFFIX, WEIGHTS_SUFFIX))]
    found = {program for path in relevant for program in programs(files, path)}
    # Where letter case is ignored, A.PDIPARAMS leads to A.pdmodel, which is the listed A.PDMODEL.
    spellings = {path.lower(): path for path in listed}
    return sorted({p if p in listed else spellings.get(p.lower(), p) for p in found})
