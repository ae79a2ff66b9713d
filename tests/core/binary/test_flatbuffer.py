import flatbuffers
import numpy as np
import pytest

from bakein.core.binary.flatbuffer import root
from bakein.core.errors import UserError


def table(builder, *offsets):
    builder.StartObject(len(offsets) + 1)
    for slot, offset in enumerate(offsets):
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    builder.PrependInt64Slot(len(offsets), -7, 0)
    return builder.EndObject()


def vector(builder, offsets):
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def sample():
    builder = flatbuffers.Builder()
    words = [builder.CreateString(word) for word in ("é", "b")]
    child, numbers = table(builder), builder.CreateNumpyVector(np.int16([1, -2]))
    lists = vector(builder, words), vector(builder, [child, child])
    builder.Finish(table(builder, words[0], child, numbers, *lists))
    return bytes(builder.Output())


def everything(data):
    top = root(data)
    children = [child.scalar(0, "q") for child in (top.table(1), *top.tables(4)) if child]
    return top.string(0), children, top.scalars(2, "h"), bytes(top.bytes(2, 2)), top.strings(3)


def test_every_kind_of_field_reads_as_the_library_wrote_it():
    assert everything(sample()) == ("é", [-7] * 3, (1, -2), b"\1\0\xfe\xff", ["é", "b"])


def test_absent_fields_read_as_defaults():
    top = root(sample())
    assert (top.has(9), top.scalar(9, "i", 5), top.string(9), top.table(9)) == (False, 5, "", None)
    assert not any([top.tables(9), top.strings(9), top.scalars(9, "f"), top.bytes(9)])


def test_any_damaged_byte_gives_values_or_an_error_for_the_user():
    data, refused = sample(), 0
    for place in range(len(data)):
        for byte in (b"\0", b"\x7f", b"\xff"):
            try:
                everything(data[:place] + byte + data[place + 1 :])
            except UserError:
                refused += 1
    assert refused > 100


def test_shared_parts_cannot_make_a_small_file_enormous():
    builder = flatbuffers.Builder()
    words = vector(builder, [builder.CreateString("x" * 10_000)] * 10_000)
    builder.Finish(table(builder, words))
    with pytest.raises(UserError, match="over and over"):
        root(builder.Output()).strings(0)
