"""What came of building a target."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.errors import UserError
from .facts import Facts


class Outcome(NamedTuple):
    facts: Facts  # of a failed build too: watch tries again when one of them changes
    error: UserError | None = None
    written: Sequence[str] = ()
    removed: Sequence[str] = ()
    remarks: Sequence[str] = ()
