"""The one exception for users' mistakes. Any other exception is a bug of ours."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake that the user can mend, shown as `path:line:column: cause` with no traceback."""

    def __init__(
        self,
        cause: str,
        path: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(cause, path, line, column)
        self.cause, self.path, self.line, self.column = cause, path, line, column

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.path, self.line, self.column) if part)
        return f"{location}: {self.cause}" if location else self.cause


@contextmanager
def about(path: str) -> Iterator[None]:
    """Name `path` in the errors of this block that name no file, the system's refusals too."""
    try:
        yield
    except UserError as error:
        raise UserError(error.cause, error.path or path, error.line, error.column) from None
    except FileNotFoundError:  # for which Windows has several wordings
        raise UserError(os.strerror(errno.ENOENT), path) from None
    except OSError as error:
        raise UserError(error.strerror or str(error), path) from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest one, or else the choices."""
    from difflib import get_close_matches

    choices = list(known)
    longer = [choice for choice in choices if choice.startswith(f"{name.lower()}_")]
    if nearest := longer or get_close_matches(name.lower(), choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    shown = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"choose from {shown}" if choices else "there are none"
