"""A project with a target of each form, and `bakein verify`'s answer about a file."""

import io
import json
import random
import zipfile

import numpy as np

from support import run, tool

SECRET_KEY = random.Random("key").randbytes(32)


def noise(seed, size=3000):
    return random.Random(seed).randbytes(size)


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def weights(seed, count=600):
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def verify(project, file, *arguments):
    """The JSON report, whose `ok` must agree with the exit status."""
    result = project.bakein("verify", file, *arguments, "--json", ok=None)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (not report["ok"])
    return report


def with_status(report, status):
    return sorted(f"{a['task']} {a['name']}" for a in report["assets"] if a["status"] == status)


def link_freestanding(project, main, name, target, *flags):
    """Build with clang and lld for a system whose C library we do not have."""
    folders = sorted(project.output.glob("[!.]*/"))
    sources = [path for folder in folders for path in sorted(folder.glob("*.[cS]"))]
    command = [tool("clang-19"), f"--target={target}", "-ffreestanding", "-nostdlib", "-O2"]
    command += [f"-I{folder}" for folder in folders]
    output = project.root / name
    run(*command, "-fuse-ld=lld", project.write("main.c", main), *sources, *flags, "-o", output)
    return output
