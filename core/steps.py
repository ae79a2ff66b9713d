"""Steps: costly work, such as a compiler's run, whose result is kept between builds."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .digests import Bytes, digest


def step_key(*parts: object) -> str:
    """Name a step by all that decides its result: its inputs' digests, its options, its tool."""
    return digest(ascii(parts).encode())


class Steps:
    """Results by their keys. This class keeps none; a build's subclass keeps them on disk.

    Any thread may call these methods.
    """

    def get(self, key: str) -> Bytes | None:
        """Return the result that was kept under this key, if there is one."""
        return None

    def put(self, key: str, chunks: Iterable[Bytes]) -> None:
        """Keep a result. It survives even if the build then fails or is interrupted."""

    def run(self, key: str, compute: Callable[[], Bytes]) -> Bytes:
        """Return the kept result, or else compute it and keep it."""
        if (result := self.get(key)) is None:
            self.put(key, [result := compute()])
        return result


class Check(NamedTuple):
    """A step that must pass before a target is published. Once it has, it is not run again."""

    key: str
    run: Callable[[], str | None]  # raises UserError, or may return a remark for the log
