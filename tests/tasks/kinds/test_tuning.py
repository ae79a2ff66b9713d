import json
import random
import re
import sys
import tomllib

import pytest

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tuning.obfuscation import obfuscated
from bakein.tasks.kinds import tuning
from support import STRICT, doc_blocks, run, tool
from tuning_support import (
    Compiled,
    as_mace_sees,
    bake,
    clblast,
    expected,
    kernel_tuner,
    records,
    sample,
    write,
)

pytestmark = pytest.mark.one_case_on_windows

MACE_LAYOUTS = ["mace-map", "mace-1.0", "mace-1.1"]
CONV = "conv2d_1x1_opencl_kernel_1_56_56_128"
STORED_CONV = expected("symbol_obfuscation")[CONV]
WINDOW = "MACE_OPENCL_QUEUE_WINDOW_SIZE"
AWKWARD_KEYS = ["", "a", "a0", 'a"\n', "a*/b", "a\\", "??/", "é", "\x7f", "{{ x }}", "é" * 2000]


def many_keys(count):
    rng = random.Random(count)
    return {
        f"kernel_{index}_{'x' * rng.randrange(40)}": [
            rng.randrange(2**32) for _ in range(index % 5)
        ]
        for index in range(count)
    }


def mace_view(project, layout, **options):
    remarks = bake(project, layout=layout, **options)
    return as_mace_sees(project.output / "tuned" / "tuned.cc", layout), remarks


def test_the_later_file_wins_and_the_overridden_keys_are_named(project):
    sources = write(project, a="x = [1, 2]\ny = [3]\nz = []", b='{"x": [4]}', c="x = 5\ny = 6")
    assert bake(project, sources=sources) == [
        "b overrides x of a",
        "c overrides x of b",
        "c overrides y of a",
    ]
    table = Compiled(project)
    assert [table.find(key) for key in ["x", "y", "z", "w", "", None]] == [
        [5],
        [6],
        [],
        *[None] * 3,
    ]
    assert table.options("x") is None


def test_a_file_that_two_patterns_match_counts_once_where_it_comes_last(project):
    write(project, **{"a.toml": "x = 1\ny = 1", "b.toml": "x = 2"})
    assert bake(project, sources=["*.toml", "a.toml"]) == ["a.toml overrides x of b.toml"]
    assert Compiled(project).find("x") == [1]


def test_a_device_is_asked_first_and_falls_back_key_by_key(project):
    write(project, all="x = { W = 1 }\ny = [2]", adreno="x = [3]\nz = { W = 4 }", mali="y = [5]")
    assert bake(project, sources="all", devices={"Adreno 640": "adreno", "Mali": "mali"}) == [
        "Mali: its own files override y of all",
        "Adreno 640: its own files override x of all",
    ]
    table = Compiled(project)
    assert [table.find(key, "Adreno 640") for key in "xyz"] == [[3], [2], [4]]
    assert [table.options(key, "Adreno 640") for key in "xyz"] == [None, None, "-DW=4"]
    assert [table.find(key, "Mali") for key in "xyz"] == [[1], [5], None]
    for other in [None, "", "Adreno", "Adreno 6400"]:
        assert [table.find(key, other) for key in "xyz"] == [[1], [2], None]


def test_a_tuners_result_is_found_by_every_beginning_of_its_key(project):
    bake(project, devices={"Adreno 640": write(project, a=clblast(), b=kernel_tuner())})
    table = Compiled(project)
    for key in ["Xdot", "Xdot/32", "Xdot/32/n=16384"]:
        assert table.options(key, "Adreno 640") == "-DPRECISION=32 -DWGS1=32"
    assert table.find("scale", "Adreno 640") == table.find("scale/65536", "Adreno 640") == [256, 2]
    assert table.find("Xdot") is table.find("Xdot/16", "Adreno 640") is None


def test_precisions_and_sizes_never_collide(project):
    sources = write(
        project,
        a=clblast(best_parameters="W=1"),
        b=clblast(best_parameters="W=2", precision="16"),
        c=clblast(best_parameters="W=3", precision="16", arg_n="8"),
    )
    (remark,) = bake(project, sources=sources)
    assert remark.startswith("several results fit Xdot, Xdot/16; use a longer key")
    keys = ["Xdot/32", "Xdot/16/n=16384", "Xdot/16/n=8", "Xdot/16", "Xdot"]
    assert list(map(Compiled(project).find, keys)) == [[1], [2], [3], None, None]


