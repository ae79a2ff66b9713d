import gzip
import json
import struct
import zlib
from contextlib import suppress
from operator import itemgetter
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.mace.tuning_source import write_protobuf, write_records
from bakein.core.tuning import formats, kernel_tuner_cache
from bakein.core.tuning.obfuscation import obfuscated
from bakein.core.tuning.table import Setting
from tuning_support import clblast, expected, kernel_tuner, records, sample, stored_results, t4

BINARIES = {
    "plain_keys": "mace-1.0",
    "edge_values": "mace-1.0",
    "no_entries": "mace-1.0",
    "window_size": "mace-1.0",
    "protobuf_crc": "mace-1.1",
    "paddle_tune_cache": "paddle-lite",
}


class OneFile(Files):
    def __init__(self, data):
        self.data = data.encode() if isinstance(data, str) else data

    def _load(self, path, map_from):
        return self.data


def read(data, name="results", **directions):
    (table,) = formats.read_tables(OneFile(data), name, directions)
    return table


def values(data, name="results"):
    return {key.decode(): list(s.values) for key, s in read(data, name).settings.items()}


def options(data):
    return {key.decode(): setting.options for key, setting in read(data).settings.items()}


def refusal(data, name="results"):
    with pytest.raises(UserError) as caught:
        read(data, name)
    assert caught.value.path == name
    return str(caught.value)


def with_crc(body):
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.mark.parametrize("name", ["results", "misnamed.json"])
@pytest.mark.parametrize("stem", BINARIES)
def test_binary_files_are_known_by_their_content(stem, name):
    data = sample(f"{stem}.bin")
    assert (read(data, name).format, values(data, name)) == (BINARIES[stem], expected(stem))


def test_ten_records_start_with_a_newline_but_are_not_protobuf():
    table = {f"key{index}": [index] for index in range(10)}
    assert values(records(table)) == table


def test_protobuf_may_be_empty_packed_or_all_printable_and_the_first_key_wins():
    assert values(bytes(4)) == {}
    assert values(with_crc(b"\n\x08\n\x01k\x1a\x03\x01\x80\x01")) == {"k": [1, 128]}
    assert values(with_crc(b"\n\x22\n\x20" + b"k" * 32)) == {"k" * 32: []}
    assert values(with_crc(b"\n\x05\n\x01k\x18\x01\n\x05\n\x01k\x18\x02")) == {"k": [1]}


@given(
    st.dictionaries(
        st.binary(max_size=20).filter(lambda key: 0 not in key),
        st.lists(st.integers(0, 2**32 - 1)).map(lambda values: Setting(tuple(values))),
    )
)
def test_both_containers_read_back_what_was_written(settings):
    assert read(write_records(settings)).settings == settings
    assert read(write_protobuf(settings)).settings == settings


def test_keys_are_obfuscated_as_mace_does():
    answers = expected("symbol_obfuscation")
    assert {key: obfuscated(key.encode()).decode() for key in answers} == answers


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("invalid/bad_crc.bin", "at byte 232: the CRC-32"),
        (
            "invalid/count_too_large.bin",
            "cut short or damaged at byte 171: it needs 4 bytes where 0 remain",
        ),
        ("invalid/duplicate_key.bin", "at byte 21: key 'k' comes again"),
        ("invalid/negative_key_length.bin", "at byte 12: it needs 4,294,967,295 bytes"),
        ("invalid/trailing_bytes.bin", "at byte 171: 4 bytes follow"),
        ("invalid/truncated.bin", "at byte 155: it needs 16 bytes"),
        ("invalid/value_length_5.bin", "at byte 13: 5 bytes"),
        ("kv_store.bin", "compiled programs"),
        ("kv_store_protobuf_crc.bin", "compiled programs"),
    ],
)
def test_damage_is_reported_with_its_offset(name, message):
    assert message in refusal(sample(name))


