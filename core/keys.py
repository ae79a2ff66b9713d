"""Encryption keys: 32 bytes, kept as 64 hex digits. No message here ever quotes one."""

import os
import re

from .errors import UserError, about

KEY_BYTES = 32
_DIGITS = "[0-9a-fA-F]{64}"
# Half a key or more: as hex digits, however they are spaced or prefixed, or as base64.
_KEY_MATERIAL = re.compile(r"(?i)(?:(?:0x|\\x|/x)?[0-9a-f]{2}[\s,:_-]*){16}|[\w+/-]{43}=")
_MAX_TEXT = 1 << 16


def load_key(root: str, path: str | None, variable: str | None) -> bytes:
    """Return the key in the environment variable if that is set, or else in the file."""
    missing_file = path if path and not os.path.isfile(os.path.join(root, path)) else None
    if any(_KEY_MATERIAL.search(name) for name in (missing_file, variable) if name):
        raise UserError("key_file and key_env say where the key is, and must not be the key itself")
    if variable and (text := os.environ.get(variable)):
        return _parse(text.encode(errors="replace"), f"${variable}")
    if path and os.path.isfile(abs_path := os.path.join(root, path)):
        with about(path), open(abs_path, "rb") as file:
            return _parse(file.read(_MAX_TEXT), path)
    if not path:
        raise UserError(f"no key: set {variable} to its 64 hex digits (`bakein key new` makes one)")
    other_way = f", set {variable}" if variable else ""
    raise UserError(
        f"no key file; copy your team's key here{other_way}, "
        f"or make a new one with `bakein key new {path}`",
        path,
    )


def is_overridden(root: str, path: str | None, key: bytes) -> bool:
    """Whether the key file holds another key than the one in use."""
    try:
        return bool(path) and load_key(root, path, None) != key
    except UserError:
        return False


def create_key(path: str) -> None:
    """Write a fresh key to a new file that only its owner can read."""
    if os.path.lexists(path):
        raise UserError("exists already, and a key is never overwritten", path)
    with about(path), open(path, "x", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
        file.write(os.urandom(KEY_BYTES).hex() + "\n")


def _parse(text: bytes, source: str) -> bytes:
    digits = re.sub(r"#[^\r\n]*|\s", "", text.decode("utf-8-sig", errors="replace"))
    if not re.fullmatch(_DIGITS, digits):
        raise UserError(
            "is not a key: expected 64 hex digits in UTF-8 text, as `bakein key new` writes", source
        )
    return bytes.fromhex(digits)
