"""The storage keys, which every kind of asset takes: packing, export, placement and max_size."""

import random
import re
import sys

import numpy as np
import pytest
from safetensors.numpy import save

from arrays_support import ENCODINGS
from bakein.core.digests import digest
from bakein.core.files import Files
from bakein.core.output import Output
from bakein.tasks.kinds import load_kind
from bakein.tasks.kinds.options import OptionError, parse_options
from kernel_support import write_all
from support import KEY, STRICT, run, tool

pytestmark = pytest.mark.one_case_on_windows

MARK = b"confidential"
TEXT = MARK + b"\n" + b"and repetitive\n" * 320
NOISE = MARK + random.Random(0).randbytes(3000)
WEIGHTS = {"a.w": np.frombuffer(TEXT, "u1"), "b.w": np.frombuffer(NOISE, "f4").reshape(3, -1)}
INPUTS = {
    "key": KEY.hex(),
    "model.bin": TEXT,
    "net.safetensors": save(WEIGHTS),
    "www/a.txt": TEXT,
    "www/b/c.bin": NOISE,
    "cl/a.cl": '#include "common.h"\nint a;\n',
    "cl/b.cl": 'int b;\n#include "common.h"\n',
    "cl/common.h": TEXT,
}
TARGETS = {
    "blobs.model": {"source": "model.bin"},
    "blobs.site": {"sources": "www/**/*"},
    "params.net": {"source": "net.safetensors"},
    "kernels.gpu": {"sources": "cl/*.cl"},
}
PACKINGS = {
    "encrypted": {"key_file": "key"},
    "encrypted only": {"key_file": "key", "compress": False},
    "compressed": {"compress": True},
    "plain": {"compress": False},
}
HEADERS = "".join(f'#include "{name}.h"\n' for name in ("model", "site", "net", "gpu"))
DECRYPT_ALL = """
#include <stdio.h>
static char out[1 << 13];
static int show(int status, size_t size) { fwrite(out, 1, size, stdout); return status; }
int main(void) {
  const uint8_t key[32] = {THE_KEY};
  const bakein_tensor *b = net_find("b.w");
  int status = show(model_decrypt(key, out, model_size), model_size);
  status |= show(site_decrypt("b/c.bin", key, out, site_size("b/c.bin")), site_size("b/c.bin"));
  status |= show(net_decrypt("a.w", key, out, net_a_w_COUNT), net_a_w_COUNT);
  status |= show(net_decrypt("b.w", key, out, b->nbytes), b->nbytes);
  status |= show(gpu_decrypt("b", key, out, gpu_size("b")), gpu_size("b"));
  if (b->data || b->shape[0] != net_b_w_DIM0 || net_decrypt("c", key, out, 9) != BAKEIN_NOT_FOUND ||
      model_decrypt(key, out, model_size - 1) != BAKEIN_NO_ROOM) return 9;
  return status;
}
"""
DECRYPTED = TEXT + NOISE + TEXT + NOISE + b"int b;\n" + TEXT + b"\0"


def table_of(target, keys):
    no_cipher = target.startswith("kernels") and "key_file" not in keys
    return TARGETS[target] | keys | ({"cipher": "none"} if no_cipher else {})


def build(project, keys, targets=TARGETS, inputs=INPUTS):
    write_all(project.root, inputs)
    lines = []
    for target in targets:
        lines.append(f"[{target}]")
        for key, value in table_of(target, keys).items():
            lines.append(f"{key} = {str(value).lower() if type(value) is bool else repr(value)}")
    project.configure("\n".join(lines))
    return project.bakein("build").stdout


def planned(project, target, keys, inputs=INPUTS):
    write_all(project.root, inputs)
    kind, name = target.split(".")
    module = load_kind(kind)
    options = parse_options(module.Options, table_of(target, keys))
    return module.plan(name, options, Files(str(project.root)))


def decrypting(project, *flags, key=KEY, **how):
    main = HEADERS + DECRYPT_ALL.replace("THE_KEY", ", ".join(map(str, key)))
    return project.compile(main, *flags, **how)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_kind_decrypts_in_every_encoding(project, encoding):
    build(project, {"key_file": "key", "encoding": encoding, "shards": 2})
    assert run(decrypting(project, compiler=ENCODINGS[encoding]), text=False).stdout == DECRYPTED