def test_kernel_tuner_caches_that_fix_another_precision_stay_apart(project):
    def cache(real, unroll):
        candidates = {"block_size_x": [8], "unroll": [1, 2], "real": [real]}
        runs = {"0": {"block_size_x": 8, "unroll": unroll, "real": real, "time": 1}}
        return kernel_tuner(tune_params_keys=list(candidates), tune_params=candidates, cache=runs)

    sources = write(project, a=cache("half", 1), b=cache("float", 2))
    assert "several results fit scale, scale/65536" in bake(project, sources=sources)[0]
    keys = ["scale/65536/real=half", "scale/65536/real=float", "scale/65536"]
    assert list(map(Compiled(project).find, keys)) == [[8, 1], [8, 2], None]
    bake(project, sources="a")
    assert Compiled(project).find("scale") == [8, 1]


@pytest.mark.parametrize(
    ("earlier", "typed"),
    [(clblast(), 'Xdot = 1\n"Xdot/32" = 2'), (records({"ak": [0]}), "aA = 1\na4 = 2")],
    ids=["short names", "obfuscated"],
)
def test_one_file_may_not_give_one_result_two_values_under_two_names(project, earlier, typed):
    with pytest.raises(UserError, match=r"b: .* name one result, with different values"):
        bake(project, sources=write(project, a=earlier, b=typed))


def test_the_header_is_not_taken_for_that_of_another_kind(project):
    write(project, **{"a.cl": "", "a.toml": ""})
    kernels = '[kernels.gpu]\nsources = "a.cl"\ncipher = "none"\n'
    project.configure(kernels + '[tuning.KERNELS_gpu]\nsources = "a.toml"')
    project.doit()
    main = "int main(void) { return !gpu_count || KERNELS_gpu_options(NULL, NULL); }"
    run(project.compile(f'#include "gpu.h"\n#include "KERNELS_gpu.h"\n{main}'))


def test_a_name_that_is_unclear_on_a_device_does_not_fall_back(project):
    write(project, all=clblast(), single=clblast(), half=clblast(precision="16"))
    (remark,) = bake(project, sources="all", devices={"gpu": ["single", "half"]})
    assert remark.startswith("gpu: several results fit Xdot;")
    table = Compiled(project)
    assert (table.find("Xdot"), table.find("Xdot", "gpu")) == ([32, 32], None)


def test_a_typed_short_name_overrides_its_result_or_settles_an_unclear_one(project):
    write(project, single=clblast(), half=clblast(precision="16"), mine="Xdot = { W = 7 }")
    for sources, short, full, beginning in [
        (["single", "mine"], [7], [7], "mine overrides Xdot/32/n=16384 of single"),
        (["mine", "single"], [32, 32], [32, 32], "single overrides Xdot/32/n=16384 of mine"),
        (["single", "half", "mine"], [7], [32, 32], "Xdot in mine overrides nothing"),
    ]:
        (remark,) = bake(project, sources=sources)
        assert remark.startswith(beginning)
        assert list(map(Compiled(project).find, ["Xdot", "Xdot/32/n=16384"])) == [short, full]


def test_the_faster_of_two_searches_wins_but_a_repeated_search_is_newer(project):
    slow = {"best_time": "9.00", "best_parameters": "W=9"}
    write(
        project,
        first=clblast(),
        rival=clblast(kernel_family="other", **slow),
        rerun=clblast(**slow),
    )
    for later, best in [("rival", [32, 32]), ("rerun", [9])]:
        bake(project, sources=["first", later])
        assert Compiled(project).find("Xdot") == best


@pytest.mark.parametrize(("order", "best"), [(1, [1, 2, 3, 0]), (-1, [4, 8, 2, 56])])
def test_plain_and_obfuscated_keys_are_one_key(project, order, best):
    sources = write(project, mace=sample("protobuf_crc.bin"), mine=f"{CONV} = [1, 2, 3, 0]")
    earlier, later = sources[::order]
    assert bake(project, sources=[earlier, later]) == [
        f"{later} overrides {STORED_CONV} of {earlier}"
    ]
    table = Compiled(project)
    assert table.find(CONV) == table.find(STORED_CONV) == best
    assert (table.find(WINDOW), table.find("no_values")) == ([8], [])


