"""What the kernel tests share: clang's tokens, and programs that read the generated code."""

import re

from bakein.core.files import Files
from bakein.core.kernels.includes import Library
from support import FIXTURES, KEY, STRICT, run, tool

KERNELS = FIXTURES / "kernels"
_TOKEN = re.compile(rb""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|\+\+|--|\S""")


def write_all(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)


def expanded(root, style="minified", path="main.cl", include_dirs=("inc",)):
    return Library(Files(str(root)), include_dirs, style).whole_text(path)


def tokens(root, defines=(), text=None):
    """What clang makes of main.cl, or of a text that can include nothing. None if it fails."""
    source = ["-Iinc", "main.cl"] if text is None else ["-"]
    flags = [
        "-x",
        "cl",
        "-cl-no-stdinc",
        "-nostdinc",
        "-E",
        "-P",
        "-w",
        *(f"-D{d}" for d in defines),
    ]
    result = run(tool("clang"), *flags, *source, input=text, cwd=root, ok=None, text=False)
    return None if result.returncode else _TOKEN.findall(result.stdout)


def decrypted(project, *flags, compiler="cc", runner=(), key=KEY):
    """Each kernel of the target `gpu`, by name: its status, hash and text."""
    main = (KERNELS / "dump.c").read_text().replace("THE_KEY", ", ".join(map(str, key)))
    program = project.compile(main, *flags, compiler=compiler)
    fields = run(*runner, program, text=False).stdout.split(b"\0")[:-1]
    rows = zip(*[iter(fields)] * 4, strict=True)
    return {name.decode(): (int(status), digest, text) for name, status, digest, text in rows}


def mace_map(source, layout, compiler="g++"):
    """Each entry of a generated map, as the recorded answers spell it."""
    generation = ["mace-0.11", "mace-1.0", "mace-1.1"].index(layout) + 1
    header = [f'-DHEADER="{source.with_suffix(".h")}"'] if generation > 1 else []
    program = source.parent / "runtime"
    inputs = [KERNELS / "runtime.cc", "-x", "c++", source, "-o", program]
    run(tool(compiler), "-std=c++11", *STRICT, f"-DGENERATION={generation}", *header, *inputs)
    entries = {}
    for line in run(program).stdout.splitlines():
        name, stored, text, digest, *headers = line.split(",")
        entry = {"stored_hex": stored, "source": bytes.fromhex(text).decode()}
        entry |= {"headers": headers} if generation > 1 else {}
        entries[bytes.fromhex(name).decode()] = entry | ({"hash": digest} if generation > 2 else {})
    return entries