@pytest.mark.parametrize("packing", ["encrypted only", "compressed"])
def test_compression_and_encryption_each_work_alone(project, packing):
    build(project, PACKINGS[packing])
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    assert run(decrypting(project, *flags), text=False).stdout == DECRYPTED


def test_a_wrong_key_gives_an_error_and_only_zeros(project):
    build(project, {"key_file": "key"})
    result = run(decrypting(project, key=bytes(32)), ok=False, text=False)
    assert (result.returncode, result.stdout) == (3, bytes(len(DECRYPTED)))


def test_packed_params_follow_the_machine_s_byte_order(project):
    build(project, {"key_file": "key", "endian": "big"}, ["params.net"])
    first = int.from_bytes(NOISE[:4], "little")
    main = f"""#include "net.h"
    int main(void) {{
      const uint8_t key[32] = {{{", ".join(map(str, KEY))}}};
      uint32_t bits[net_b_w_COUNT];
      return net_decrypt("b.w", key, bits, sizeof bits) || bits[0] != {first}u;
    }}\n"""
    run(tool("qemu-ppc"), project.compile(main, "-static", compiler="powerpc-linux-gnu-gcc"))
    assert "set endian" in run(tool("cc"), "-E", project.output / "net/net.c", ok=False).stderr


def test_headers_of_every_kind_serve_one_cpp_file(project):
    build(project, {"key_file": "key"})
    includes = [f"-I{folder}" for folder in project.output.glob("[!.]*/")]
    main = project.write("main.cc", HEADERS + DECRYPT_ALL.replace("THE_KEY", "0"))
    assert run(tool("g++"), "-std=c++11", *STRICT, *includes, "-fsyntax-only", main).stderr == ""


def test_no_plaintext_and_no_digest_of_it_reaches_an_output_or_a_step(project):
    # These are large enough for steps, and the record's checksums of whole files match no tensor.
    large = dict.fromkeys(("model.bin", "www/a.txt", "www/b/c.bin", "cl/common.h"), TEXT * 900)
    build(project, {"key_file": "key", "encoding": "asm"}, inputs=INPUTS | large)
    secrets = [
        MARK,
        KEY,
        KEY.hex().encode(),
        *(digest(w.tobytes()).encode() for w in WEIGHTS.values()),
    ]
    paths = [path for path in project.output.rglob("*") if path.is_file()]
    assert any(".steps" in path.parent.name for path in paths)
    for path in paths:
        found = [secret for secret in secrets if secret in path.name.encode() + path.read_bytes()]
        assert not found, path
    payloads = {path for path in project.output.glob("*/*.bin") if path.stat().st_size > 100}
    assert all(path.stem.endswith(path.read_bytes()[-16:].hex()) for path in payloads)
    build(
        project, {"key_file": "key", "encoding": "asm"}, inputs=INPUTS | large | {"key": "7" * 64}
    )
    assert payloads and payloads.isdisjoint(project.output.glob("*/*.bin"))  # the names are keyed


@pytest.mark.parametrize("target", TARGETS)
def test_fingerprints_of_encrypted_data_depend_on_the_key(project, target):
    def fingerprints(key):
        outputs = planned(project, target, {"key_file": "key"}, INPUTS | {"key": key}).outputs
        return {output.fingerprint for output in outputs if "shard" in output.name}

    assert fingerprints("ab" * 32) == fingerprints("ab" * 32) != set()
    assert not fingerprints("ab" * 32) & fingerprints("cd" * 32)


