"""Random programs survive every form, and damaged files give errors."""

import json
from contextlib import suppress
from math import prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.models.describe import summary
from bakein.core.tensors.formats.paddle import pir
from bakein.core.tensors.formats.paddle.forms import read_model, read_weights
from bakein.core.tensors.formats.paddle.program import (
    DATA_TYPES,
    LITE_DATA_TYPES,
    MESSAGES,
    VALUE_FIELDS,
    AttrType,
    Model,
    Type,
    weight,
)
from model_support import FORMS, PADDLE, Memory, encode

NAMES = st.text("aZ._/é出\x01", min_size=1, max_size=4)
I32, I64 = st.integers(-(2**31), 2**31 - 1), st.integers(-(2**63), 2**63 - 1)
F32, F64 = st.floats(width=32), st.floats()
SCALARS = st.one_of(
    st.fixed_dictionaries({"type": st.just(number), field: values})
    for number, field, values in [
        (1, "b", st.booleans()),
        (2, "i", I64),
        (3, "r", F64),
        (4, "c", st.fixed_dictionaries({"r": F64, "i": F64})),
    ]
)
INTEGERS = [Type.INT8, Type.UINT8, Type.INT16, Type.INT32, Type.INT64]


def few(values, **options):
    return st.lists(values, max_size=3, **options)


def attribute_values(form, names, later_blocks):
    """A strategy for each type of attribute that the form holds."""
    values = {
        AttrType.INT: I32,
        AttrType.FLOAT: F32,
        AttrType.STRING: st.binary(max_size=300),
        AttrType.INTS: few(I32),
        AttrType.FLOATS: few(F32),
        AttrType.STRINGS: few(st.text().map(str.encode)),
        AttrType.BOOLEAN: st.booleans(),
        AttrType.LONG: I64,
        AttrType.LONGS: few(I64),
    }
    if later_blocks:
        values[AttrType.BLOCK] = st.sampled_from(later_blocks)
    if form not in ("naive", "nb0"):
        values |= {AttrType.FLOAT64: F64, AttrType.FLOAT64S: few(F64)}
    if form.startswith("protobuf"):
        values |= {AttrType.BOOLEANS: few(st.booleans()), AttrType.BLOCKS: st.just(later_blocks)}
        values |= {AttrType.VAR: names, AttrType.VARS: few(names)}
        values |= {AttrType.SCALAR: SCALARS, AttrType.SCALARS: few(SCALARS)}
    return values


@st.composite
def models(draw, form):
    protobuf, naive = form.startswith("protobuf"), form in ("naive", "nb0")
    own = [Type.FP64] if naive else [Type.BOOL, Type.FP16]
    weight_types = st.sampled_from(list(DATA_TYPES) if protobuf else [*INTEGERS, Type.FP32, *own])
    data_types = weight_types if protobuf else st.sampled_from(LITE_DATA_TYPES)
    program, weights = MESSAGES["Program"](version={"version": draw(I64)}), []
    for index in range(draw(st.integers(1, 3))):
        program.blocks.add(
            idx=index, parent_idx=index - 1, forward_block_idx=draw(st.integers(-1, 0))
        )
    for name in draw(few(NAMES, unique=True)) if not naive else ():
        program.op_version_map.pair.add(op_name=name, op_version={"version": draw(I32)})

    main = program.blocks[0]
    main.vars.add(
        name="x", type={"kind": 7, "lod_tensor": {"tensor": {"data_type": 5, "dims": [-1]}}}
    )
    for name in draw(few(NAMES, unique=True)):
        tensor = {"data_type": draw(data_types), "dims": draw(few(I64))}
        lod = {"tensor": tensor, "lod_level": draw(st.integers(0, 2))}
        kinds = [
            {"kind": Type.LOD_TENSOR, "lod_tensor": lod},
            {"kind": Type.LOD_TENSOR_ARRAY, "tensor_array": lod},
            {"kind": Type.SELECTED_ROWS, "selected_rows": tensor},
            {"kind": Type.READER, "reader": {"lod_tensor": [lod]}},
            {"kind": Type.STEP_SCOPES},
        ]
        block = program.blocks[draw(st.integers(0, len(program.blocks) - 1))]
        checked = not naive and draw(st.booleans())
        block.vars.add(name=name, type=draw(st.sampled_from(kinds)), need_check_feed=checked)
    for name in draw(few(st.text("wW.0é", max_size=3).map("w{}_".format), unique_by=str.lower)):
        tensor = {"data_type": draw(weight_types), "dims": draw(few(st.integers(0, 3)))}
        main.vars.add(
            name=name, type={"kind": 7, "lod_tensor": {"tensor": tensor}}, persistable=True
        )
        size = DATA_TYPES[tensor["data_type"]].nbytes(prod(tensor["dims"]))
        lod = draw(few(few(st.integers(0, 2**64 - 1)))) if protobuf or naive else ()
        data = draw(st.binary(min_size=size, max_size=size))
        weights.append(weight(name, *tensor.values(), data)._replace(lod=lod))

    names = st.sampled_from([var.name for block in program.blocks for var in block.vars])
    slots = st.dictionaries(NAMES, few(names), max_size=2).map(
        lambda found: [{"parameter": key, "arguments": value} for key, value in found.items()]
    )
    for block in program.blocks:
        values = attribute_values(form, names, list(range(block.idx + 1, len(program.blocks))))
        for kind in draw(few(NAMES)):
            op = block.ops.add(
                type=kind, inputs=draw(slots), outputs=draw(slots), is_target=draw(st.booleans())
            )
            for name in draw(st.lists(NAMES, max_size=6, unique=True)):
                kind = draw(st.sampled_from(list(values)))
                op.attrs.add(name=name, type=kind, **{VALUE_FIELDS[kind]: draw(values[kind])})
    return Model("protobuf", ("random",), program, weights)