@pytest.mark.parametrize("stem", ["plain_keys", "protobuf_crc"])
def test_a_mace_file_cut_anywhere_is_refused(stem):
    data = sample(f"{stem}.bin")
    for length in range(len(data)):
        assert ("at byte" if length > 48 else "results") in refusal(data[:length])


def test_a_paddle_cache_cut_short_is_refused():
    assert "damaged" in refusal(sample("paddle_tune_cache.bin")[:100])


def test_clblast_gives_its_own_verdict_under_a_key_with_precision_and_size():
    best = expected("clblast_xdot_1_32")["best"]
    assert values(sample("clblast_xdot_1_32.json")) == {"Xdot/32/n=16384": list(best.values())}
    other = clblast(best_parameters="A=1  B=2", arg_m="8", arg_alpha="2.00", precision="16")
    assert options(other) == {"Xdot/16/m=8,n=16384": "-DA=1 -DB=2"}


def test_clblast_results_without_a_verdict_give_the_fastest():
    document = {k: v for k, v in json.loads(clblast()).items() if not k.startswith("best_")}
    document["results"].reverse()
    assert options(json.dumps(document)) == {"Xdot/32/n=16384": "-DPRECISION=32 -DWGS1=32"}


@pytest.mark.parametrize("stem", ["kernel_tuner_cache.json", "kernel_tuner_unclosed.cache"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_kernel_tuner_gives_its_fastest_run_finished_or_not(stem, ending):
    (setting,) = read(sample(stem).replace(b"\n", ending) + ending).settings.values()
    assert dict(setting.parameters) == expected(stem.split(".")[0])["best"]


def tuner_runs(*runs, **changes):
    cache = {str(index): {"x": index, **run} for index, run in enumerate(runs)}
    return kernel_tuner(tune_params_keys=["x"], cache=cache, **changes)


def test_kernel_tuner_failures_of_every_release_are_passed_over():
    failures = [{"time": "InvalidConfig"}, {"time": 0, "__error__": ""}, {"time": float("nan")}]
    failures += [{"time": None}, {"time": 1e20}]
    assert values(tuner_runs(*failures, {"time": 5}, problem_size=[8, 4])) == {"scale/8x4": [5]}
    assert "no successful run" in refusal(tuner_runs(*failures))
    header = sample("kernel_tuner_unclosed.cache").partition(b'\n"16,1"')[0]
    assert "no successful run" in refusal(header)


@pytest.mark.parametrize(
    ("objective", "best"),
    [("time", 0), (["energy"], 1), ("GB/s", 2), ("nvml_energy", 1), (None, 0)],
)
def test_kernel_tuner_follows_an_objective_whose_direction_is_known(objective, best):
    scores = [(1, 9, 5), (2, 1, 1), (3, 5, 9)]
    runs = [{"time": a, "energy": b, "GB/s": c, "nvml_energy": b} for a, b, c in scores]
    assert values(tuner_runs(*runs, objective=objective)) == {"scale/65536": [best]}


def test_an_objective_of_unknown_direction_must_be_given_one():
    cache = tuner_runs(
        {"time": 1, "mine": 5}, {"time": 2, "mine": 1}, {"mine": 9}, objective="mine"
    )
    assert """objectives = { 'mine' = "min" }""" in refusal(cache)
    best = [read(cache, mine=way).settings[b"scale/65536"].values for way in ("min", "max")]
    assert best == [(1,), (2,)]


def test_time_does_not_stand_in_for_an_objective_that_was_not_measured():
    assert "that measured 'energy'" in refusal(tuner_runs({"time": 1}, objective="energy"))


@given(
    st.lists(st.sampled_from([1.5, 2.5, 3.5, 4.5, float("nan"), "InvalidConfig"]), max_size=30),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([",", ",\n", "}\n}", "}\n}\n"]),
)
def test_a_cache_read_in_batches_gives_what_it_gives_whole(times, newline, ending):
    runs = [{"x": x, "time": time, "pad": "{}," * 30} for x, time in enumerate([9.0] * 9 + times)]
    header = json.dumps(json.loads(tuner_runs()), indent="")[:-3]
    lines = ",".join(f'\n"{run["x"]}": {json.dumps(run)}' for run in runs)
    data = (header + lines + ending).replace("\n", newline).encode()
    best = min(
        (run for run in runs if run["time"] in (1.5, 2.5, 3.5, 4.5, 9.0)), key=itemgetter("time")
    )
    with patch.object(kernel_tuner_cache, "BATCH_BYTES", 400):
        assert kernel_tuner_cache.read_in_batches(data, {}).settings == read(data).settings
        assert values(data) == {"scale/65536": [best["x"]]}
        assert "invalid JSON" in refusal(data.replace(b'"x": 7', b'"x" 7'))
        assert "invalid JSON" in refusal(data[:-30])


def test_stored_results_give_each_device_and_size_its_best_by_their_own_direction():
    runs = [("A", "8", 1, 5.0), ("A", "8", 2, 4.0), ("A", "8x8", 3, 1.0), ("B", "8", 4, 9.0)]
    runs = [(device, size, {"x": x}, score) for device, size, x, score in runs]
    for higher, best in [(False, 2), (True, 1)]:
        text = stored_results(*runs, objective="mine", objective_higher_is_better=higher)
        tables = formats.read_tables(OneFile(text), "results")
        assert {t.device: {k: s.values for k, s in t.settings.items()} for t in tables} == {
            "A": {b"scale/8": (best,), b"scale/8x8": (3,)},
            "B": {b"scale/8": (4,)},
        }


def test_t4_gives_its_best_correct_run_under_the_files_name():
    document = json.loads(t4(*(({"x": x}, time) for x, time in enumerate([1, 2, "failed", 5, 4]))))
    document["results"][0]["invalidity"] = "runtime"
    document["results"][1]["correctness"] = 0
    assert values(json.dumps(document), "runs/scale.t4.json") == {"scale": [4]}
    assert values(t4(({"x": 1}, 1), ({"x": 2}, 2), objective="GFLOP/s")) == {"results": [2]}
    assert read(json.dumps(document | {"metadata": {"device": "gpu"}})).device == "gpu"
    assert "no successful run" in refusal(t4())


@pytest.mark.parametrize("name", ["kernel_tuner_unclosed.cache", "plain_keys.bin"])
def test_a_gzipped_file_gives_what_it_holds_or_is_called_damaged(name):
    data = sample(name)
    assert read(gzip.compress(data)) == read(data)
    assert read(gzip.compress(data[:50]) + gzip.compress(data[50:])) == read(data)
    for damaged in (gzip.compress(data)[:-9], gzip.compress(data)[:-8] + bytes(8)):
        assert "gzip file that is damaged" in refusal(damaged)


def test_a_gzipped_file_may_expand_only_so_far(monkeypatch):
    monkeypatch.setattr(formats, "MAX_UNZIPPED", 3 << 20)
    assert values(gzip.compress(b"a = 1".ljust(3 << 20))) == {"a": [1]}
    assert "expands to over" in refusal(gzip.compress(bytes(1 << 20)) * 10_000)


def test_parameters_of_any_type_become_options_and_the_leading_integers_are_the_values():
    text = 'k = { Z = -4, ON = true, F = 2.0, T = "unsigned int", A = 1 }'
    assert options(text) == {"k": '-DZ=-4 -DON=1 -DF=2.0 -DT="unsigned int" -DA=1'}
    assert values(text) == {"k": [-4, 1, 2]}
    assert values('{"a": {"TILE": 16.0, "B": 2, "C": 0.5, "D": 1}}') == {"a": [16, 2]}


@pytest.mark.parametrize("name", ["results", "A.TOML"])
@pytest.mark.parametrize(
    "text",
    [
        '\ufeff\r\n# sizes\r\na = [4, 8]\r\n"é" = 2\r\n[b]\r\nX = 1',
        '\ufeff\n\t{"a": [4.0, 8],\r\n"\\u00e9": 2, "b": {"X": 1}}\n\n',
    ],
)
def test_typed_tables_read_the_same_however_they_are_saved(text, name):
    assert values(text, name) == {"a": [4, 8], "é": [2], "b": [1]}


def test_only_toml_may_be_empty():
    assert values("", "overrides.toml") == {}
    assert "is empty" in refusal("", "mace_run.config")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a = [1]\nb = [1 2]", "results:2:8: invalid TOML"),
        ('{"a": [1],\n}', "results:2:1: invalid JSON"),
        ('{"a": [1], "a": [2]}', "'a' comes twice"),
        ("a = [1, 1.5]", "key 'a': value 2 is not a whole number"),
        ("a = [true]", "value 1 is not"),
        ('a = ["4"]', "value 1 is not"),
        ("a = [9223372036854775808]", "fits 64 bits"),
        ("a = [0x" + "f" * 5000 + "]", "fits 64 bits"),
        ("a = [[0x" + "f" * 5000 + "]]", "fits 64 bits"),
        ("a = { X = 0x" + "f" * 5000 + " }", "fits 64 bits"),
        ("conv.v2 = [4]", "a key with a dot needs quotes"),
        ('a = { "X -w" = 1 }', "cannot be a macro's name"),
        ("a = { X = '\" -w' }", "must not hold quotes"),
        ("a = { X = nan }", "one number or string"),
        (f"a = {{ X = '{'x' * 4000}' }}", "more than 4000 bytes"),
        ("k" * 4001 + " = 1", "at most 4000 bytes"),
        ('"a\\u0000" = 1', "no NUL"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a = [1]".encode("utf-16"), "save it as UTF-8"),
        (records({"a\0b": [1]}), "at byte 8: a key holds a NUL"),
        (b"\x89PNG\r\n\x1a\n\0\0", "does not begin as"),
        (clblast(best_parameters="WGS1"), "best_parameters is missing or malformed"),
        (kernel_tuner(cache=[]), "missing or malformed"),
        (kernel_tuner(tune_params_keys=["other"]), "no value for 'other'"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_mistakes_are_named(data, message):
    assert message in refusal(data)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate((1 << 30) + 1)
    with pytest.raises(UserError, match="over 1 GiB"):
        formats.read_tables(Files(str(tmp_path)), "huge")


def reads_or_refuses(data):
    with suppress(UserError):
        tables = formats.read_tables(OneFile(data), "results")
        for key, setting in (pair for table in tables for pair in table.settings.items()):
            assert 0 not in key
            assert all(type(value) is int and -(2**63) <= value < 2**63 for value in setting.values)


@given(
    st.sampled_from([*(f"{stem}.bin" for stem in BINARIES), "kernel_tuner_unclosed.cache"]),
    st.lists(st.tuples(st.integers(0, 255), st.integers(0, 4), st.binary(max_size=4)), max_size=4),
    st.booleans(),
)
def test_mutated_files_are_read_or_refused(name, edits, mend_crc):
    data = bytearray(sample(name))
    for place, length, replacement in edits:
        data[place : place + length] = replacement
    reads_or_refuses(with_crc(bytes(data[:-4])) if mend_crc else bytes(data))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["time", "x", "\ud800"]), inner)
    ),
    max_leaves=6,
)


DOCUMENTS = [clblast(), tuner_runs({"time": 1}), '{"a": [1]}', t4(({"x": 1}, 1.0))]
DOCUMENTS += [stored_results(("gpu", "8", {"x": 1}, 1.0))]


@given(st.sampled_from(DOCUMENTS), st.data())
def test_json_with_any_field_replaced_is_read_or_refused(text, data):
    inner = document = json.loads(text)
    while True:
        place = data.draw(
            st.sampled_from(list(inner if type(inner) is dict else range(len(inner))))
        )
        if type(inner[place]) not in (dict, list) or not inner[place] or data.draw(st.booleans()):
            break
        inner = inner[place]
    inner[place] = data.draw(JSON)
    reads_or_refuses(json.dumps(document))