@pytest.mark.parametrize("count", [300, 300_000], ids=["small", "kept as steps"])
@pytest.mark.parametrize("encoding", ["auto", "asm"])
def test_one_encrypted_tensor_s_change_rewrites_one_source(project, encoding, count):
    weights = {f"t{index}": np.full(count, index, "f4") for index in range(12)}
    keys = {"key_file": "key", "encoding": encoding, "shards": 4}
    build(project, keys, ["params.net"], INPUTS | {"net.safetensors": save(weights)})
    before = project.mtimes()
    weights["t3"][:99] = range(99)  # so its compressed size changes too
    log = build(project, keys, ["params.net"], {"net.safetensors": save(weights)})
    touched = [name for name, time in project.mtimes().items() if time != before.get(name)]
    (source,) = [name for name in touched if not name.endswith(".bin")]
    assert "net_shard" in source and "changed 't3'" in log

    good = project.outputs()
    for path in project.output.glob("net/net*"):
        path.unlink()
    project.bakein("build")
    assert project.outputs() == good


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_plan_gives_each_asset_as_it_lies_in_the_binary(project, target, packing):
    plan = planned(project, target, PACKINGS[packing] | {"encoding": "asm", "align": 64})
    payloads = [b"".join(each.chunks()) for each in plan.outputs if each.name.endswith(".bin")]
    plain = []
    for each in plan.stored():
        stored = b"".join(each.chunks())
        assert len(stored) == each.size and each.alignment == (64 if packing == "plain" else 1)
        assert any(stored in payload for payload in payloads)
        plain.append(b"".join(each.asset.chunks()))
    assert any(TEXT in each for each in plain)
    assert not project.output.exists()


@pytest.mark.parametrize("keys", [{"key_file": "key"}, {"compress": False, "encoding": "asm"}])
@pytest.mark.parametrize("target", TARGETS)
def test_the_files_are_known_in_advance(project, target, keys):
    keys = keys | {"shards": 3}
    outputs = planned(project, target, keys).outputs
    assert all(isinstance(output, Output) for output in outputs)
    kind, name = target.split(".")
    options = parse_options(load_kind(kind).Options, table_of(target, keys))
    written = {output.name for output in outputs if not output.name.endswith(".bin")}
    assert written == set(load_kind(kind).known_files(name, options))


@pytest.mark.parametrize("packing", ["plain", "encrypted"])
@pytest.mark.parametrize("target", ["params.net", "blobs.site"])
def test_the_size_that_max_size_bounds_is_what_the_binary_gains(project, target, packing):
    def measure(count):
        random_bytes = random.Random(0).randbytes
        data = {f"layer{index}.weight": random_bytes(1 + index % 90) for index in range(count)}
        inputs = {f"www/{name}": item for name, item in data.items()}
        inputs["net.safetensors"] = save({k: np.frombuffer(v, "u1") for k, v in data.items()})
        build(project, PACKINGS[packing], [target], inputs | {"key": KEY.hex()})
        program = project.compile("int main(void) { return 0; }\n", "-pie", "-fPIE")
        linked = int(run(tool("size"), program).stdout.split()[9])
        return np.array([linked, planned(project, target, PACKINGS[packing], {}).size])

    linked, counted = -measure(1) + measure(500)
    assert counted == pytest.approx(linked, rel=0.02)


def test_max_size_bounds_the_stored_size_of_kernels(project):
    size = planned(project, "kernels.gpu", {}).size
    assert size < len(TEXT) / 4
    build(project, {"max_size": size}, ["kernels.gpu"])
    project.configure(f'[kernels.gpu]\nsources = "cl/*.cl"\ncipher = "none"\nmax_size = {size - 1}')
    assert f"kernels:gpu takes {size} bytes" in project.bakein("build", ok=False).stderr


@pytest.mark.parametrize("export", [False, True])
@pytest.mark.parametrize(
    ("encoding", "packing"), [*((each, "plain") for each in ENCODINGS), ("asm", "encrypted")]
)
def test_a_shared_library_exports_nothing_unless_asked(project, encoding, packing, export):
    build(project, PACKINGS[packing] | {"encoding": encoding, "export": export})
    visibility = f"-fvisibility={'hidden' if export else 'default'}"
    flags = ["-shared", "-fPIC", visibility]
    library = project.compile("typedef int none;\n", *flags, compiler=ENCODINGS[encoding])
    exported = set(run(tool("nm"), "-Dj", "--defined-only", library).stdout.split())
    data = {"bakein5_model_data", "bakein3_net_a_w"} if packing == "plain" else {"model_decrypt"}
    assert exported >= data | {"net_find", "site_count", "gpu_decrypt"} if export else not exported
    assert not [name for name in exported if re.search("shard|unpack", name)]


