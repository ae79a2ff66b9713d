import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.tasks.project.config import load_project
from engine_support import BLOB, CONFIG


@pytest.fixture
def load(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def load(text):
        project.configure(text)
        return load_project()

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BLOB + "alignn = 4", ":3: [blobs.logo] alignn: unknown key; did you mean 'align'?"),
        (BLOB + "aftr = []", "did you mean 'after'?"),
        (BLOB + "Align = 4", "did you mean 'align'?"),
        (BLOB + 'align = "4"', ":3: [blobs.logo] align: must be a whole number"),
        (BLOB + "align = true", "must be a whole number"),
        (BLOB + 'encoding = "strng"', "unknown value 'strng'; did you mean 'string'?"),
        (BLOB + 'max_size = "1 ton"', 'a size such as "512KiB"'),
        (BLOB + BLOB.replace("s.logo", "s.b") + "x = 1", ":5: [blobs.b] x: unknown key"),
        (BLOB + BLOB.replace("s.logo", "s.LOGO"), ":3: [blobs] LOGO: would share a folder"),
        (BLOB.replace("s.logo", "s.a-b") + BLOB.replace("s.logo", "s.a_b"), "with blobs:a-b"),
        ("\n[blobs.logo]", ":2: [blobs.logo] source: this key is required"),
        ("\n[kernel.gpu]", ":2: kernel: unknown key; did you mean 'kernels'?"),
        ('[blobs]\nsource = "a"', ":1: blobs: each target needs a heading of its own"),
        ('[[blobs.a]]\nsource = "a"', "each target needs a heading of its own"),
        ('[blobs."../x"]\nsource = "a"', "a name is up to 64"),
        (BLOB.replace("s.logo", "s.features"), "features.h would hide the C library's"),
        ('[blobs.a]\nsource = ""', ":2: [blobs.a] source: must not be empty"),
        ("output = 3", ":1: output: must be a quoted string"),
        ("[blobs.a]\nsource = logo.bin", ":2:10: invalid TOML"),
        ('[blobs.a]\nsource = "@blob:a"', "no target blob:a; did you mean 'blobs:a'?"),
        ('[blobs.a]\nsource = "@blobs:a"', "targets wait for each other: blobs:a -> blobs:a"),
        ('[params.a]\nsource = "a"\nshards = 0', ":3: [params.a] shards: must be from 1"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (BLOB.encode("utf-16"), ":1: is not UTF-8 text"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_a_mistake_names_the_file_the_line_and_the_fix(load, text, message):
    with pytest.raises(UserError, match=r"^bakein\.toml") as caught:
        load(text)
    assert message in str(caught.value)


def test_a_config_as_windows_saves_it_reads_the_same(load):
    assert load("\ufeff\r\n" + CONFIG.replace("\n", "\r\n")) == load(CONFIG)


@pytest.mark.parametrize(("size", "count"), [("1025", 1025), ('"1KiB"', 1024), ('"1.5 mb"', 15e5)])
def test_sizes(load, size, count):
    assert load(f"{BLOB}max_size = {size}").targets["blobs:logo"].options.max_size == count


def test_paths_are_relative_to_the_config_and_the_flag_to_the_caller(project):
    project.write("sub/assets.toml", 'output = "gen"\n' + BLOB)
    project.write("sub/logo.bin", "x")
    project.bakein("build", "-c", "sub/assets.toml")
    project.bakein("build", "-c", "sub/assets.toml", "-o", "there")
    assert (project.root / "sub/gen/logo/logo.h").exists()
    assert (project.root / "there/logo/logo.h").exists()


def test_a_missing_config_points_at_init(project):
    assert "bakein.toml: no such file; `bakein init`" in project.doit(ok=False).stderr


KEYS = ["source", "sources", "shards", "align", "dtype", "shape", "after", "devices", "key_file"]
VALUES = ["1", "-1", "1.5", '""', '"@params:x"', '"\\u0000"', "[]", "[[1]]", "{a=1}", "2020-01-01"]
HEADINGS = ["[params.x]", "[kernels.y]", "[tuning.z]", "[models.m]", "[blobs.b]", "[blobs]"]


@given(
    st.lists(st.sampled_from(HEADINGS + [f"{k} = {v}" for k in KEYS for v in VALUES])), st.data()
)
def test_any_config_loads_or_is_refused(load, lines, data):
    try:
        project = load("\n".join([data.draw(st.sampled_from(HEADINGS)), *lines]))
    except UserError as error:
        assert error.path == "bakein.toml"
    else:
        assert all(target.known_files() for target in project.targets.values())


def test_backslashes_read_as_slashes(load):
    windows = "output = 'build\\generated'\n" + CONFIG.replace('"', "'").replace("/", "\\")
    assert load(windows) == load(CONFIG)


def test_a_tilde_is_the_home_folder(load, project, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(project.root / "home"))
    assert load("output = '~/gen'").output == "home/gen"


@pytest.mark.parametrize("name", ["aux", "NUL", "con.v2", "com1", "lpt9"])
def test_the_names_of_windows_devices_are_refused_everywhere(load, name):
    with pytest.raises(UserError, match="Windows keeps this name"):
        load(BLOB.replace("blobs.logo", f'blobs."{name}"'))
