"""`kernels = "gpu"`: a tuning table cannot drift from its kernels."""

import pytest

from support import tool
from tuning_support import clblast, records, stored_results, t4, write

pytestmark = pytest.mark.one_case_on_windows

SCALE = """\
#include "sizes.h"
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void scale(global float *y) {
    float secret_sum[TILE];
    y[0] = secret_sum[0] * WIDTH;
}
"""
HEADER = "#ifndef TILE\n#define TILE 1\n#endif\n#define WIDTH 2\n"
TUNED = {"block_size_x": 64, "TILE": 4}


def configure(project, results=None, kernels='cipher = "none"', tuning=""):
    write(project, **{"scale.cl": SCALE, "sizes.h": HEADER})
    project.write("results.json", results or stored_results(("gpu", "8", TUNED, 1.0)))
    project.configure(
        f'[kernels.gpu]\nsources = "*.cl"\n{kernels}\n'
        f'[tuning.tuned]\nsources = "results.*"\nkernels = "gpu"\n{tuning}'
    )


def build(project, ok=True):
    done = project.bakein("build", "tuning:tuned", ok=ok)
    return done.stdout + done.stderr


def test_results_beyond_the_first_twenty_errors_are_counted(project):
    configure(project)
    project.write("results.toml", "".join(f"gone{n} = [1]\n" for n in range(23)))
    assert build(project, ok=False).endswith("\nand 3 more\n")


def test_renaming_a_tuned_macro_or_kernel_stops_the_build(project):
    configure(project)
    build(project)
    project.write("sizes.h", HEADER.replace("TILE", "SIDE") + "/* TILE */ int TILES;")
    project.write("scale.cl", SCALE.replace("TILE", "SIDE"))
    assert "results.json: scale/8 sets TILE, which scale.cl does not" in build(project, ok=False)
    project.write("scale.cl", SCALE.replace("void scale", "void resize") + "float scale;")
    assert "scale/8 is for a kernel that [kernels.gpu] does not have" in build(project, ok=False)


@pytest.mark.parametrize(
    ("name", "content", "refused"),
    [
        ("results.toml", "scale_64x48 = [4]\n'scale/half' = { WIDTH = 1 }", None),
        ("results.toml", "scaled = [4]", "scaled is for a kernel that"),
        ("results.toml", "'scale/8' = { TYLE = 2 }", "results.toml: scale/8 sets TYLE"),
        ("results.bin", records({"p453171": [1]}), None),
        ("results.t4", t4((TUNED, 1.0)), "name the file after its kernel"),
        ("results.blas", clblast(best_kernel="scale", best_parameters="PRECISION=32 TILE=2"), None),
    ],
    ids=range(6),
)
def test_each_kind_of_key_is_held_to_its_kernel(project, name, content, refused):
    configure(project)
    project.write(name, content)
    assert (refused or "wrote") in build(project, ok=not refused)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        ("other", "__kernel\nvoid\nother (global int *a) { *a = TILE; }"),
        ("ns::other<float>", "template <class T> __global__ void other(T *a) { *a = TILE; }"),
        ("other", "__global__ void __launch_bounds__(f(TILE), 2) other(int *a) {}"),
        ("other", "#define MAKE(f) kernel void f(global int *a) { *a = TILE; }\nMAKE(other)"),
    ],
)
def test_a_kernel_is_found_by_its_function_in_any_file(project, kernel, text):
    configure(project, stored_results(("gpu", "8", TUNED, 1.0), kernel_name=kernel))
    project.write("more.cl", text)
    assert "wrote" in build(project)


def test_launch_parameters_need_no_mention(project):
    results = stored_results(("gpu", "8", TUNED | {"threads_x": 8}, 1.0))
    configure(project, results)
    assert "sets threads_x" in build(project, ok=False)
    configure(project, results, tuning='launch_parameters = "threads_*"')
    build(project)


@pytest.mark.parametrize("tuned", [SCALE, SCALE.replace('#include "sizes.h"\n', HEADER)])
def test_the_build_says_when_the_code_has_changed_since_it_was_tuned(project, tuned):
    configure(project, stored_results(("gpu", "8", TUNED, 1.0), kernel_string=tuned))
    project.write("scale.cl", f"// A comment.\n{SCALE}".replace(" * ", "*").replace("\n", "\r\n"))
    assert "has changed since" not in build(project)
    project.write("scale.cl", SCALE.replace("* WIDTH", "+ WIDTH"))
    assert "scale.cl has changed since results.json was tuned" in build(project)


def test_check_compiles_each_variant_with_each_devices_options(project):
    tool("clang")
    check = 'cipher = "none"\ncheck = true\nvariants = [{ source = "*", defines = { V = [1, 2] } }]'
    runs = [("A", "8", {"TILE": 4}, 1.0), ("B", "8", {"TILE": 2}, 1.0)]
    configure(project, stored_results(*runs), check)
    build(project)
    project.write("sizes.h", HEADER + "#if TILE == V\n#error too small\n#endif\n")
    log = build(project, ok=False)
    assert "too small (while checking scale.cl with -DV=2 -DTILE=2)" in log
    assert "TILE=4" not in log


def test_no_text_of_an_encrypted_kernel_is_written_or_shown(project):
    tool("clang")
    project.bakein("key", "new", "app.key")
    results = stored_results(("gpu", "8", TUNED, 1.0), kernel_string=SCALE + "int secret_old;")
    configure(project, results, 'key_file = "app.key"\ncheck = true')
    log = build(project)
    project.write("results.toml", "secret_sun = { secret_sun = 1 }\nscale = { secret_sun = 1 }")
    log += build(project, ok=False)
    written = [path.read_bytes() for path in project.output.rglob("*") if path.is_file()]
    for data in [log.encode(), *written]:
        assert b"secret_sum" not in data and b"secret_old" not in data


def test_kernels_must_name_a_target(project):
    configure(project)
    project.configure((project.root / "bakein.toml").read_text().replace('= "gpu"', '= "gpus"'))
    assert "there is no [kernels.gpus]; did you mean 'gpu'?" in build(project, ok=False)
