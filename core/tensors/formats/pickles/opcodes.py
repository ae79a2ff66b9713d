"""Rewrites a pickle so that the standard unpickler can load it safely, and without copying data.

Even when it can import nothing, the unpickler trusts its input. It allocates whatever a length or a
memo index asks for, and it hashes keys, which for a nested tuple can take for ever or overflow the
C stack. So lengths and indexes are checked here, and dicts and sets become things that do not hash.
"""

import pickle
import re
from typing import NamedTuple

from ....errors import UserError

MAX_OPCODES = 10_000_000  # a tensor takes about 35
_LONG_TEXT = 1024  # bytes; from this length on, text is an array's data rather than a name
_LINE = re.compile(rb"[^\n]*\n")

# The size of each opcode that is kept as it is, with its argument.
_SIZES = {
    opcode[0]: 1 + argument_size
    for argument_size, opcodes in {
        0: (
            *(pickle.MARK, pickle.POP, pickle.POP_MARK, pickle.DUP, pickle.MEMOIZE),
            *(pickle.NONE, pickle.NEWTRUE, pickle.NEWFALSE, pickle.SETITEM, pickle.SETITEMS),
            *(pickle.EMPTY_TUPLE, pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3),
            *(pickle.EMPTY_LIST, pickle.LIST, pickle.APPEND, pickle.APPENDS),
            *(pickle.STACK_GLOBAL, pickle.REDUCE, pickle.OBJ, pickle.BUILD, pickle.BINPERSID),
        ),
        1: (pickle.PROTO, pickle.BININT1, pickle.BINGET, pickle.BINPUT),
        2: (pickle.BININT2,),
        4: (pickle.BININT, pickle.LONG_BINGET),
        8: (pickle.BINFLOAT,),
    }.items()
    for opcode in opcodes
}
# For the opcodes that a length and data follow: the size of the length, and the length from which
# the data stays in the file. The unpickler then gets a view of it, as an out-of-band buffer.
_COUNTED = {
    pickle.SHORT_BINUNICODE[0]: (1, _LONG_TEXT),
    pickle.BINUNICODE[0]: (4, _LONG_TEXT),
    pickle.BINUNICODE8[0]: (8, _LONG_TEXT),
    pickle.SHORT_BINSTRING[0]: (1, _LONG_TEXT),
    pickle.BINSTRING[0]: (4, _LONG_TEXT),
    pickle.LONG1[0]: (1, _LONG_TEXT),
    pickle.LONG4[0]: (4, 0),
    pickle.SHORT_BINBYTES[0]: (1, 0),
    pickle.BINBYTES[0]: (4, 0),
    pickle.BINBYTES8[0]: (8, 0),
    pickle.BYTEARRAY8[0]: (8, 0),
}
# How many lines of text follow each of the remaining opcodes.
_LINES = {
    **dict.fromkeys(pickle.INT + pickle.LONG + pickle.FLOAT + pickle.STRING + pickle.UNICODE, 1),
    **dict.fromkeys(pickle.GET + pickle.PUT + pickle.PERSID, 1),
    **dict.fromkeys(pickle.GLOBAL + pickle.INST, 2),
}
_CALL_DICT = pickle.GLOBAL + b"builtins\ndict\n" + pickle.EMPTY_TUPLE + pickle.REDUCE
# The size of each opcode that is replaced, and its replacement.
_REPLACED = {
    pickle.EMPTY_DICT[0]: (1, _CALL_DICT),
    pickle.DICT[0]: (1, pickle.POP_MARK + _CALL_DICT),
    pickle.EMPTY_SET[0]: (1, pickle.EMPTY_LIST),
    pickle.ADDITEMS[0]: (1, pickle.APPENDS),
    pickle.FROZENSET[0]: (1, pickle.LIST),
    pickle.NEWOBJ[0]: (1, pickle.REDUCE),  # so that a stand-in need not be a class
    pickle.NEWOBJ_EX[0]: (1, pickle.POP + pickle.REDUCE),
    pickle.FRAME[0]: (9, b""),  # its length would be wrong after the other changes
}
_STOP, _PUT, _LONG_BINPUT, _DICT = pickle.STOP + pickle.PUT + pickle.LONG_BINPUT + pickle.DICT


class SafePickle(NamedTuple):
    code: bytearray
    buffers: list[memoryview]  # the bytes and long strings, still in the file
    opcodes: int  # how many there are
    size: int  # of the original pickle, which other data may follow


def make_safe(data: memoryview) -> SafePickle:
    """Rewrite the pickle at the start of `data`. Damage raises ValueError or IndexError."""
    code, buffers = bytearray(), []
    copied = position = 0
    for count in range(MAX_OPCODES):
        opcode, start = data[position], position
        replacement = None
        if size := _SIZES.get(opcode):
            position += size
        elif opcode == _LONG_BINPUT:
            position += 5
            _check_memo_index(int.from_bytes(data[start + 1 : position], "little"), count)
        elif opcode in _COUNTED:
            width, long = _COUNTED[opcode]
            body = start + 1 + width
            position = body + int.from_bytes(data[start + 1 : body], "little")
            if position - body >= long:
                buffers.append(data[body:position])
                replacement = pickle.NEXT_BUFFER
        elif opcode in _REPLACED:
            if opcode == _DICT and data[start - 1 : start] != pickle.MARK:
                raise ValueError("a dict is not written as picklers write one")
            size, replacement = _REPLACED[opcode]
            position += size
        elif opcode in _LINES:
            for _ in range(_LINES[opcode]):
                position = _line_end(data, position)
            if opcode == _PUT:
                _check_memo_index(int(bytes(data[start + 1 : position])), count)
        elif opcode == _STOP:
            code += data[copied : start + 1]
            return SafePickle(code, buffers, count + 1, start + 1)
        else:
            raise ValueError(f"byte {start:,} is not an opcode that checkpoints use")
        if replacement is not None:
            code += data[copied:start]
            code += replacement
            copied = position
    raise UserError(f"has a pickle of more than {MAX_OPCODES:,} opcodes, which is the limit")


def _check_memo_index(index: int, opcodes_so_far: int) -> None:
    if index > opcodes_so_far:
        raise ValueError("a memo index is out of range")


def _line_end(data: memoryview, start: int) -> int:
    if not (line := _LINE.match(data, start)):
        raise IndexError
    return line.end()
