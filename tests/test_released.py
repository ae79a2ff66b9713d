"""What users stored with the release at db81b31 still opens: key file 1, and folder marker 1."""

import shutil

import pytest

from engine_support import clean_build
from support import FIXTURES, run


@pytest.fixture
def released(project):
    """A project with its outputs as that release wrote them, and no build state."""
    shutil.copytree(FIXTURES / "released", project.root, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    project.output = project.root / "out"
    return project


def sources(outputs):
    return {name: data for name, data in outputs.items() if not name.endswith(".bakein")}


def test_its_folders_are_taken_over_and_its_key_still_decrypts(released):
    released.doit()
    assert sources(released.outputs()) == sources(clean_build(released))
    key = released.bakein("key", "show", "sample.key").stdout
    main = f'#include "gpu.h"\nint main(void) {{ uint8_t k[] = {key}; char s[99];\n'
    run(released.compile(main + "return gpu_decrypt(\"a\", k, s, 99) || s[0] != 'k'; }\n"))


def test_what_it_wrote_goes_when_the_options_change_and_the_user_s_files_stay(released):
    mine = ["gpu/gpu.cc", "net/net_shard7.c", f"net/net_{'0' * 32}.bin", "ocr/model.pdmodel"]
    for name in mine:
        released.write(f"out/{name}", "mine")
    config = (released.root / "bakein.toml").read_text()
    for option in ("shards = 2", 'encoding = "asm"', 'format = "naive"'):
        config = config.replace(option, "")
    released.configure(config)
    released.doit()
    expected = sources(clean_build(released)) | dict.fromkeys(mine, b"mine")
    assert sources(released.outputs()) == expected


def test_its_folders_go_with_their_targets(released):
    released.configure('output = "out"\n')
    released.doit()
    assert released.outputs() == {}
