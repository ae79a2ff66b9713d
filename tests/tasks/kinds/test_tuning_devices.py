"""Which device gets which result, and what may override what."""

import random

import pytest

from bakein.core.errors import UserError
from bakein.core.tuning.devices import device_id, without_driver
from tuning_support import (
    Compiled,
    bake,
    clblast,
    kernel_tuner,
    records,
    sample,
    stored_results,
    write,
)

pytestmark = pytest.mark.one_case_on_windows


def result(device, size, **changes):
    return clblast(device=device, best_parameters=f"W={size}", **changes)


def test_each_device_gets_its_own_results_and_never_anothers(project):
    write(project, a=result("Adreno 640", 1024), b=result("Mali-G52", 64))
    write(project, c=result("Mali-G52", 32, best_kernel="Xaxpy"), d="all = [5]")
    (remark,) = bake(project, sources=["d", "[abc]"])
    assert remark.startswith("tuned for Adreno 640, Mali-G52; NULL and other devices get none")
    table = Compiled(project)
    for device, answers in {
        "Adreno 640": [[1024], None, [5]],
        "Mali-G52": [[64], [32], [5]],
        "Mali-G5": [None, None, [5]],
        None: [None, None, [5]],
    }.items():
        assert [table.find(key, device) for key in ["Xdot", "Xaxpy", "all"]] == answers


def test_a_result_that_names_no_device_does_not_replace_those_of_several_devices(project):
    write(project, a=result("A", 1), b=result("B", 2), c=result("", 3, clblast_device_name=""))
    bake(project, sources="?")
    table = Compiled(project)
    assert [table.find("Xdot", device) for device in "ABC"] == [[1], [2], [3]]


def test_one_devices_results_serve_every_device(project):
    stored = stored_results(("Mali_G52", "8", {"W": 2}, 1.0))
    assert bake(project, sources=write(project, a=result("Mali-G52", 64), b=stored)) == []
    table = Compiled(project)
    for device in [None, "", "Mali-G52", "other"]:
        assert [table.find(key, device) for key in ["Xdot", "scale"]] == [[64], [2]]


def test_spellings_of_a_name_are_one_device(project):
    runs = [("Intel_R_UHD_6_30_", "8", {"W": 1}, 1.0), ("é", "8", {"W": 2}, 1.0)]
    bake(project, sources=write(project, a=stored_results(*runs)))
    table = Compiled(project)
    for device in ["Intel(R) UHD 6.30", "  intel r-uhd 6 30\n", "Intel(R) UHD 6.30|driver 1"]:
        assert table.find("scale", device) == [1]
    for device in ["Intel(R) UHD 63.0", "Intel(R) UHD 6.30 x", "Intel(R) UHD 6", "|", "è"]:
        assert table.find("scale", device) is None
    assert table.find("scale", "é") == [2]


def test_the_c_code_splits_names_as_the_build_does(project):
    rng = random.Random(0)
    names = ["".join(rng.choices("aA1é _-|", k=rng.randrange(6))) for _ in range(3000)]
    ids = sorted(
        {without_driver(device_id(name)) for name in names[:60] if "|" not in name} - {b""}
    )
    runs = [(device.decode(), "8", {"W": index}, 1.0) for index, device in enumerate(ids)]
    bake(project, sources=write(project, a=stored_results(*runs)))
    table, answers = Compiled(project), {device: [index] for index, device in enumerate(ids)}
    for name in names:
        assert table.find("scale", name) == answers.get(without_driver(device_id(name))), name


def test_a_driver_version_is_tried_before_the_device_alone(project):
    write(project, a=result("gpu", 1), b=result("other", 2), new="x = 2", any="x = 1\ny = 1")
    bake(project, sources=["a", "b"], devices={"gpu": "any", "gpu | 5.1": "new"})
    table = Compiled(project)
    assert [table.find(key, "gpu|5.1") for key in ["x", "y", "Xdot"]] == [[2], [1], [1]]
    assert [table.find("x", name) for name in ["gpu|5.10", "gpu|5", "gpu"]] == [[1]] * 3


def test_a_listed_device_does_not_borrow_from_one_that_its_files_show_to_be_another(project):
    write(project, mali=result("Mali", 64), adreno=result("QUALCOMM", 1, best_kernel="Xaxpy"))
    write(project, all="x = 1", fix="y = 1")
    bake(project, sources=["mali", "all"], devices={"Adreno": "adreno", "phone": "fix"})
    table = Compiled(project)
    assert [table.find(key, "Adreno") for key in ["Xaxpy", "Xdot", "x"]] == [[1], None, [1]]
    assert table.find("Xdot", "phone") == table.find("Xdot") == [64]


def test_a_listed_device_takes_its_own_part_of_a_file_with_several(project):
    write(project, a=stored_results(("A_1", "8", {"W": 1}, 2.0), ("B", "8", {"W": 2}, 1.0)))
    bake(project, devices={"A 1": "a"})
    assert Compiled(project).find("scale", "A 1") == [1]
    with pytest.raises(UserError, match="a: has results for A_1, B, but none for 'C'"):
        bake(project, devices={"C": "a"})


