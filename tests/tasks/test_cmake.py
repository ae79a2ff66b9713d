"""CMake, by the recipes in docs/cmake.md and docs/sdks.md."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from builds_support import MAIN, NET, configure, edit, follows_every_change, move_in
from engine_support import BLOB, CONFIG, fill, kernel, npy
from support import SCRIPTS, Project, doc_blocks, run, tool

LISTS = doc_blocks("docs/cmake.md", "cmake")[0]
SMALL_LISTS = LISTS.replace("bakein.toml", "bakein.toml SHARDS 2")
GENERATORS = ["Ninja", "Unix Makefiles"]
CORTEX_M4 = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_FLAGS=--specs=nosys.specs"]


@pytest.fixture
def project(tmp_path):
    project = fill(Project(tmp_path / "my project"))
    project.write("main.c", MAIN)
    project.write("CMakeLists.txt", SMALL_LISTS)
    return project


def logging_bakein(path):
    """Write a `bakein` command that adds a line to PATH.log each time that it starts."""
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\necho >>"$0.log"\nexec "{SCRIPTS}/bakein" "$@"\n')
    path.chmod(0o755)
    return path.with_suffix(".log")


def compiled(log):
    return [line for line in log.splitlines() if "Building" in line]


@pytest.mark.parametrize("cmake", ["cmake-oldest", "cmake-latest"])
@pytest.mark.parametrize("generator", GENERATORS)
def test_one_build_follows_every_change(project, generator, cmake):
    project.configure(NET)
    build = configure(project, generator, cmake=cmake)
    follows_every_change(project, build, "build/app", "build/assets.bakein")

    edit(project, "main.c", '#include "logo.h"\nint main(void) { return logo_data[0] != 65; }')
    move_in(project, "bakein.toml", BLOB)
    build()
    run(project.root / "build/app")
    assert compiled(build()) == []


@pytest.mark.parametrize("generator", GENERATORS)
def test_only_what_changed_is_compiled(project, generator, tmp_path, monkeypatch):
    monkeypatch.setenv("APP_KEY", "11" * 32)
    project.configure(CONFIG.replace('key_file = "kernels.key"', 'key_env = "APP_KEY"'))
    log = logging_bakein(tmp_path / "bin/bakein")
    build = configure(project, generator, f"-DBAKEIN_EXECUTABLE={tmp_path}/bin/bakein")
    build()
    for path, content, sources in [
        ("weights/w.npy", npy(7, 2, 3), ["net_shard"]),
        ("kernels/a.cl", kernel(8), ["gpu_shard"]),
        ("kernels/a.cl", kernel(8) + "// only a comment\n", []),
    ]:
        edit(project, path, content)
        lines = compiled(build())
        assert all(name in line for name, line in zip(sources, lines, strict=True))
    assert list(project.root.glob("build/assets.bakein/net/*.S"))
    assert not list(project.root.glob("build/assets.bakein/gpu/*.S"))

    log.unlink()
    assert compiled(build()) == []
    assert log.read_text() == "\n"

    monkeypatch.setenv("APP_KEY", "22" * 32)
    assert "gpu_shard" in compiled(build())[0]
    edit(project, "tuning/base.toml", "oops")
    build(ok=False)
    build(ok=False)
    edit(project, "tuning/base.toml", "conv = [4, 8, 2]\n")
    assert compiled(build()) == []
    edit(project, "bakein.toml", NET + "shards = 3")
    build()
    assert run(project.root / "build/app").stdout == "7 1"


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_step_that_runs_first_is_seen_in_the_same_build(project, generator):
    project.configure(NET + 'after = ["train"]')
    copy = "${CMAKE_COMMAND} -E copy trained.npy weights/w.npy"
    train = f'add_custom_target(train {copy} WORKING_DIRECTORY "${{CMAKE_SOURCE_DIR}}")\n'
    project.write("CMakeLists.txt", f"{SMALL_LISTS}{train}add_dependencies(assets_bake train)")
    configure(project, generator)
    for value in (8, 9):
        project.write("trained.npy", npy(value))
        result = run("cmake", "--build", "build", cwd=project.root)
        assert "'train', a task that only doit runs" in result.stdout + result.stderr
        assert run(project.root / "build/app").stdout == f"{value} 1"


def test_the_command_follows_the_module_to_another_install(project, tmp_path):
    project.configure(NET)
    module = project.bakein("cmake-dir").stdout.strip()
    for install in (tmp_path / "old", tmp_path / "new"):
        copy = shutil.copytree(module, install / "lib/python3/site-packages/bakein/templates/cmake")
        log = logging_bakein(install / "bin/bakein")
        configure(project, "Ninja", f"-DBakein_DIR={copy}")()
        assert log.read_text() == "\n\n"


@pytest.mark.parametrize(
    ("cmake", "generator", "compiler"),
    [("cmake-oldest", "Unix Makefiles", "gcc"), ("cmake-latest", "Ninja", "clang-19")],
)
def test_the_archive_is_thin_in_the_build_tree_and_whole_once_installed(
    project, cmake, generator, compiler
):
    project.configure(NET + BLOB)
    project.write("logo.bin", b"unused!!" * 100_000)
    project.write("middle.c", MAIN.replace("main(", "middle("))
    project.write("app.c", "int middle(void); int main(void) { return middle(); }")
    project.write("CMakeLists.txt", SMALL_LISTS.split("add_executable")[0] + THROUGH_LIBRARIES)
    flags = f"-DCMAKE_C_COMPILER={tool(compiler)}", "-DCMAKE_BUILD_TYPE=Release"
    configure(project, generator, *flags, cmake=cmake)()
    tree = project.root / "build"
    assert run(tree / "app").stdout == "1 1"
    assert (tree / "libassets.a").stat().st_size < 100_000
    assert b"unused!!" not in (tree / "libshared.so").read_bytes()
    commands = (tree / "compile_commands.json").read_text().splitlines()
    ours = [line for line in commands if '"command"' in line and "assets.dir" in line]
    assert ours and all("-DMINE" in line and "-std=gnu99" in line for line in ours)

    for _ in range(2):
        staged = {"DESTDIR": str(project.root / "staged")}
        run(tool(cmake), "--install", tree, "--prefix", "/p", "--component", "dev", env=staged)
    shutil.copy(tree / "assets.bakein/net/net.h", project.root)
    shutil.rmtree(tree)
    run(tool(compiler), "main.c", "staged/p/lib/libassets.a", "-o", "app", cwd=project.root)
    assert run(project.root / "app").stdout == "1 1"


def installed_program_prints(project, *flags):
    """Install the library, and link main.c with it when the objects are gone."""
    run("cmake", "--install", "build", "--prefix", "out", *flags, cwd=project.root)
    shutil.rmtree(project.root / "build/CMakeFiles/assets.dir")
    command = [tool("gcc"), "main.c", "-Ibuild/assets.bakein/net", "out/lib/libassets.a"]
    run(*command, "-o", "app", cwd=project.root)
    return run(project.root / "app").stdout


INSTALL = """
install(TARGETS assets EXPORT all ARCHIVE DESTINATION lib)
install(EXPORT all DESTINATION lib)
"""


def test_an_install_holds_todays_objects_after_the_build_type_changed(project):
    project.write("CMakeLists.txt", SMALL_LISTS + INSTALL)
    project.configure(BLOB)
    configure(project, "Ninja", "-DCMAKE_BUILD_TYPE=Debug")
    project.configure(NET)
    configure(project, "Ninja", "-DCMAKE_BUILD_TYPE=Release")()
    assert installed_program_prints(project) == "1 1"


def test_several_configurations_with_lto_in_a_folder_with_brackets(tmp_path):
    project = fill(Project(tmp_path / "it's [1]"), NET)
    project.write("main.c", MAIN)
    project.write("CMakeLists.txt", SMALL_LISTS + INSTALL)
    configure(project, "Ninja Multi-Config", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")
    for value, build_type in enumerate(["Release", "Debug", "Release"]):
        move_in(project, "weights/w.npy", npy(value))
        run("cmake", "--build", "build", "--config", build_type, cwd=project.root)
        assert run(project.root / "build" / build_type / "app").stdout == f"{value} 1"
    assert installed_program_prints(project, "--config", "Release") == "2 1"


def test_a_project_without_install_rules_gets_no_warning(project):
    project.configure(NET)
    configure(project, "Ninja", "-DCMAKE_SKIP_INSTALL_RULES=ON")  # which asserts that
    assert not (project.root / "build/cmake_install.cmake").exists()


THROUGH_LIBRARIES = """
target_compile_definitions(assets PRIVATE MINE)
set_target_properties(assets PROPERTIES C_STANDARD 99 EXPORT_COMPILE_COMMANDS ON)
add_library(middle INTERFACE)
target_link_libraries(middle INTERFACE assets)
add_library(shared SHARED middle.c)
target_link_libraries(shared PRIVATE middle)
add_executable(app app.c)
target_link_libraries(app shared)
install(TARGETS assets ARCHIVE DESTINATION lib COMPONENT dev)
"""


@pytest.mark.parametrize("asm", ["ON", "OFF"])
def test_new_weights_reach_the_binary_under_ccache(project, asm, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_DEPEND", "1")
    project.configure(NET)
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={tool('ccache')}"
    build = configure(project, "Ninja", launcher, f"-DBAKEIN_USE_ASM={asm}")
    for value in (1, 2, 1):
        edit(project, "weights/w.npy", npy(*[value] * 5000))
        build()
        assert run(project.root / "build/app").stdout == f"{value} 1"
    assert "direct_cache_hit\t0" not in run("ccache", "--print-stats").stdout


def test_cmake_cross_compiles_for_aarch64(project):
    compiler = f"-DCMAKE_C_COMPILER={tool('aarch64-linux-gnu-gcc')}"
    sysroot = ["-DCMAKE_FIND_ROOT_PATH=/nowhere", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY"]
    flags = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_EXE_LINKER_FLAGS=-static", *sysroot]
    configure(project, "Ninja", compiler, *flags)()
    assert run(tool("qemu-aarch64"), project.root / "build/app").stdout == "1 1"


def test_cmake_cross_compiles_for_cortex_m4_into_flash(project):
    configure(
        project,
        "Unix Makefiles",
        "-DCMAKE_SYSTEM_NAME=Generic",
        f"-DCMAKE_C_COMPILER={tool('arm-none-eabi-gcc')}",
        "-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mthumb -mfloat-abi=hard --specs=nosys.specs -Werror",
    )()
    totals = run("arm-none-eabi-size", "-t", project.root / "build/libassets.a").stdout
    assert totals.splitlines()[-1].split()[1:3] == ["0", "0"]
    assert list(project.root.glob("build/assets.bakein/net/*.S"))


def test_cmake_with_clang_and_a_strict_shared_cxx_library(project):
    lists = doc_blocks("docs/cmake.md", "cmake")[0].replace("app C)", "app CXX)")
    project.write(
        "CMakeLists.txt", lists.replace("executable(app main.c", "library(app SHARED a.cc")
    )
    project.write("a.cc", MAIN)
    project.configure(CONFIG.replace("[tuning.tuned]", '[tuning.tuned]\nlayout = "mace-map"'))
    strict = "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wextra -pedantic -Werror"
    configure(project, "Ninja", f"-DCMAKE_C_COMPILER={tool('clang')}", strict)()
    assert (project.root / "build/libapp.so").exists()


def test_links_to_the_sources_and_among_them(project, tmp_path):
    project.configure(NET.replace("weights/*.npy", "../beside/w.npy"))
    for value in (1, 2):
        project.write(f"../beside/{value}.npy", npy(value))
    link = tmp_path / "beside/w.npy"
    link.symlink_to("2.npy")
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/link").symlink_to(project.root)
    build = configure(project, "Ninja", "-S", tmp_path / "deep/link")
    build()
    edit(project, "../beside/2.npy", npy(3))
    assert "w.npy changed" in build()
    time.sleep(0.02)
    link.unlink()
    link.symlink_to("1.npy")
    build()
    assert run(project.root / "build/app").stdout == "1 1"


def test_a_bad_config_stops_cmake_with_our_message(project):
    project.configure(NET + "shardz = 1")
    with pytest.raises(AssertionError, match="did you mean 'shards'"):
        configure(project, "Ninja")


def test_asm_finds_its_payload_under_avr_gcc(project):
    project.configure(BLOB)
    project.write("main.c", '#include "logo.h"\nvolatile int i;\nint main() {return logo_data[i];}')
    flags = "-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_FLAGS=-mmcu=atmega328p"
    configure(project, "Ninja", f"-DCMAKE_C_COMPILER={tool('avr-gcc')}", *flags)()
    assert list(project.root.glob("build/assets.bakein/logo/*.S"))
    assert b"AAAA" in (project.root / "build/app").read_bytes()


@pytest.mark.parametrize(
    ("cpu", "machine"), [("x86_64", 0x8664), ("i686", 0x14C), ("aarch64", 0xAA64)]
)
def test_msvcs_driver_gets_object_files_for_its_machine(project, cpu, machine, tmp_path):
    project.configure(NET + BLOB)
    project.write("main.c", '#include "net.h"\nint start(void) { return net_find("w")->rank; }')
    (compiler := tmp_path / "clang-cl").symlink_to(tool("clang-19"))  # its name picks the driver
    settings = {  # there is no Windows SDK here, so nothing may need one
        "SYSTEM_NAME": "Windows",
        "C_COMPILER": compiler,
        "C_FLAGS": f"--target={cpu}-windows-msvc /clang:-ffreestanding /GS- /Zl",
        "C_STANDARD_LIBRARIES": "",
        "BUILD_TYPE": "Release",
        "AR": tool("llvm-lib-19"),
        "RC_COMPILER": tool("llvm-rc-19"),
        "LINKER": tool("lld-link-19"),
        "EXE_LINKER_FLAGS": "/entry:start /nodefaultlib /manifest:no",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    }
    build = configure(project, "Ninja", *(f"-DCMAKE_{k}={v}" for k, v in settings.items()))
    for weights in (npy(1, 2, 3), npy(4, 5, 6)):
        move_in(project, "weights/w.npy", weights)
        build()
        assert weights[-12:] in (project.root / "build/app.exe").read_bytes()
    header = (project.root / "build/assets.bakein/net/net_shard0.obj").read_bytes()
    assert int.from_bytes(header[:2], "little") == machine


# How each SDK hands out the flags without which its objects do not link together.
HARD_FLOAT = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard"
ZEPHYR = f"""
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)
add_custom_target(zephyr_generated_headers)
add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE {HARD_FLOAT} -std=c99 "SHELL:-imacros limits.h")
add_executable(app main.c)
target_link_libraries(app PUBLIC zephyr_interface {HARD_FLOAT})
"""
ESP_IDF = f"""
function(idf_component_register)
  add_compile_options({HARD_FLOAT})
  link_libraries({HARD_FLOAT})
  add_executable(app main.c)
  set(COMPONENT_LIB app PARENT_SCOPE)
