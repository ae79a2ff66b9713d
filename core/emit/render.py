"""Fills in the files of `templates/`."""

from contextlib import suppress
from functools import cache

import jinja2

from ... import templates
from ..ctext import c_comment, c_string

_FOLDER = templates.__path__[0]


class _BytecodeCache(jinja2.FileSystemBytecodeCache):
    """Saves a tenth of a small build's time. If it cannot be written, the build goes on."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        bytecode_cache=_BytecodeCache(
            f"{_FOLDER}/__pycache__", f"%s.jinja-{jinja2.__version__}.pyc"
        ),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(c_string=c_string, c_comment=c_comment)
    return environment


def render(template: str, /, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()
