"""What `bakein inspect` shows of a tuning file: its keys and values."""

import re
from typing import Any

from ...core.files import Files
from ...core.tuning.formats import HEAD_BYTES, binary_format, is_text, read_table
from ...core.tuning.table import Setting, shown
from ..console import table

# Weights and models can begin much as MACE's files do, so look as far as the first key.
_MACE_START = re.compile(
    rb"""\0{4}\Z | \0{8}\Z  # no entries
    | (?!\0{4}).{4}\0{4} (?!\0{4})..(\0\0|\xff\xff) [ -~]  # a count, a length, text
    | \n [\x80-\xff]{0,4}[\0-\x7f] \n  # a pair, its length, a key""",
    re.DOTALL | re.VERBOSE,
)
_CACHE = b'"tune_params_keys"'  # Kernel Tuner's, which may have any name


def recognises(files: Files, path: str) -> bool:
    """Asked last. True of a damaged tuning file too, so that the damage is shown."""
    if not files.is_file(path):
        return False
    head = bytes(files.map(path)[:HEAD_BYTES])
    if binary := binary_format(head):
        return binary == "paddle-lite" or bool(_MACE_START.match(head))
    return is_text(head) and (path.lower().endswith((".toml", ".json")) or _CACHE in head)


def as_json(files: Files, path: str) -> dict[str, Any]:
    _, format, settings = read_table(files, path)
    entries = [{"key": shown(key), **_fields(settings[key])} for key in sorted(settings)]
    return {"format": format, "entries": entries}


def as_text(files: Files, path: str) -> str:
    _, format, settings = read_table(files, path)
    rows = [
        (repr(shown(key))[1:-1], setting.options or " ".join(map(str, setting.values)))
        for key, setting in sorted(settings.items())
    ]
    return f"{table(['key', 'values'], rows)}\n{len(rows)} key{'s' * (len(rows) != 1)}, {format}"


def _fields(setting: Setting) -> dict[str, Any]:
    named = {"parameters": dict(setting.parameters), "options": setting.options}
    return {"values": list(setting.values), **(named if setting.parameters else {})}
