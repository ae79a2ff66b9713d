"""A user's transform: when it runs, what counts as its input, and how it fails."""

import shutil
import sys

import h5py
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from bakein.tasks.cli import main
from bakein.tasks.engine.facts import Library
from engine_support import Watch, npy, rewrite_unnoticed
from support import KEY, doc_blocks, run, tool
from weights_support import assert_holds, noise, read, save_gguf

CONFIG = '[params.net]\nsource = "w.npy"\ntransform = "tools/prepare.py:f"\nencoding = "asm"\n'


class Transform:
    """A project whose transform adds to `w`, and that counts its imports."""

    def __init__(self, project, capfd):
        self.project, self._capfd = project, capfd
        project.configure(CONFIG)
        project.write("w.npy", npy(0))

    def adds(self, expression, before="pass"):
        body = (
            f"def f(t):\n    {before}\n    return {{'w': (t['w'] + {expression}).astype('i4')}}\n"
        )
        self.project.write("tools/prepare.py", f"print('imported')\n{body}")

    def log(self, command="build", status=0):
        assert main([command]) == status, self._capfd.readouterr()
        return "".join(self._capfd.readouterr())

    def builds(self, value, runs=True):
        assert ("imported" in self.log()) == runs
        assert self.holds(value)

    def holds(self, value):
        payloads = [path.read_bytes() for path in self.project.output.glob("*/*.bin")]
        return any(payload.startswith(value.to_bytes(4, "little")) for payload in payloads)


@pytest.fixture
def transform(project, monkeypatch, capfd):
    monkeypatch.chdir(project.root)
    return Transform(project, capfd)


def test_it_runs_only_for_new_code_or_new_tensors(transform, project):
    transform.adds(11111)
    transform.builds(11111)
    transform.builds(11111, runs=False)
    project.configure(CONFIG + "align = 64\n")
    transform.builds(11111, runs=False)
    project.write("w.npy", npy(1))
    transform.builds(11112)
    project.write("helper.py", "N = 22222")
    transform.adds("helper.N", "import helper")
    transform.builds(22223)
    transform.adds(11111)
    transform.builds(11112, runs=False)
    assert "imported" not in transform.log("check")


@pytest.mark.parametrize(
    ("file", "statement"),
    [
        ("tools/helper.py", "from helper import N"),
        (
            "lib/deep/values.py",
            "import importlib; N = importlib.import_module('lib.deep.values').N",
        ),
        ("other/helper.py", "import sys; sys.path.append('other'); from helper import N"),
        ("any.py", "import runpy; N = runpy.run_path('any.py')['N']"),
        ("n.txt", "N = int(open('n.txt').read()[4:])"),
    ],
)
def test_an_edit_to_what_it_reads_is_noticed(transform, project, file, statement):
    path = project.write(file, "N = 11111")
    run(sys.executable, "-m", "compileall", "-q", ".")
    transform.adds("N", statement)
    transform.builds(11111)
    rewrite_unnoticed(path, "N = 22222")  # cached bytecode would still pass for this
    transform.log("check", status=1)
    transform.builds(22222)
    assert "helper" not in sys.modules


@pytest.mark.parametrize(
    ("file", "statement"),
    [
        ("tools/helper.py", "from helper import N"),
        ("helper/__init__.py", "from helper import N"),
        ("colorsys.py", "import colorsys; N = getattr(colorsys, 'N', 11111)"),
        ("extra.py", "try: from extra import N\n    except ImportError: N = 11111"),
        ("flag", "import os; N = 22222 if os.path.exists('flag') else 11111"),
        ("data/b", "import glob; N = 11111 * len(glob.glob('data/*'))"),
    ],
)
def test_a_new_file_that_it_would_find_is_noticed(transform, project, file, statement):
    project.write("helper.py", "N = 11111")
    project.write("data/a", "")
    transform.adds("N", statement)
    transform.builds(11111)
    project.write("unrelated.py", "")
    transform.builds(11111, runs=False)
    project.write(file, "N = 22222")
    transform.builds(22222)


@pytest.mark.parametrize(
    "expression",
    [
        "int(os.getenv('GAIN', 11111))",
        "22222 if 'GAIN' in os.environ else 11111",
        "int(os.environ.setdefault('GAIN', '11111'))",
        "max([11111] + [22222 for name in os.environ if name.startswith('GAI')])",
        "int(os.environ.copy().get('GAIN', 11111))",
    ],
)
def test_a_variable_that_it_reads_is_noticed_and_not_stored(
    transform, project, monkeypatch, expression
):
    transform.adds(f"({expression})", "import os")
    transform.builds(11111)
    monkeypatch.setenv("GAIN", "22_2_22")
    transform.builds(22222)
    stored = [path.read_bytes() for path in project.output.rglob("*") if path.is_file()]
    assert b"22_2_22" not in b"".join(stored)
    monkeypatch.delenv("GAIN")
    transform.builds(11111, runs=False)