endfunction()
"""
PROJECT = "cmake_minimum_required(VERSION 3.10)\nproject(app C)\n"


@pytest.mark.parametrize(("sdk", "block"), [(ZEPHYR, 0), (ESP_IDF, 1)], ids=["zephyr", "esp-idf"])
def test_an_sdks_flags_reach_the_library(project, sdk, block):
    project.configure(NET + "shards = 1")
    project.write("CMakeLists.txt", PROJECT + sdk + doc_blocks("docs/sdks.md", "cmake")[block])
    configure(project, "Ninja", f"-DCMAKE_C_COMPILER={tool('arm-none-eabi-gcc')}", *CORTEX_M4)()
    totals = run("arm-none-eabi-size", "-t", project.root / "build/libassets.a").stdout
    assert totals.splitlines()[-1].split()[1:3] == ["0", "0"]


def test_the_module_does_nothing_in_script_mode(project):
    script = "find_package(Bakein REQUIRED)\nbakein_add_library(assets)\nmessage(STATUS done)"
    module = project.bakein("cmake-dir").stdout.strip()
    command = [tool("cmake"), f"-DBakein_DIR={module}", "-P", project.write("pass.cmake", script)]
    assert run(*command, cwd=project.root).stdout == "-- done\n"


def test_several_abis_build_at_once(project):
    project.configure(NET + "shards = 1")
    project.write("CMakeLists.txt", PROJECT + doc_blocks("docs/sdks.md", "cmake")[2])

    def build(compiler):
        flags = "-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={compiler}"
        tree = project.root / ".cxx" / compiler.rpartition("/")[2]
        configure(project, "Ninja", *flags, cmake="cmake-oldest", tree=tree)()
        return (tree / "libapp.so").read_bytes()

    with ThreadPoolExecutor() as pool:
        libraries = pool.map(build, [tool("gcc"), tool("aarch64-linux-gnu-gcc")])
        assert all(npy(1, 2, 3)[-12:] in library for library in libraries)
