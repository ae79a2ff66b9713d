"""Decides an `#if` where that is certain. Anything else is left for glslc to decide."""

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from .source import Piece

# Each defined macro with its `#define`; with None if only glslc can know whether it is defined.
Macros = dict[bytes, Piece | None]

_MAX_TOKENS = 256  # in a condition with its macros expanded
_MAX_TEXT_BYTES = 4096  # of a condition, and of each macro in it
_MAX_PREFIXES = 32  # brackets and signs, each of which makes the parser recurse
_MAX_EXPANSION_DEPTH = 8
_MAX_VALUE = 2**31 - 1  # glslc computes in 32 bits

_TOKEN = re.compile(rb"defined\s*\(\s*\w+\s*\)|defined\s+\w+|[\w.]+|&&|\|\||\+\+|--|[<>=!]=|\S")
_DEFINED = re.compile(rb"defined\b\W*([A-Za-z_]\w*)\W*")
_NAME = re.compile(rb"[A-Za-z_]\w*")
_DECIMAL = re.compile(rb"0|[1-9][0-9]{0,9}")
_UNARY: dict[bytes, Callable[[int], int]] = {b"!": operator.not_, b"-": operator.neg}
# From the loosest binding to the tightest. Python and GLSL may round the others differently.
_BINARY: list[dict[bytes, Callable[[int, int], int]]] = [
    {b"||": lambda a, b: bool(a or b)},
    {b"&&": lambda a, b: bool(a and b)},
    {b"==": operator.eq, b"!=": operator.ne},
    {b"<": operator.lt, b">": operator.gt, b"<=": operator.le, b">=": operator.ge},
    {b"+": operator.add, b"-": operator.sub},
    {b"*": operator.mul},
]


class _UncertainError(Exception):
    pass


def is_built_in(name: bytes) -> bool:
    """Return whether glslc may define this macro itself, as it does for each extension."""
    return name.startswith(b"GL_") or b"__" in name or name == b"VULKAN"


def decide(head: Piece, macros: Macros, is_es: bool) -> bool | None:
    """Return whether the condition of a branch holds, or None if only glslc can tell."""
    if macros.keys().isdisjoint(head.identifiers):
        return _decide_without_macros(head.keyword, head.argument, is_es)
    return _decide(head.keyword, head.argument, macros, is_es)


@cache
def _decide_without_macros(keyword: bytes, argument: bytes, is_es: bool) -> bool | None:
    return _decide(keyword, argument, {}, is_es)


def _decide(keyword: bytes, argument: bytes, macros: Macros, is_es: bool) -> bool | None:
    try:
        if keyword in (b"if", b"elif"):
            return _evaluate(tuple(islice(_expand(argument, macros, is_es), _MAX_TOKENS)))
        return keyword == b"else" or _is_defined(argument, macros) == (keyword == b"ifdef")
    except _UncertainError:
        return None


def _is_defined(name: bytes, macros: Macros) -> bool:
    if not _NAME.fullmatch(name) or is_built_in(name) or macros.get(name, True) is None:
        raise _UncertainError
    return name in macros


def _expand(text: bytes, macros: Macros, is_es: bool, depth: int = 0) -> Iterator[bytes]:
    """Yield the tokens of a condition, with a value in place of each name."""
    if depth > _MAX_EXPANSION_DEPTH or not 0 < len(text) <= _MAX_TEXT_BYTES:
        raise _UncertainError
    for token in _TOKEN.findall(text):
        if token.startswith(b"defined") and (found := _DEFINED.fullmatch(token)) and not depth:
            yield b"%d" % _is_defined(found[1], macros)
        elif token == b"defined" or not _NAME.fullmatch(token):
            yield token
        elif _is_defined(token, macros) and (definition := macros[token]):
            body = definition.argument[len(token) :]
            if body.startswith(b"("):  # a macro with parameters
                raise _UncertainError
            yield from _expand(body, macros, is_es, depth + 1)
        elif is_es:  # where an undefined name is an error rather than zero
            raise _UncertainError
        else:
            yield b"0"


@cache
def _evaluate(tokens: tuple[bytes, ...]) -> bool | None:
    if len(tokens) == _MAX_TOKENS or sum(map(tokens.count, (b"(", *_UNARY))) > _MAX_PREFIXES:
        return None
    stack = [b"", *reversed(tokens)]  # the empty token marks the end
    value = _binary(stack, 0)
    return bool(value) if stack == [b""] else None


def _binary(stack: list[bytes], level: int) -> int:
    if level == len(_BINARY):
        return _operand(stack)
    value = _binary(stack, level + 1)
    while stack[-1] in _BINARY[level]:
        value = _in_range(_BINARY[level][stack.pop()](value, _binary(stack, level + 1)))
    return value


def _operand(stack: list[bytes]) -> int:
    token = stack.pop()
    if token in _UNARY:
        return _UNARY[token](_operand(stack))
    if _DECIMAL.fullmatch(token):
        return _in_range(int(token))
    if token == b"(":
        value = _binary(stack, 0)
        if stack.pop() == b")":
            return value
    raise _UncertainError


def _in_range(value: int) -> int:
    if abs(value) > _MAX_VALUE:
        raise _UncertainError
    return value