def contents(model):
    """All that a model says, in a text in which -0.0 is not 0.0 and order does not count."""
    facts = summary(model, whole=True)
    weights = {t.name: [kind, t.shape, bytes(t.data()).hex()] for t, kind, *_ in model.weights}
    readers = [str(var.type.reader) for block in model.program.blocks for var in block.vars]
    return json.dumps([facts["program"], facts["lod"], weights, readers], sort_keys=True)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_random_model_survives_and_loses_nothing_more_in_protobuf(form, data):
    model = data.draw(models(form))
    written = encode(model, form)
    back = read_model(Memory(written), ".")
    assert contents(back) == contents(model)
    assert encode(read_model(Memory(encode(back, "protobuf")), "."), form) == encode(back, form)


EDITS = st.lists(
    st.tuples(
        st.integers(0, 1 << 20),
        st.integers(0, 4),
        st.binary(max_size=4) | st.sampled_from([b"\xff" * 8, b"\xff\xff\xff\x7f", bytes(4)]),
        st.booleans(),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize(
    "sample",
    [
        "alltypes/pb",
        "scalars/pb",
        "control/pir",
        "int8/meta2.nb",
        "tinyconv/meta1.nb",
        "fluidconv/meta0.nb",
        "fluidconv/pb_separate",
    ],
)
@given(edits=EDITS)
def test_a_damaged_model_is_an_error_or_converts(sample, edits):
    paths = sorted((PADDLE / sample).glob("*")) or [PADDLE / sample]
    damaged = {path.name: bytearray(path.read_bytes()) for path in paths}
    for place, length, patch, overwrite in edits:
        file = damaged[paths[place % len(paths)].name]
        start = place * 7919 % len(file)
        file[start : start + (len(patch) if overwrite else length)] = patch
    files = Memory(damaged)
    with suppress(UserError):
        read_weights(files, ".")
    with suppress(UserError):
        if "model.json" in damaged:
            pir.summary(files, "model.json", whole=True)
        model = read_model(files, ".")
        summary(model, whole=True)
        for form in ("nb", "nb0", "protobuf"):
            with suppress(UserError):
                encode(model, form)


@pytest.mark.parametrize("name", ["meta0.nb", "meta1.nb", "meta2.nb"])
def test_a_file_cut_anywhere_is_an_error(name):
    data = (PADDLE / "fluidconv" / name).read_bytes()
    for end in [*range(40), *range(40, len(data) - 8, 211)]:
        with pytest.raises(UserError, match=f"^{name}: .*(cut short|damaged)"):
            read_model(Memory({name: data[:end]}), name)