def test_the_c_code_obfuscates_as_mace_does(project):
    answers = expected("symbol_obfuscation")
    stored = {key: [index] for index, key in enumerate(answers.values())}
    bake(project, sources=write(project, mace=records(stored)))
    table = Compiled(project)
    assert {key: table.find(key) for key in answers} == {k: stored[v] for k, v in answers.items()}


def test_a_devices_obfuscated_key_comes_before_a_plain_fallback(project):
    write(project, mace=sample("window_size.bin"), mine=f"{CONV} = [1]")
    bake(project, sources="mine", devices={"gpu": "mace"})
    table = Compiled(project)
    assert (table.find(CONV), table.find(CONV, "gpu")) == ([1], [4, 8, 2, 56])


def test_typed_keys_that_would_obfuscate_alike_stay_apart(project):
    sources = write(project, mace=sample("window_size.bin"), mine="aA = 1\na4 = 2\naq = 3")
    bake(project, sources=sources)
    keys = ["aA", "a4", "aq", "ak", "aa"]
    assert list(map(Compiled(project).find, keys)) == [[1], [2], [3], None, None]


@pytest.mark.parametrize("count", [0, 6000])
def test_every_key_is_found_and_no_line_or_string_is_too_long(project, count):
    table = many_keys(count) | {key: [len(key)] for key in AWKWARD_KEYS} | {"long": [7] * 9000}
    bake(project, sources=write(project, a=json.dumps(table)))
    compiled = Compiled(project)  # -pedantic refuses a string of more than 4,095 bytes
    assert {key: compiled.find(key) for key in table} == table
    assert not any(compiled.find(key + "!") for key in table)
    assert max(map(len, project.outputs()["tuned/tuned.c"].splitlines())) < 16380


def test_an_empty_table_compiles_and_finds_nothing(project):
    bake(project, sources=write(project, a=sample("no_entries.bin")))
    assert Compiled(project).find("") is None


MAIN = r"""
#include <stdio.h>
#include "tuned.h"
#include "tuned.h"
int main(void) {
    size_t count, i;
    double value;
    const int64_t *values = tuned_find("gpu", "ends", &count);
    for (i = 0; i < count; i++) printf("%lld ", (long long)values[i]);
    printf("%d %s", (int)*tuned_find(NULL, "pooling", NULL), tuned_options("gpu", "Xdot"));
    if (!tuned_value("GPU ", "Xdot", "WGS1", &value) || value != 32.0) return 1;
    return tuned_find("gpu", "\377", NULL) != NULL;
}
"""
PRINTED = f"{-(2**63)} {2**63 - 1} 258 -DPRECISION=32 -DWGS1=32"


