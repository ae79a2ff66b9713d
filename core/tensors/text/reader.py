"""Reads `.txt` files: tensors, each starting on a line of its own, with optional names."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import cast

from ...errors import UserError, about
from ...files import Bytes, Files
from ..formats import npy
from ..limits import MAX_EXPANSION, check_count, check_shape
from ..raw import read_raw, stem
from ..tensor import Tensor
from .data import read_data
from .header import HOW_TO_START, Header, parse_header
from .tokens import Span, Text, TextError, quoted, repeated

_BOM = b"\xef\xbb\xbf"
_LONE_CR = re.compile(rb"\r(?!\n)")
_BLANK = re.compile(rb"(?:\s++|#.*+)*+")
_UP_TO_QUOTE = re.compile(rb'(?:[^"#]++|#.*+)*+')
# No line of data holds one of `=:@`, or starts with a quoted word or a dimension.
_STARTS_TENSOR = re.compile(rb'[ \t]*+(?:"[^\n"]*+"|[^\n#=:@]*+[=:@]|[1-9][0-9]*+x|0x[0-9]++x)')
_START = re.compile(
    rb"""[ \t]*+ (?: (?P<name> "(?:[^\n"\\]|\\.)*+" [ \t]*+ | [^\n"#=@]* ) : [ \t]*+ )?
    (?P<quote>"?) (?P<header>[^\s"#=@]*+) [ \t]*+ (?P<equals>=?)""",
    re.VERBOSE,
)
_FILE = re.compile(rb"[ \t]*+@(.*)")


def read(files: Files, path: str) -> list[Tensor]:
    # Use the object behind the memoryview, since only that has the fast `find`.
    return _read_all(cast(Text, files.map(path).obj), files, path)


def parse(text: str) -> Tensor:
    """Return the one tensor in the text. An `@file` is relative to the working folder."""
    tensors = _read_all(text.encode(errors="replace"), Files(), "")
    if len(tensors) > 1:
        raise UserError(f"expected one tensor, but there are {len(tensors)}")
    return tensors[0]


def _read_all(text: Text, files: Files, path: str) -> list[Tensor]:
    if text.find(b"\r") >= 0 and _LONE_CR.search(text):
        text = _LONE_CR.sub(b"\n", text)
    try:
        return list(_Reader(text, files, path).tensors())
    except TextError as error:
        if path:
            files.text(path)  # raises if the file is not UTF-8, which is the more useful error
        before = text[: error.offset].removeprefix(_BOM)
        column = len(before[before.rfind(b"\n") + 1 :].decode(errors="replace")) + 1
        raise UserError(error.cause, path or "<text>", before.count(b"\n") + 1, column) from None


class _Reader:
    def __init__(self, text: Text, files: Files, path: str) -> None:
        self.text, self.files, self.path = text, files, path
        self.splat_bytes = 0

    def tensors(self) -> Iterator[Tensor]:
        starts, names = _tensor_starts(self.text), set[str]()
        for index, (start, end) in enumerate(pairwise([*starts, len(self.text)])):
            default_name = stem(self.path) + (f"_{index}" if len(starts) > 1 else "")
            try:
                tensor = self._tensor(start, end, default_name)
            except UserError as error:  # from a shared check, or about an `@file`
                raise TextError(str(error), start) from None
            if tensor.name in names:
                raise TextError(f"a second tensor is named {tensor.name!r}", start)
            names.add(tensor.name)
            yield tensor

    def _tensor(self, start: int, end: int, default_name: str) -> Tensor:
        parts = _matched(_START, self.text, start, end)
        name = default_name if parts["name"] is None else _name(parts["name"], parts.start("name"))
        span = Span(self.text, parts.end(), end)
        if parts["quote"]:
            span = _inside_quotes(span, parts.start("quote"))
        source = self._source(span)
        if source and not parts["header"] and not parts["equals"]:
            with about(source):
                return replace(npy.read(self.files, source)[0], name=name)
        header = parse_header(parts["header"], parts.start("header"))
        if not parts["equals"]:
            if header.type_name.isdigit() and not header.shape:
                raise TextError(f"a number is not a tensor; {HOW_TO_START}", start)
            _expect_end(span, f"expected '=' after {header}")
        shape = check_shape(name, header.shape + header.element.extra_dims)
        if source:
            return replace(read_raw(self.files, source, header.element.dtype, shape), name=name)
        pieces = self._data(header, shape, span)
        return Tensor(name, header.element.dtype, shape, lambda: pieces)

    def _source(self, span: Span) -> str | None:
        """Return the path of the `@file` that holds the data, if there is one."""
        if not (named := _FILE.match(*span)):
            return None
        _expect_end(span._replace(start=named.end()), "expected nothing after the file's name")
        name = re.split(rb"\s#", named[1])[0].strip().decode(errors="replace")
        if not name or "\0" in name:
            raise TextError("expected a file's name after '@'", named.start(1))
        return posixpath.join(posixpath.dirname(self.path), name)

    def _data(self, header: Header, shape: tuple[int, ...], span: Span) -> list[Bytes]:
        dtype, data = header.element.dtype, read_data(header, span)
        nbytes = dtype.nbytes(prod(shape))
        pieces: list[Bytes] = [data]
        if len(data) != nbytes:
            self.splat_bytes += nbytes
            if self.splat_bytes > MAX_EXPANSION:
                raise UserError(f"splats and zeros pass the limit of {MAX_EXPANSION:,} bytes")
            pieces = list(repeated(bytes(data), nbytes // len(data)))
        if used := prod(shape) % dtype.block_elements:  # the rest of a packed last byte is zero
            last = pieces.pop()
            pieces += [last[:-1], bytes([last[-1] % (1 << 8 // dtype.block_elements * used)])]
        return pieces


def _tensor_starts(text: Text) -> list[int]:
    first = _matched(_BLANK, text, len(_BOM) * (text[: len(_BOM)] == _BOM), len(text)).end()
    if first == len(text):
        raise TextError("holds no tensor; one looks like 2x3xf32=[1 2 3][4 5 6]", 0)
    starts = {first}
    for mark in (b"=", b":", b"@", b"x"):
        line_end = text.find(b"\n", first)
        while line_end >= 0 and (found := text.find(mark, line_end)) >= 0:
            line = text.rfind(b"\n", line_end, found) + 1
            if line not in starts and _STARTS_TENSOR.match(text, line):
                starts.add(line)
                check_count(len(starts))
            line_end = text.find(b"\n", found)
    return sorted(starts)


def _name(text: bytes, offset: int) -> str:
    try:
        name = text.decode().strip()
        if name:
            return json.loads(name) if name.startswith('"') else name
    except ValueError:
        pass
    raise TextError(f"{quoted(text)} is not a name; quote it as JSON does", offset)


def _inside_quotes(span: Span, opening: int) -> Span:
    closing = _matched(_UP_TO_QUOTE, *span).end()
    if closing == span.end:
        raise TextError("this quote is never closed", opening)
    _expect_end(span._replace(start=closing + 1), "expected nothing after the closing quote")
    return span._replace(end=closing)


def _expect_end(span: Span, cause: str) -> None:
    if (offset := _matched(_BLANK, *span).end()) < span.end:
        raise TextError(cause, offset)


def _matched(pattern: re.Pattern[bytes], text: Text, start: int, end: int) -> re.Match[bytes]:
    """Return the match of a pattern that matches any text."""
    return cast(re.Match[bytes], pattern.match(text, start, end))
