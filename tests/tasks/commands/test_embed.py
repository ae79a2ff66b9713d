"""`bakein embed`."""

import shlex

import pytest

from support import KEY, doc_blocks, run

OUT = "build/generated/assets"  # where `project.compile` looks


def names(project):
    return sorted(path.name for path in (project.root / OUT).iterdir())


def test_files_are_named_as_xxd_names_them_and_come_back(project):
    project.write("shaders/a.vert", b"vertex")
    project.write("shaders/a.frag", b"")
    project.bakein("embed", "shaders/a.vert", "shaders/a.frag", "-o", OUT)
    assert names(project) == ["a_frag.c", "a_frag.h", "a_vert.c", "a_vert.h"]
    main = "int main(void) { return a_vert_data[5] != 'x' || a_vert_size != 6 || a_frag_size; }\n"
    run(project.compile(f'#include "a_vert.h"\n#include "a_frag.h"\n{main}'))


def test_a_second_run_touches_nothing(project):
    project.write("a.bin", b"a")
    project.bakein("embed", "a.bin", "-o", OUT)
    before = project.mtimes()
    assert "unchanged" in project.bakein("embed", "a.bin", "-o", OUT).stdout
    assert project.mtimes() == before


def test_reruns_leave_no_stale_file_of_ours_and_every_file_of_the_user_s(project):
    theirs = ["a_0123456789abcdef0123456789abcdef.bin", "a_shard1.S", "notes.txt"]
    for name in theirs:
        project.write(f"{OUT}/{name}", b"")
    for value, encoding, count in [(1, "string", 2), (2, "asm", 3), (3, "asm", 3), (4, "auto", 2)]:
        project.write("a", bytes([value]))
        project.bakein("embed", "a", "-o", OUT, "--encoding", encoding)
        assert set(theirs) <= set(names(project))
        assert len(names(project)) == len(theirs) + count


def test_a_file_of_the_user_s_in_the_way_stops_everything(project):
    project.write("a", b"a")
    project.write("b", b"b")
    theirs = project.write(f"{OUT}/b.c", "int b;\n")
    error = project.bakein("embed", "a", "b", "-o", OUT, ok=False).stderr
    assert "b.c: was not written by bakein" in error
    assert names(project) == ["b.c"]
    assert theirs.read_text() == "int b;\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x/a.bin y/A.bin", "x/a.bin and y/A.bin would both be named A_bin"),
        ("x/a.bin y/A.bin --name n", "would both be named n"),
        ("absent", "'absent' matches no file"),
        ("x -o x", "x: is also the output"),
        ("x/a.bin --name stdint", "stdint.h would hide the C library's"),
        ("x/a.bin --name aux", "Windows keeps this name"),
        ("x/a.bin --align 3", "must be a power of two"),
        ("x/a.bin --max-size 1", "1 byte over"),
        ("x/a.bin -o y/A.bin", "-o must name a folder, which 'y/A.bin' is not"),
        ("x/a.bin --output=", "-o must name a folder"),
    ],
)
def test_mistakes_name_their_cause_and_write_nothing(project, arguments, message):
    project.write("x/a.bin", b"12")
    project.write("y/A.bin", b"34")
    assert message in project.bakein("embed", "-o", OUT, *arguments.split(), ok=False).stderr
    assert not project.output.exists()


def test_a_folder_is_a_set_without_its_key_or_its_own_output(project):
    project.write("build/a/index.html", "<p>")
    project.write("build/app.key", KEY.hex())
    for _ in range(2):
        project.bakein("embed", "build/", "-o", OUT, "--name", "site", "--key-file=build/app.key")
    main = f"int main(void) {{ uint8_t key[] = {{{str(list(KEY))[1:-1]}}}; char s[3];\n"
    main += 'return site_count != 1 || site_decrypt("a/index.html", key, s, 3) || s[1] != 112; }\n'
    run(project.compile(f'#include "site.h"\n{main}'))


def test_code_written_for_xxd_links_unchanged(project):
    project.write("sub/a.txt", "hi")
    project.bakein("embed", "sub\\*.txt", "-o", OUT, "--symbol", "text", "--nul")
    main = "extern unsigned char text[];\nextern unsigned int text_len;\n"
    run(project.compile(main + "int main(void) { return text_len != 2 || text[2]; }\n"))
    project.bakein("embed", "sub/a.txt", "-o", OUT)
    assert names(project) == ["a_txt.c", "a_txt.h"]


def test_the_guide_for_xxd_users_runs(project):
    project.write("model.tflite", b"TFL3" * 500)
    (main,) = doc_blocks("docs/from-xxd.md", "c")
    project.write("main.c", main)
    for line in "".join(doc_blocks("docs/from-xxd.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        project.bakein(*arguments) if program == "bakein" else run(
            program, *arguments, cwd=project.root
        )
    assert run(project.root / "app").stdout == "2000 bytes, starting with 0x54\n"
    project.configure(doc_blocks("docs/from-xxd.md", "toml")[0])
    project.doit()
    assert run(project.compile(main)).stdout == "2000 bytes, starting with 0x54\n"