@pytest.mark.parametrize("encoding", ["string", "asm"])
@pytest.mark.parametrize("export", [False, True])
@pytest.mark.parametrize("machine", ["x86_64-pc-windows-msvc", "i686-pc-windows-msvc"])
def test_a_dll_exports_nothing_unless_asked(project, encoding, export, machine):
    build(project, {"encoding": encoding, "export": export}, ["blobs.model"])
    (source,) = project.output.glob("model/*.[cS]")
    flags = ["-ffreestanding", "-nostdlib", "-shared", "-fuse-ld=lld", "-Wl,-noentry"]
    clang = [tool("clang-19"), f"--target={machine}", f"-I{source.parent}"]
    run(*clang, *flags, source, "-o", library := project.root / "model.dll")
    exports = run(tool("llvm-readobj-19"), "--coff-exports", library).stdout
    assert ("Name: bakein5_model_data" in exports) == export


@pytest.mark.parametrize("encoding", ["auto", "asm"])
def test_kernels_go_into_their_section(project, encoding):
    keys = {"compress": False, "encoding": encoding, "section": "kernels", "align": 256}
    build(project, keys, ["kernels.gpu"])
    main = """#include <string.h>
    #include "gpu.h"
    extern const char __start_kernels[], __stop_kernels[];
    int main(void) {
      const char *text = gpu_data("b");
      return (uintptr_t)text % 256 || text < __start_kernels || text > __stop_kernels ||
             strlen(text) + 1 != gpu_size("b") || strncmp(text, "int b;\\nconfidential", 19);
    }\n"""
    run(project.compile(main))


def test_very_large_strings_bring_a_remark_on_asm(project, monkeypatch):
    monkeypatch.setattr("bakein.tasks.kinds.storage._SUGGEST_ASM_FROM_BYTES", len(TEXT))
    blobs, files = load_kind("blobs"), Files(str(project.root))

    def remarks(data, **keys):
        project.write("model.bin", data)
        items = blobs.bake("model", blobs.Options(source="model.bin", **keys), files)
        return "".join(item for item in items if isinstance(item, str))

    assert 'encoding = "asm"' in remarks(TEXT)
    assert remarks(TEXT[1:]) == remarks(TEXT, encoding="string") == ""


def test_inspect_shows_raw_and_stored_sizes(project):
    build(project, {"key_file": "key", "max_size": 1000}, ["blobs.model"])
    stored = planned(project, "blobs.model", {"key_file": "key"}).size
    (project.root / "key").unlink()  # sizes need no key
    row = project.bakein("inspect", "bakein.toml").stdout.splitlines()[1]
    assert row.split()[:5] == ["blobs:model", "4.7", "KiB", str(stored), "B"]
    assert f"{stored / 1000:.0%} of 1000 B" in row


@pytest.mark.parametrize("key", ["key_file", "key_env"])
def test_an_empty_key_name_does_not_pass_for_no_encryption(key):
    with pytest.raises(OptionError, match=f"{key}: must not be empty"):
        parse_options(load_kind("blobs").Options, {"source": "a", key: ""})


def test_a_former_archive_is_removed_even_with_no_state(project):
    out = project.root / "out"
    for data in (TEXT, NOISE):
        project.write("model.bin", data)
        project.bakein("embed", "model.bin", "-o", "out", "--compress", "--encoding=asm")
        (payload,) = out.glob("*.bin")
        assert payload.name in (out / "model_bin_shard0.S").read_text()


def test_a_run_with_nothing_to_do_imports_no_emitter(project):
    build(project, {"key_file": "key"})
    script = "import sys; from bakein.tasks.cli import main; main(['build']); print(*sys.modules)"
    modules = run(sys.executable, "-c", script, cwd=project.root).stdout.split()
    assert "bakein.tasks.kinds.blobs" in modules
    assert not {"bakein.core.emit.store", "bakein.core.pack.packer"} & set(modules)
    assert not {"bakein.tasks.engine.inputs", "bakein.tasks.engine.publish"} & set(modules)
    assert "dataclasses" not in modules


def test_every_kind_links_from_coff_objects(project):
    keys = {"key_file": "key", "encoding": "coff", "shards": 2}
    build(project, keys)
    objects = sorted(project.output.glob("*/*.obj"))
    program = decrypting(project, *objects, compiler="x86_64-w64-mingw32-gcc")
    linked = program.with_suffix(".exe").read_bytes()
    for target in TARGETS:
        stored = [b"".join(each.chunks()) for each in planned(project, target, keys).stored()]
        assert stored and all(each in linked for each in stored)