def test_other_variables_do_not_run_it(transform, monkeypatch):
    transform.adds(11111, "import os, h5py, tempfile; tempfile.mkdtemp(); os.getenv('MAKEFLAGS')")
    transform.builds(11111)
    for name in ("UNRELATED", "MAKEFLAGS", "TMPDIR"):
        monkeypatch.setenv(name, ".")
    transform.builds(11111, runs=False)


def test_another_python_path_is_noticed(transform, project, monkeypatch):
    transform.adds("N", "from helper import N")
    for value in (11111, 22222):
        monkeypatch.setenv(
            "PYTHONPATH", str(project.write(f"{value}/helper.py", f"N = {value}").parent)
        )
        transform.builds(value)


@pytest.mark.parametrize(
    "statement",
    [
        "import h5py; N = h5py.File(f'tools/n.h{len(t) + 4}')['n'][0]",
        "from safetensors.numpy import load_file; N = load_file('tools/n.st')['n'][0]",
        "import pathlib, safetensors; path = pathlib.Path(__file__).parent / 'n.st'; "
        "N = safetensors.safe_open(path, 'np').get_tensor('n')[0]",
    ],
)
def test_a_file_that_compiled_code_opens_is_noticed(transform, statement):
    transform.adds("N", statement)
    for value in (11111, 22222):
        save_file({"n": np.int32([value])}, "tools/n.st")
        with h5py.File("tools/n.h5", "w") as file:
            file["n"] = [value]
        transform.builds(value)
    transform.builds(22222, runs=False)


def test_it_may_write_the_files_that_it_names(transform):
    log = "import os; open('run.log', 'a').write(os.urandom(8).hex())"
    for value in (11111, 22222):
        transform.adds(value, f"{log}; import h5py; h5py.File('debug.h5', 'w')['n'] = {value}")
        transform.builds(value)
    transform.builds(22222, runs=False)


def test_another_release_of_a_library_is_noticed(transform, monkeypatch):
    transform.adds(11111, "import flatbuffers")
    transform.builds(11111)
    look = Library.look
    monkeypatch.setattr(
        Library, "look", lambda q, w: "9" if q.name == "flatbuffers" else look(q, w)
    )
    transform.builds(11111)
    transform.builds(11111, runs=False)


def test_files_that_it_writes_are_not_its_inputs(transform):
    scratch = "import tempfile; f = tempfile.NamedTemporaryFile(); open('log', 'w').close()"
    transform.adds(11111, f"{scratch}; open('log').close()")
    transform.builds(11111)
    transform.builds(11111, runs=False)


def test_a_result_is_not_kept_for_code_that_changed_as_it_ran(transform, project):
    project.write("helper.py", "N = 11111")
    transform.adds("N", "from helper import N; open('helper.py', 'w').write('N = 22222')")
    transform.builds(22222)


@pytest.mark.parametrize(
    ("statement", "messages"),
    [
        ("import helper", ["helper.py:2: the transform failed", "line 3, in f", "ZeroDivision"]),
        ("import sys; sys.exit(0)", ["tools/prepare.py:3: ", "SystemExit: 0"]),
        ("import os; os._exit(0)", ["tools/prepare.py: the transform's process ended"]),
        ("t['w'] *= 2", ["t['w'] *= 2", "The arrays are read-only"]),
        ("import ctypes; ctypes.memset(t['w'].ctypes.data, 1, 4)", ["must not write to them"]),
        ("if", ["tools/prepare.py:3: ", "SyntaxError"]),
        ("return", ["must return {name: array}, but it returned None"]),
        ("return {}", ["returned no tensor"]),
        ("return {1: 2}", ["a name must be text"]),
        ("return {'a': 'b'}", ["returned 'a' as <U1"]),
        ("pass\ndel f\ndef ff(t):", ["has no function 'f'; did you mean 'ff'?"]),
    ],
)
def test_a_failure_is_explained_and_the_output_stays(transform, project, statement, messages):
    transform.adds(11111)
    transform.builds(11111)
    before = project.outputs()
    project.write("helper.py", "\n1 / 0\n")
    transform.adds(22222, statement)
    log = transform.log(status=1)
    assert [message for message in messages if message not in log] == [], log
    assert "worker.py" not in log
    assert project.outputs() == before


def test_tensors_that_pass_through_are_not_cached(transform, project):
    np.save("w.npy", noise("i4", (500, 500)))
    code = "def f(t): return {'a': t['w'], 'b': t['w'].reshape(-1), 'c': t['w'][0] + 1}"
    project.write("tools/prepare.py", code)
    transform.log()
    steps = project.output / ".bakein" / "net.steps"
    assert 2000 < sum(path.stat().st_size for path in steps.iterdir()) < 20_000