@pytest.fixture
def mixed(project):
    table = many_keys(300) | {"ends": [-(2**63), 2**63 - 1]}
    sources = write(project, a=json.dumps(table), b=records({"p453171": [258]}))
    bake(project, sources=sources, devices={"gpu": write(project, c=clblast())})
    return project


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O2 -Wconversion -Wshadow -fsanitize=address,undefined -fno-sanitize-recover"),
        ("gcc-latest", "-O3 -c"),
        ("clang-19", "-O2 -Wconversion -Wmissing-prototypes"),
    ],
)
def test_the_table_is_clean_c99(mixed, compiler, flags):
    source, built = mixed.output / "tuned" / "tuned.c", mixed.root / "tuned.o"
    run(tool(compiler), "-std=c99", *STRICT, *flags.split(), "-c", source, "-o", built)
    main, program = mixed.write("main.cc", MAIN), mixed.root / "program"
    flags = ["-std=c++11", *STRICT, "-fsanitize=address,undefined", f"-I{source.parent}"]
    run(tool("g++"), *flags, main, built, "-o", program)
    assert run(program, env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout == PRINTED


@pytest.mark.parametrize("compiler", ["gcc", "gcc-latest", "clang-19"])
@pytest.mark.parametrize("text", ["", "a = []", "a = [4, 8]", "a = { W = 1 }", "a = { T = 'x' }"])
def test_the_smallest_tables_give_an_optimiser_nothing_to_warn_of(project, compiler, text):
    bake(project, sources=write(project, **{"a.toml": text}))
    source, built = project.output / "tuned" / "tuned.c", project.root / "tuned.o"
    assert run(tool(compiler), *STRICT, "-O3", "-c", source, "-o", built).stderr == ""


def test_the_table_is_right_on_a_big_endian_machine(mixed):
    program = mixed.compile(MAIN, "-static", "-O2", compiler="powerpc-linux-gnu-gcc")
    assert run(tool("qemu-ppc"), program).stdout == PRINTED


def test_the_table_needs_no_ram_library_or_relocated_data_on_a_microcontroller(mixed):
    source, built = mixed.output / "tuned" / "tuned.c", mixed.root / "tuned.o"
    flags = ["-std=c99", *STRICT, "-mcpu=cortex-m4", "-Os", "-fPIC"]
    run(tool("arm-none-eabi-gcc"), *flags, "-c", source, "-o", built)
    assert run(tool("arm-none-eabi-size"), built).stdout.splitlines()[1].split()[1:3] == ["0", "0"]
    assert run(tool("arm-none-eabi-nm"), "-u", built).stdout == ""
    sections = run(tool("arm-none-eabi-readelf"), "-r", built).stdout
    assert re.findall(r"Relocation section '(.*?)'", sections) == [".rel.text"]


def test_the_header_holds_no_values_and_the_source_no_order(project):
    outputs = []
    for text in ["a = 1\nb = 2", "b = 2\na = 1", "c = { W = 3 }"]:
        bake(project, sources=write(project, a=text))
        outputs.append(project.outputs())
    assert outputs[0] == outputs[1] != outputs[2]
    assert outputs[0]["tuned/tuned.h"] == outputs[2]["tuned/tuned.h"]


@pytest.mark.parametrize("layout", MACE_LAYOUTS)
def test_mace_gets_its_own_keys_as_they_are_and_typed_ones_obfuscated(project, layout):
    odd = {key: [1] for key in [*AWKWARD_KEYS, "caf\udce9"]}
    typed = f"{CONV} = {{ x = 1, y = 2, z = 3, block = 0 }}\npooling = [4, 4, 0]\n{WINDOW} = 2"
    sources = write(project, a=sample("protobuf_crc.bin"), b=records(odd), c=typed)
    changes = {STORED_CONV: [1, 2, 3, 0], "p453171": [4, 4, 0], WINDOW: [2]}
    assert mace_view(project, layout, sources=sources) == (
        expected("protobuf_crc") | odd | changes,
        [f"c overrides {WINDOW}, {STORED_CONV} of a", "c adds pooling, which no other file has"],
    )


@pytest.mark.parametrize("count", [0, 6000])
@pytest.mark.parametrize("layout", MACE_LAYOUTS)
def test_mace_gets_empty_and_large_tables(project, layout, count):
    table = many_keys(count)
    assert mace_view(project, layout, sources=write(project, a=records(table)))[0] == table


def test_mace_keys_can_be_left_plain(project):
    sources = write(project, a=sample("plain_keys.bin"), b=f"{CONV} = [1]\npooling = [2]")
    table, _ = mace_view(project, "mace-1.0", sources=sources, mace_keys="plain")
    assert table == expected("plain_keys") | {CONV: [1], "pooling": [2]}


@pytest.mark.parametrize(("name", "key"), [("plain_keys", CONV), ("window_size", STORED_CONV)])
def test_a_key_copied_from_a_mace_file_overrides_it(project, name, key):
    sources = write(project, a=sample(f"{name}.bin"), b=f"{key} = [1]")
    table, _ = mace_view(project, "mace-1.1", sources=sources)
    assert table[key] == table[obfuscated(key.encode()).decode()] == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "sources: name at least one"),
        ({"sources": "missing/*"}, "matches no file"),
        ({"sources": "alike", "kernels": ""}, "kernels: must name a target"),
        ({"sources": "alike", "export": True, "layout": "mace-1.0"}, "export: needs layout"),
        ({"devices": {"": "alike"}}, "a device needs a name"),
        ({"devices": {"x" * 4001: "alike"}}, "at most 4000 bytes"),
        ({"devices": {"gpu": "alike"}, "layout": "mace-map"}, "MACE has one table"),
        ({"sources": "alike", "layout": "mace-map"}, "alike: MACE obfuscates 'aA' and 'a4' alike"),
        ({"sources": "signed", "layout": "mace-1.0"}, "signed: key 'conv_b': MACE takes only"),
        ({"sources": "words", "layout": "mace-1.1"}, "words: key 'a': MACE takes only"),
    ],
)
def test_what_a_layout_cannot_hold_is_refused(project, options, message):
    signed = sample("paddle_tune_cache.bin")
    write(project, alike="aA = 1\na4 = 2", signed=signed, words="a = { T = 'half' }")
    with pytest.raises(UserError, match=message):
        bake(project, **options)


