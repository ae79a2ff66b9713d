"""What `bakein inspect` shows of a tuning file: its keys and values."""

import re
import zlib
from contextlib import suppress
from typing import Any

from ...core.files import Files
from ...core.tuning.formats import GZIP_MAGIC, HEAD_BYTES, binary_format, is_text, read_tables
from ...core.tuning.table import Table, key_text, shown
from ...core.wording import counted, printable
from ..console import table

# Weights and models can begin much as MACE's files do, so look as far as the first key.
_MACE_START = re.compile(
    rb"""\0{4}\Z | \0{8}\Z  # no entries
    | (?!\0{4}).{4}\0{4} (?!\0{4})..(\0\0|\xff\xff) [ -~]  # a count, a length, text
    | \n [\x80-\xff]{0,4}[\0-\x7f] \n  # a pair, its length, a key""",
    re.DOTALL | re.VERBOSE,
)
_GZIP_WINDOW = 16 + zlib.MAX_WBITS  # how zlib is told to expect a gzip header
_CACHE_MARK = b'"tune_params_keys"'  # Kernel Tuner's cache may have any name


def recognises(files: Files, path: str) -> bool:
    """Return whether this is a tuning file, even a damaged one. The other views are asked first."""
    if not files.is_file(path):
        return False
    head = bytes(files.map(path)[:HEAD_BYTES])
    if head.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            head = zlib.decompressobj(_GZIP_WINDOW).decompress(head, HEAD_BYTES)
    if binary := binary_format(head):
        return binary == "paddle-lite" or bool(_MACE_START.match(head))
    name = path.lower().removesuffix(".gz")
    return is_text(head) and (name.endswith((".toml", ".json")) or _CACHE_MARK in head)


def as_json(files: Files, path: str) -> dict[str, Any]:
    tables = read_tables(files, path)
    entries = [_entry(key, each) for each in tables for key in sorted(each.settings)]
    return {"format": tables[0].format, "entries": entries}


def as_text(files: Files, path: str) -> str:
    tables = read_tables(files, path)
    rows = [
        (printable(each.device), shown(key), options or " ".join(map(str, values)))
        for each in tables
        for key, (values, _, options) in sorted(each.settings.items())
    ]
    first = 0 if any(each.device for each in tables) else 1
    listing = table(["device", "key", "values"][first:], [row[first:] for row in rows])
    return f"{listing}\n{counted(len(rows), 'key')}, {tables[0].format}"


def _entry(key: bytes, results: Table) -> dict[str, Any]:
    values, parameters, options = results.settings[key]
    entry: dict[str, Any] = {"key": key_text(key), "values": list(values)}
    if parameters:
        entry |= {"parameters": dict(parameters), "options": options}
    if results.device:
        entry["device"] = results.device
    return entry
