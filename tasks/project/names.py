"""What a target may be called. Its name is also a folder, a header and a prefix in C."""

import re

from ..kinds.options import OptionError

# On doit's command line, `=` and `*` would mean something.
_NAME = re.compile(r"\w([\w.-]{0,62}\w)?")
_HEADERS_THAT_WE_INCLUDE = ("stddef", "stdint", "features")  # the last by way of the others
_WINDOWS_DEVICE = re.compile(r"(aux|con|nul|prn|(com|lpt)[0-9¹²³])(\..*)?", re.IGNORECASE)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise OptionError(name, "a name is up to 64 letters, digits and _, . or -")
    refuse_reserved(name)


def refuse_reserved(name: str) -> None:
    if name.lower() in _HEADERS_THAT_WE_INCLUDE:
        raise OptionError(name, f"{name}.h would hide the C library's; rename it")
    if _WINDOWS_DEVICE.fullmatch(name):
        raise OptionError(name, "Windows keeps this name for a device; rename it")