def test_a_typed_override_reaches_every_device_and_a_typed_default_only_the_others(project):
    write(project, a=result("A", 1), b=result("B", 2), mine="Xdot = { W = 7 }")
    remarks = bake(project, sources=["?", "mine"])
    assert remarks[:2] == [f"mine overrides Xdot/32/n=16384 of {name}" for name in "ba"]
    table = Compiled(project)
    assert [table.find("Xdot/32", device) for device in "AB"] == [[7], [7]]
    bake(project, sources=["mine", "?"])
    table = Compiled(project)
    assert [table.find("Xdot", device) for device in "ABC"] == [[1], [2], [7]]


def test_an_override_of_a_size_that_is_no_longer_tuned_is_named(project):
    sources = write(project, a=clblast(), mine='"Xdot/32/n=8" = { W = 7 }\nother = 1')
    assert bake(project, sources=sources) == [
        "Xdot/32/n=8 in mine overrides nothing, since it fits no result; "
        "the tuned keys are Xdot/32/n=16384",
        "mine adds other, which no other file has",
    ]


@pytest.mark.parametrize("layout", ["c", "mace-1.0"])
def test_an_override_whose_kernel_is_renamed_is_named(project, layout):
    write(project, a=clblast(best_kernel="Dot"), mine='"Xdot/32/n=16384" = { W = 7 }')
    assert bake(project, sources=["a", "mine"], layout=layout) == [
        "mine adds Xdot/32/n=16384, which no other file has"
    ]
    assert bake(project, sources=["mine", "a"], layout=layout) == []  # defaults come first


def test_an_override_that_a_device_s_own_files_hide_is_named(project):
    write(project, a=clblast(), mine="Xdot = { W = 7 }")
    remarks = bake(project, sources="mine", devices={"gpu": "a"})
    assert remarks == ["gpu: its own files override Xdot of mine"]


def cache(size):
    return kernel_tuner(cache={"0": {"block_size_x": size, "unroll": 1, "time": 1.0}})


def test_two_tuners_results_in_one_glob_are_refused_unless_a_later_entry_chooses(project):
    write(project, **{"float.json": cache(32), "half.json": cache(256)})
    with pytest.raises(UserError, match=r"float.json and half.json both match .*scale/65536.*TYPE"):
        bake(project, sources="*.json")
    remarks = bake(project, sources=["*.json", "float.json"])
    assert remarks == ["float.json overrides scale/65536 of half.json"]
    assert Compiled(project).find("scale") == [32, 1]


def test_a_faster_search_between_two_results_does_not_hide_their_conflict(project):
    faster = result("gpu", 2, kernel_family="other", best_time="0.01")
    write(project, a=result("gpu", 1), b=faster, c=result("gpu", 3))
    with pytest.raises(UserError, match="a and c both match"):
        bake(project, sources="?")


def test_one_glob_may_match_equal_results_and_any_of_maces_files(project):
    write(project, a=cache(32), b=cache(32), c=records({"k": [1]}), d=records({"k": [2]}))
    assert bake(project, sources="?") == ["d overrides k of c"]
    assert Compiled(project).find("k") == [2]


def test_two_paddle_lite_caches_in_one_glob_are_refused(project):
    first = sample("paddle_tune_cache.bin")
    write(project, a=first, b=first.replace(b"\xff\xff\xff\xff", b"\1\0\0\0"))
    with pytest.raises(UserError, match="a and b both match"):
        bake(project, sources="?")


def test_searches_that_tie_in_two_decimals_are_told_apart_by_the_third(project):
    def search(family, time, size):
        runs = [{"kernel": "Xdot", "time": time, "parameters": {"W": size}}]
        return result("gpu", size, kernel_family=family, best_time="0.02", results=runs)

    write(project, a=search("one", 0.016, 32), b=search("two", 0.024, 8))
    assert bake(project, sources="?") == []
    assert Compiled(project).find("Xdot") == [32]


def test_the_config_gives_an_objective_its_direction(project):
    runs = {str(x): {"block_size_x": x, "unroll": 1, "score": x} for x in (1, 3, 2)}
    write(project, a=kernel_tuner(cache=runs, objective="score"))
    bake(project, sources="a", objectives={"score": "max"})
    assert Compiled(project).find("scale") == [3, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": ["a", "b"], "layout": "mace-map"}, "for A, B, but MACE has one table"),
        ({"devices": {"Mali G52": "a", "mali-g52": "b"}}, "are one device"),
    ],
)
def test_devices_that_cannot_be_kept_apart_are_refused(project, options, message):
    write(project, a=result("A", 1), b=result("B", 2))
    with pytest.raises(UserError, match=message):
        bake(project, **options)