def test_convert_keeps_views_in_order_and_passes_blocks_by(transform, project):
    array, blocks = noise("f4", (3, 3)), noise("u1", (1, 18))
    np.save("w.npy", array)
    project.write(
        "t.py", "def f(t): w = t['w']; return dict(w=w, t=w.T, row=w[1], n=3, b=w.view('u4'))"
    )
    assert main(["convert", "w.npy", "o.npz", "--transform", "t.py:f"]) == 0
    expected = {"w": array, "t": array.T, "row": array[1], "n": np.array(3), "b": array.view("u4")}
    assert_holds("o.npz", expected)
    save_gguf("m.gguf", {"w": array, "q": (blocks, Kind.Q4_0)})
    project.write("t.py", "def f(t): assert 'q' not in t; return {}")
    assert main(["convert", "m.gguf", "q.bin", "--transform", "t.py:f"]) == 0
    assert (project.root / "q.bin").read_bytes() == bytes(read("m.gguf")["q"].data())


def test_targets_in_threads_each_get_their_own_modules(transform, project):
    for name, value in (("a", 11111), ("b", 22222)):
        project.write(f"{name}/helper.py", f"N = {value}")
        project.write(f"{name}/prepare.py", "import helper\ndef f(t): return {'w': helper.N}")
    project.configure("".join(CONFIG.replace("net", n).replace("tools", n) for n in "ab"))
    project.doit("-n", "2", "-P", "thread")
    assert transform.holds(11111) and transform.holds(22222)
    assert project.ran() == []


def test_watch_follows_a_module_through_a_crash(transform, project):
    project.write("helper.py", "N = 11111")
    transform.adds("N", "from helper import N")
    with Watch(project, program="bakein") as watch:
        project.write("helper.py", "import crashes; N = 22222")
        watch.expect("ModuleNotFoundError")
        project.write("crashes.py", "import os; os._exit(3)")
        watch.expect("status 3")
        project.write("crashes.py", "")
        watch.expect("params:net")
        watch.expect_clean_bytes()
    assert transform.holds(22222)


def test_an_encrypted_targets_result_is_kept_encrypted(transform, project):
    project.write("app.key", KEY.hex())
    project.write("tools/prepare.py", "print('imported')\ndef f(t): return {'w': [*range(64, 80)]}")
    config = CONFIG + 'key_file = "app.key"\n'
    for text, runs in ((config, True), (config + "align = 64\n", False)):
        project.configure(text)
        assert ("imported" in transform.log()) == runs
    files = [path.read_bytes() for path in project.output.rglob("*") if path.is_file()]
    assert np.arange(64, 80).tobytes() not in b"".join(files)


def test_cmake_notices_an_edit_to_a_module(transform, project):
    helper = project.write("helper.py", "N = 11111")
    transform.adds("N", "from helper import N")
    project.write("CMakeLists.txt", doc_blocks("docs/cmake.md", "cmake")[0])
    project.write("main.c", '#include "net.h"\nint main(void) { return net_w[0] != 22222; }\n')
    folder = project.bakein("cmake-dir").stdout.strip()
    run(tool("cmake"), "-B", "tree", f"-DBakein_DIR={folder}")
    for value in (11111, 22222):
        helper.write_text(f"N = {value}")
        run(tool("cmake"), "--build", "tree")
        run(project.root / "tree" / "app", ok=value == 22222)


PATH_PARTS = ["a", "n.txt", "/", "..", "tools", "[", "*", " ", "é", "\udcff", "\0", "\\", "x" * 300]
CALLS = ["open({}).close()", "os.listdir({})", "os.path.exists({})", "os.getenv({})"]
CALLS += ["os.fsencode({})", "__import__({})", "{}"]
PATHS = st.lists(st.sampled_from(PATH_PARTS), max_size=4).map(lambda parts: "".join(["./", *parts]))


@settings(max_examples=settings().max_examples // 25)
@given(st.lists(st.tuples(st.sampled_from(CALLS), PATHS), min_size=30, max_size=30))
def test_whatever_it_looks_at_its_trace_holds_until_an_edit(transform, project, calls):
    lines = ["import contextlib, os"]
    lines += [f"with contextlib.suppress(Exception): {c.format(ascii(path))}" for c, path in calls]
    shutil.rmtree(project.root / "build", ignore_errors=True)
    transform.adds("int(open('n.txt').read())", "\n    ".join(lines))
    for value, runs in [(11111, True), (11111, False), (22222, True)]:
        project.write("n.txt", str(value))
        transform.builds(value, runs)
