"""Paddle-Lite's version texts, such as "v2.13-rc". A build from source has a commit's hash."""

import re

from ..errors import UserError

_FIRST_RUNTIME = {"nb0": (2, 3), "nb1": (2, 7), "nb": (2, 8)}


def release_of(version: str) -> tuple[int, ...]:
    """Return the numbers in a version text, or () if the text does not name a release."""
    found = re.match(r"v([0-9]+(?:\.[0-9]+)+)", version)
    return tuple(map(int, re.sub(r"(\.0)+$", "", found[1]).split("."))) if found else ()


def is_before(version: str, release: tuple[int, ...]) -> bool:
    """Return whether the version is known to be older than the release."""
    return () < release_of(version) < release


def check_runtime(version: str, form: str) -> None:
    """Refuse a version that no runtime reports, or whose runtime cannot load the form."""
    if not re.fullmatch(r"(?![0-9]+\.|V[0-9])[!-~]{0,15}", version):
        raise UserError('must be the text that the runtime reports, such as "v2.12" or "v2.13-rc"')
    if is_before(version, _FIRST_RUNTIME.get(form, ())):
        loadable = [name for name, first in _FIRST_RUNTIME.items() if not is_before(version, first)]
        raise UserError(
            f"Paddle-Lite {version} cannot load {form}; choose {['naive', *loadable][-1]}"
        )
