"""Tables that people type, in TOML or JSON: `key = [4, 8, 2]` or `key = { WGS = 32 }`."""

from typing import Any

from ..errors import UserError
from .table import Setting, Settings, encoded, list_setting, named_setting


def read(document: dict[str, Any]) -> Settings:
    """Return the setting of each of the document's keys."""
    return {encoded(key): _setting(key, value) for key, value in document.items()}


def _setting(key: str, value: object) -> Setting:
    try:
        if isinstance(value, dict):
            return named_setting(value)
        return list_setting(value if isinstance(value, list) else [value])
    except UserError as error:
        raise UserError(f"key {key!r}: {error.cause}") from None
