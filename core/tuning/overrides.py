"""Reports the overrides in typed (hand-written) tables that have no effect."""

from collections.abc import Container, Iterator, Sequence
from itertools import dropwhile

from ..wording import printable
from .merge import key_list
from .obfuscation import obfuscated
from .table import Table


def unmatched_overrides(tables: Sequence[Table], explained: Container[bytes] = ()) -> Iterator[str]:
    """Yield a remark for each typed table that follows a tuner's, and has keys of its own."""
    for table in dropwhile(lambda table: table.is_typed, tables):
        if not table.is_typed:
            continue
        others = set().union(*(other.settings for other in tables if other is not table))
        alone = (key for key in table.settings.keys() - others if key not in explained)
        if keys := sorted(key for key in alone if obfuscated(key) not in others):
            yield f"{printable(table.path)} adds {key_list(keys)}, which no other file has"


def hidden_overrides(device: str, own: Container[bytes], sources: Sequence[Table]) -> Iterator[str]:
    """Yield a remark for the typed keys in `sources` that a device's own files take over."""
    for table in sources:
        if table.is_typed and (keys := sorted(key for key in table.settings if key in own)):
            hidden = f"{key_list(keys)} of {printable(table.path)}"
            yield f"{printable(device)}: its own files override {hidden}"
