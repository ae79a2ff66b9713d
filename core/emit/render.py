"""Fills in the files of `templates/`."""

import os
from functools import cache

import jinja2

from ... import templates
from .ctext import c_comment, c_string


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(templates.__file__)),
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
