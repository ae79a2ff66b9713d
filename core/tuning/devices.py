"""Devices' names, which a driver, a tuner and a person each spell in their own way."""

import re
from collections.abc import Iterable

from .table import Table, encoded

_WORD = re.compile(rb"[0-9a-z\x80-\xff]+|\|")


def device_id(name: str) -> bytes:
    """Return a name's id, which all its spellings share: its lower-case words, joined by spaces.

    `Mali-G52` and `Mali_G52` give `mali g52`. The `|` before a driver's version is a word.
    `templates/tuning/table.c.j2` splits the name that a program asks for in the same way.
    """
    return b" ".join(_WORD.findall(encoded(name).lower()))


def without_driver(device: bytes) -> bytes:
    """Return the part of a device's id that comes before any driver's version."""
    return device.partition(b" |")[0]


def named_devices(tables: Iterable[Table]) -> dict[bytes, str]:
    """Return the id of each device that the tables name, with one of its spellings."""
    return {device: table.device for table in tables if (device := device_id(table.device))}