def test_a_parameter_is_found_by_name_if_it_is_a_number(project):
    typed = 'k = { T = "a -DX=1", W = 4, A = 0.1, F = "2.5f", BIG = "1e999", ON = true }\nl = [1]'
    bake(
        project,
        sources=write(project, a=typed),
        devices={"gpu": write(project, b="k = { W = -8 }")},
    )
    table = Compiled(project)
    names = ["W", "A", "F", "ON", "T", "X", "BIG", "w", "", None]
    assert [table.value("k", name) for name in names] == [4, 0.1, 2.5, 1, *[None] * 6]
    assert [table.value("k", name, "gpu") for name in "WA"] == [-8, None]
    assert [table.value(key, "W") for key in ["l", "absent", None]] == [None] * 3


@pytest.mark.parametrize("export", [False, True])
def test_symbols_leave_a_shared_library_only_if_exported(project, export):
    bake(project, sources=write(project, a="x = 1"), export=export)
    library = project.root / "tuned.so"
    run(tool("gcc"), "-shared", "-fPIC", project.output / "tuned" / "tuned.c", "-o", library)
    symbols = re.findall(r"tuned_\w+", run(tool("nm"), "-D", library).stdout)
    assert symbols == ["tuned_find", "tuned_options", "tuned_value"] * export


@pytest.mark.parametrize("count", [0, 2, 3000])
@pytest.mark.parametrize("layout", ["c", *MACE_LAYOUTS])
def test_an_object_holds_the_traces_of_its_own_table_only(project, layout, count):
    def traces(last):
        write(project, a=json.dumps(many_keys(count) | {"last": [last]}))
        options = tuning.Options(sources=("a",), layout=layout)
        return tuning.traces("tuned", options, Files(str(project.root)))

    other, own = traces(1), traces(2)
    bake(project, sources="a", layout=layout)
    (source,), built = project.output.glob("tuned/*.c*"), project.root / "tuned.o"
    run(tool("gcc"), "-O2", "-c", source, "-o", built)
    binary = built.read_bytes()
    assert all(trace in binary for trace in own)
    assert not all(trace in binary for trace in other)


def test_each_table_has_a_size(project):
    write(project, a="ab = [1, 2]", b="c = { W = 1 }")
    options = tuning.Options(sources=("a",), devices={"gpu": ("b",)})
    assert tuning.sizes(options, Files(str(project.root))) == {"any device": 18, "gpu": 14}


def test_a_small_table_loads_no_heavy_library(project):
    write(project, a="x = 1", b=sample("plain_keys.bin"), c=sample("paddle_tune_cache.bin"))
    script = """if True:
        import sys
        from bakein.tasks.kinds.tuning import Files, Options, bake
        list(bake("tuned", Options(sources=("a", "b", "c")), Files()))
        print({"numpy", "google.protobuf"} & sys.modules.keys())"""
    assert run(sys.executable, "-c", script, cwd=project.root).stdout == "set()\n"


def test_doit_rebuilds_only_the_edited_table_and_keeps_it_after_damage(project):
    write(project, a="x = 1", b="x = 2", c=sample("plain_keys.bin"))
    project.configure('[tuning.tuned]\nsources = ["a", "b"]\n[tuning.other]\nsources = "c"')
    built = project.doit()
    assert "b overrides x of a" in built.stdout + built.stderr
    write(project, b="x = 3")
    assert project.ran() == ["tuning:tuned"]
    write(project, b=sample("invalid/truncated.bin"))
    assert "b: is cut short or damaged at byte 155" in project.doit(ok=False).stderr
    assert Compiled(project).find("x") == [3]


def test_the_manuals_example_prints_what_it_says(project):
    config, overrides = doc_blocks("docs/tuning.md", "toml")
    project.write("tuning/phone/mace_run.config", sample("window_size.bin"))
    project.write("tuning/adreno640/xdot.json", clblast())
    project.write("tuning/overrides.toml", overrides)
    bake(project, **tomllib.loads(config)["tuning"]["tuned"])
    program = project.compile(*doc_blocks("docs/tuning.md", "c"))
    assert [run(program).stdout] == doc_blocks("docs/tuning.md", "text")
