"""TOML and JSON, with errors that point at the spot."""

import json
import re
from typing import Any

from .errors import UserError
from .files import Files


def read_toml(files: Files, path: str) -> dict[str, Any]:
    return parse_toml(files.text(path), path)


def read_json(files: Files, path: str) -> Any:
    return parse_json(files.text(path), path)


def parse_toml(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UserError("is nested too deeply", path) from None
    except ValueError as error:  # tomllib has the position only in its message
        cause, _, position = str(error).partition(" (at ")
        line_and_column = map(int, re.findall(r"\d+", position)[:2])
        raise UserError(f"invalid TOML: {cause}", path, *line_and_column) from None


def parse_json(text: str, path: str, **options: Any) -> Any:
    """`options` are those of `json.loads`."""
    try:
        return json.loads(text, **options)
    except RecursionError:
        raise UserError("is nested too deeply", path) from None
    except json.JSONDecodeError as error:
        raise UserError(f"invalid JSON: {error.msg}", path, error.lineno, error.colno) from None
    except ValueError:
        raise UserError("invalid JSON: a number has too many digits", path) from None
