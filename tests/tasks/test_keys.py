"""Keys reach no message and no output."""

import base64

import pytest

from engine_support import CONFIG, fill
from support import KEY

HEX = KEY.hex()
SPELLINGS = [f"0x{HEX}", f"{HEX} ", f"BAKEIN_KEY={HEX}", HEX.upper()[:63], KEY.hex(":")]
SPELLINGS += [", ".join(f"0x{byte:02x}" for byte in KEY), base64.b64encode(KEY).decode()]


@pytest.mark.parametrize("option", ["key_file", "key_env"])
@pytest.mark.parametrize("text", SPELLINGS)
def test_a_key_where_its_place_belongs_is_not_repeated(project, option, text):
    fill(project, CONFIG.replace('key_file = "kernels.key"', f'{option} = "{text}"'))
    error = project.bakein("build", "kernels", ok=False).stderr
    assert "must not be the key itself" in error
    assert text[20:40] not in error


def test_a_key_file_may_lie_in_a_folder_named_by_a_digest(project):
    fill(project, CONFIG.replace("kernels.key", f"{HEX[::-1]}/k")).write(f"{HEX[::-1]}/k", HEX)
    assert project.ran("kernels") == ["kernels:gpu"]


def test_key_suggests_key_file(project):
    fill(project, CONFIG.replace("key_file", "key"))
    assert "did you mean 'key_file'?" in project.bakein("build", ok=False).stderr


def test_a_variable_that_overrides_another_key_is_named(project):
    fill(project, CONFIG.replace("key_file", 'key_env = "K"\nkey_file'))
    assert "overrides" not in project.bakein("build", "kernels", env={"K": HEX}).stdout
    printed = project.bakein("build", "kernels", env={"K": HEX[::-1]}).stdout
    assert "K is set, and overrides the other key in kernels.key" in printed


def test_a_glob_does_not_bake_a_key(project):
    fill(project, CONFIG.replace("logo.bin", "kern*.*"))
    assert "kernels.key: is a key" in project.bakein("build", "blobs", ok=False).stderr
    assert project.outputs() == {}
