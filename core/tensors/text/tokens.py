"""A tensor's data, cut into cache-sized blocks of tokens."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from mmap import mmap
from typing import NamedTuple

import numpy as np

from ...allocation import keep_scratch_memory
from ...files import Bytes

Text = bytes | mmap

BLOCK_BYTES = 1 << 18
_MARGIN = b"   "  # goes before a block's text, so that code can look back from any token
SEPARATORS = b" \t\n\v\f\r,[]"
_SEPARATOR = re.compile(b"[%b]" % re.escape(SEPARATORS))
_COMMENT = re.compile(rb"#.*")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


class TextError(Exception):
    """A mistake at a byte offset, which the reader turns into a line and a column."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause, self.offset = cause, offset


class Block:
    """A piece of a tensor's data. No token is split between two blocks."""

    def __init__(self, data: Bytes, start: int) -> None:
        self.offset = start - len(_MARGIN)  # of text[0] in the file
        self.text = _without_comments(b"".join((_MARGIN, data, b" ")), self.offset)
        self.codes = np.frombuffer(self.text, np.uint8)
        self.in_token = self.codes - np.uint8(ord("\t")) > ord("\r") - ord("\t")  # uint8 wraps
        for separator in b" ,[]":
            if separator in self.text:
                self.in_token &= self.codes != separator
        self.is_last = self.in_token[:-1] > self.in_token[1:]  # the last character of a token
        self.count = int(np.count_nonzero(self.is_last))

    @cached_property
    def edges(self) -> np.ndarray:
        """Where the first token starts, where it ends, where the second starts, and so on."""
        changes = np.zeros(len(self.codes), bool)
        np.not_equal(self.in_token[1:], self.in_token[:-1], out=changes[1:])
        return np.flatnonzero(changes)

    @property
    def starts(self) -> np.ndarray:
        return self.edges[0::2]

    @property
    def ends(self) -> np.ndarray:
        return self.edges[1::2]

    def token(self, index: int) -> bytes:
        return self.text[self.starts[index] : self.ends[index]]

    def index_at(self, position: int) -> int:
        """Return the index of the token that holds a position in the text."""
        return int(self.ends.searchsorted(position, "right"))

    def error(self, index: int, cause: str) -> TextError:
        """Return an error that quotes one token, followed by the cause."""
        token = self.token(index)
        if token.endswith(b"..."):
            cause = "marks elements that were left out; print the tensor again in full"
        return TextError(f"{quoted(token)} {cause}", self.offset + int(self.starts[index]))

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        """Raise the error for the first token that is marked wrong, if there is one."""
        if wrong.any():
            raise self.error(int(wrong.argmax()), cause)


class Span(NamedTuple):
    """The part of a file that holds one tensor's data."""

    text: Text
    start: int
    end: int

    def blocks(self) -> Iterator[Block]:
        keep_scratch_memory()
        text, start, end = self
        while start < end:
            cut = _SEPARATOR.search(text, min(start + BLOCK_BYTES, end), end)
            stop = cut.start() if cut else end
            last_comment = text.rfind(b"#", start, stop)
            if last_comment >= 0 and (comment := _COMMENT.match(text, last_comment, end)):
                stop = max(stop, comment.end())
            yield Block(memoryview(text)[start:stop], start)
            start = stop


def quoted(text: bytes) -> str:
    """Return a user's text for a message: shortened, and with odd characters escaped."""
    return ascii(text[:40].decode(errors="replace") + ("..." if len(text) > 40 else ""))


def repeated(unit: bytes, times: int) -> Iterator[bytes]:
    """Yield `unit * times`, in pieces of modest size that share their memory."""
    step = max(1, min(times, BLOCK_BYTES // len(unit)))
    yield from repeat(unit * step, times // step)
    if times % step:
        yield unit * (times % step)


def _without_comments(text: bytes, offset: int) -> bytes:
    """Return the text with spaces in place of its comments. The rest must be ASCII."""
    if b"#" in text:
        text = _COMMENT.sub(lambda comment: b" " * len(comment[0]), text)
    if not text.isascii() and (wrong := _NOT_ASCII.search(text)):
        character = text[wrong.start() : wrong.start() + 4].decode(errors="replace")[0]
        raise TextError(f"{character!a} is not ASCII; type it again", offset + wrong.start())
    return text
