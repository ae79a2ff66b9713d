"""Names, the header, the table and the shards."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arrays_support import (
    ENCODINGS,
    assert_comes_back,
    bake,
    noise,
    outputs,
    tensor,
    texts,
)
from bakein.core.emit.symbols import symbols
from bakein.core.errors import UserError
from support import run


def test_awkward_names_give_legal_symbols_and_stay_text(project):
    names = ["3d-net.v1", "inline", "é", "find", "count", "tensors", "a*/b", 'a"\n', "??/", ""]
    names += ["w", "w_COUNT", "w.DIM0", "x\\", "{{ 1 }}", "\x7f", "z" * 1000, "z" * 999]
    tensors = [tensor(name, [index]) for index, name in enumerate(names)]
    bake(project, tensors)
    assert_comes_back(project, tensors)
    main = "int main(void) { return net_3d_net_v1[0] + net_inline[0] + net_u00e9[0] != 3; }\n"
    run(project.compile(f'#include "net.h"\n{main}'))


def test_colliding_names_both_get_a_suffix_and_the_plain_symbol_is_gone(project):
    tensors = [tensor("a.b", [1]), tensor("a_b", [2])]
    header = (bake(project, tensors) / "net.h").read_text()
    assert len(re.findall(r"#define net_a_b_[0-9a-f]{8} ", header)) == 2
    assert not re.search(r"\bnet_a_b\b", header)
    assert_comes_back(project, tensors)


def test_a_suffix_depends_on_its_own_name_alone():
    assert symbols("net", ["a.b", "a_b"])[0] == symbols("net", ["a-b", "a/b", "a.b"])[2]


def test_a_name_that_looks_like_a_suffixed_one_does_not_take_its_place():
    impostor = symbols("net", ["a.b", "a_b"])[0]
    found = symbols("net", ["a.b", "a_b", impostor.removeprefix("net_")])
    assert len(set(found)) == 3
    assert impostor not in found


@given(st.lists(st.text("a._é0", max_size=3) | st.text(max_size=5), unique=True))
def test_distinct_names_have_distinct_symbols_in_any_order(names):
    found = symbols("net", names)
    assert len(set(found)) == len(names)
    assert all(re.fullmatch(r"\w*", stem, re.ASCII) for stem in found)
    assert symbols("net", names[::-1]) == found[::-1]


@pytest.mark.parametrize(
    ("target", "name"), [("uint8", "t"), ("size", "t"), ("INT8", "MAX"), ("bakein", "tensor")]
)
def test_a_symbol_never_redefines_what_the_header_itself_needs(project, target, name):
    bake(project, [tensor(name, [1])], target=target)
    main = f'int main(void) {{ return !{target}_find("{name}"); }}'
    run(project.compile(f'#include "{target}.h"\n{main}\n'))


def test_an_overlong_name_is_refused():
    with pytest.raises(UserError, match="over 1000 bytes"):
        outputs([tensor("é" * 501, [1])])


def test_shapes_are_constants_and_the_table_describes_each_tensor(project):
    matrix = tensor("m", [[1, 2, 3], [4, 5, 6]], "int16")
    empty = tensor("empty", [[], []])
    bake(
        project,
        [matrix, empty, tensor("s", 2.5), noise("h", "bfloat16", 3), noise("q", "Q4_0", 64)],
    )
    main = """
    #include "net.h"
    #if net_m_RANK != 2 || net_m_DIM0 != 2 || net_m_DIM1 != 3 || net_m_COUNT != 6
    #error m
    #endif
    #if net_s_RANK != 0 || net_s_COUNT != 1 || net_empty_COUNT != 0 || net_q_COUNT != 64
    #error others
    #endif
    static const int16_t *const start = net_m;
    int main(void) {
      const bakein_tensor *m = net_find("m"), *s = net_find("s"), *e = net_find("empty");
      return !(net_count == 5 && sizeof net_m == 12 && start[5] == 6 && sizeof net_q == 36
        && m->dtype == BAKEIN_INT16 && m->rank == 2 && m->shape[0] == 2 && m->shape[1] == 3
        && m->data == net_m && m->nbytes == 12 && s->rank == 0 && net_s[0] == 2.5f
        && e->nbytes == 0 && e->shape[1] == 0 && net_find("h")->dtype == BAKEIN_BFLOAT16
        && net_find("q")->dtype == BAKEIN_Q4_0 && !net_find("") && !net_find("mm"));
    }
    """
    run(project.compile(main))


def test_the_header_holds_no_value_and_no_trace_of_the_encoding():
    headers = {
        texts([tensor("w", [value] * 2000)], encoding, align=align, shards=align)["net.h"]
        for encoding in ENCODINGS
        for value, align in [(1.0, 4), (float("nan"), 8)]
    }
    assert len(headers) == 1


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_new_value_changes_the_fingerprint_of_one_source_alone(encoding):
    def fingerprints(value):
        tensors = [tensor(f"t{index}", [index or value]) for index in range(40)]
        return {(o.name, o.fingerprint) for o in outputs(tensors, encoding, shards=8)}

    changed = [name for name, _ in fingerprints(0.5) - fingerprints(0.25)]
    assert len([name for name in changed if re.fullmatch(r"net_shard\d\.[cS]", name)]) == 1
    assert len(changed) == 1 + (encoding in ("asm", "embed"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_equal_fingerprints_mean_equal_files(encoding):
    one, two = tensor("b", [1, 2], "uint8"), tensor("c", [3], "uint8")
    models = [
        [one, two],
        [tensor("b", [1], "uint8"), tensor("c", [2, 3], "uint8")],
        [tensor("b", [[1, 2]], "uint8"), two],
        [tensor("b", [1, 2], "int8"), two],
        [one, tensor("c.", [3], "uint8")],
        [one, tensor("c_", [3], "uint8")],
        [one, tensor("c_", [3], "uint8"), tensor("c.", [3], "uint8")],
    ]
    seen = {}
    for model in models:
        for output in outputs(model, encoding, shards=2):
            text = b"".join(output.chunks())
            assert seen.setdefault((output.name, output.fingerprint), text) == text


def test_the_order_of_tensors_makes_no_difference():
    tensors = [noise(name, "float32", 9) for name in ("b", "a", "c")]
    assert texts(tensors) == texts(tensors[::-1])


def test_shards_follow_the_size_in_powers_of_two():
    counts = [len(outputs([noise("w", "uint8", size)])) - 2 for size in (1, 9 << 20, 33 << 20)]
    assert counts == [1, 4, 16]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_empty_shards_and_equal_tensors_compile(project, encoding):
    tensors = [tensor(name, [1, 2]) for name in "ab"]
    bake(project, tensors, encoding, shards=4)
    assert_comes_back(project, tensors, compiler=ENCODINGS[encoding])


def test_only_small_tensors_share_a_payload():
    """clang loads a payload once for each `.incbin`, so one for all would take quadratic memory."""
    tensors = [noise(f"a{i}", "int8", 1000 + i) for i in range(8)] + [noise("b", "int8", 5000)]
    payloads = [o.size for o in outputs(tensors, "asm") if o.name.endswith(".bin")]
    assert payloads == [4006, 4022, 5000]


def test_targets_whose_names_run_together_keep_their_own_data(project):
    bake(project, [tensor("b_c", [1])], target="a")
    bake(project, [tensor("c", [2])], target="a_b")
    run(project.compile('#include "a_b.h"\nint main(void) { return a_b_c[0] != 2; }\n'))


def test_without_the_table_there_are_only_the_arrays(project):
    folder = bake(project, [tensor("w", [3])], table=False)
    assert sorted(path.name for path in folder.iterdir()) == ["net.h", "net_shard0.c"]
    main = "int net_find, bakein_tensor; int main(void) { return net_w[0] != 3; }\n"
    run(project.compile(f'#include "net.h"\n{main}'))
