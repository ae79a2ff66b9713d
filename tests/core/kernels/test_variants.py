import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.kernels.variants import Variant, check_names, list_variants, parse_rules


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "s/deep").mkdir(parents=True)
    for name in ("a.comp", "b.comp", "deep/c.comp"):
        (tmp_path / "s" / name).touch()
    return lambda variants: list_variants(Files(str(tmp_path)), ["s/**/*.comp"], variants)


def test_a_file_that_no_entry_matches_is_named_by_its_path_and_suffix(listed):
    assert listed(None) == [Variant(n, f"s/{n}") for n in ("a.comp", "b.comp", "deep/c.comp")]


def test_lists_are_crossed_for_each_file_that_the_glob_matches(listed):
    defines = {"T": ["half", "float"], "N": [1, 2.5], "X": ""}
    found = listed([{"source": "*.comp", "name": "{stem}_{T}{N}", "defines": defines}])
    names = [f"{s}_{t}{n}" for s in "ab" for t in ("half", "float") for n in (1, 2.5)]
    assert [variant.name for variant in found] == [*names, "deep/c.comp"]
    assert found[1].define_flags == ["-DT=half", "-DN=2.5", "-DX="]
    check_names(found)


def test_json_and_toml_files_give_what_the_list_itself_does(listed, tmp_path):
    entries = [{"source": "deep/c.comp", "name": "c", "defines": {"N": 4}, "flags": ["-O"]}]
    (tmp_path / "v.JSON").write_text(json.dumps(entries), encoding="utf-8-sig")
    (tmp_path / "v.toml").write_text(
        '[[variants]]\nsource = "deep/c.comp"\nname = "c"\ndefines.N = 4\nflags = "-O"\n'
    )
    assert listed(entries)[0] == Variant("c", "s/deep/c.comp", (("N", "4"),), ("-O",))
    assert listed("v.JSON") == listed("v.toml") == listed(entries)


def test_two_variants_of_one_name_are_both_described(listed):
    with pytest.raises(UserError, match=r"'a.comp': `s/a.comp -DN=1` and `s/a.comp -DN=2`"):
        check_names(listed([{"source": "a.comp", "defines": {"N": [1, 2]}}]))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("a.comp", "variant 1: must be a table"),
        ({}, "`source` is required"),
        ({"source": "a.cmp"}, "matches none of the files in `sources`; did you mean 'a.comp'"),
        ({"source": "*", "define": {}}, "did you mean 'defines'"),
        ({"source": "*", "defines": ["A=1"]}, "must be a table"),
        ({"source": "*", "defines": {"A B": 1}}, "not a macro's name"),
        ({"source": "*", "defines": {"A": []}}, "is empty"),
        ({"source": "*", "defines": {"A": False}}, "must be a quoted string"),
        ({"source": "*", "defines": {"A": "1\n#define B"}}, "of one line"),
        ({"source": "*", "name": "{T}"}, "not one of this variant's defines"),
        ({"source": "*", "defines": {f"A{i}": [0, 1] for i in range(64)}}, "100,000 variants"),
    ],
)
def test_a_wrong_entry_is_refused_with_the_name_of_its_file(listed, tmp_path, entry, message):
    (tmp_path / "v.json").write_text(json.dumps([entry]))
    with pytest.raises(UserError, match=f"^v.json: .*{message}"):
        listed("v.json")


WORDS = st.sampled_from(["source", "name", "defines", "flags", "T", "{T}"])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)


@given(st.dictionaries(WORDS, VALUES))
def test_any_entry_is_either_accepted_or_refused_with_a_message(entry):
    try:
        (rule,) = parse_rules([{"source": "a", **entry}])
    except UserError as error:
        assert error.cause.startswith("variant 1: ")
    else:
        assert all(isinstance(v, str) for values in rule.defines.values() for v in values)
