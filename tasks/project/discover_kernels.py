"""Proposes a target for the kernels or shaders of each language in each top-level folder."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...core.ctext import LIBRARY_HEADER
from ...core.files import Files
from ...core.kernels.languages import BY_SUFFIX, GLSL, GLSL_STAGES
from .proposal import Proposal, name_for, or_none

_INCLUDE = re.compile(rb"""(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\r\n]+)""")
# CUDA code often puts these in quotes, as Visual Studio's template does.
_TOOLKIT_HEADER = re.compile(
    r"(cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|device_|vector_(types|functions)"
    r"|cooperative_groups|math_(constants|functions)|mma\b|nccl)\w*\.h"
    rf"|(thrust|cub|cuda|cooperative_groups)/.+|({LIBRARY_HEADER.pattern})\.h"
)
_GLSL_PROGRAM = re.compile(rb"#[ \t]*version[ \t]+\d|\bvoid\s+main\s*\(")
# Desktop OpenGL takes versions 4.50 and 4.60 too, but it allows uniforms outside of blocks.
_VULKAN = re.compile(rb"#[ \t]*version[ \t]+4[56]0|\b(?:push_constant|constant_id|set\s*=\s*\d)")
_LOOSE_UNIFORM = re.compile(rb"(?m)^[^/\n]*\buniform\s+(?:float|u?int|bool|[iub]?vec\d|mat\d)\s")
# glslc's default, 1.0, has no subgroups. The oldest that serves is best: more drivers load it.
_NEWER_VULKANS = ("--target-env=vulkan1.1", "--target-env=vulkan1.2")


def kernel_proposals(files: Files, paths: list[str]) -> Iterator[Proposal]:
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        by_name[posixpath.basename(path)].append(path)
        if language := _language(files, path):
            groups[path.rpartition("/")[0].partition("/")[0], language].append(path)
    tops = [top for top, _ in groups]
    for (top, language), found in groups.items():
        folders, included, lost = _includes(files, found, by_name)
        if not (kernels := [path for path in found if path not in included]):
            continue
        name = "gpu" if len(set(tops)) == 1 else name_for(top, "gpu")
        name += f"_{language}" * (tops.count(top) > 1)
        vulkan = language == "glsl" and _are_for_vulkan(files, kernels)
        if vulkan:  # glslc takes the stage from the suffix
            kernels = [path for path in kernels if _suffix(path).lower() in GLSL_STAGES]
        table = _sources(files, kernels) | ({"include_dirs": folders} if folders else {})
        if language == "cuda" and (system := sorted(filter(_TOOLKIT_HEADER.fullmatch, lost))):
            table["system_headers"] = system
        proposal = Proposal("shaders" if vulkan else "kernels", name, table)
        newer = tuple(proposal.plus(flags=[flag]) for flag in _NEWER_VULKANS if vulkan)
        yield proposal._replace(instead=newer)


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1][1:]


def _text(files: Files, path: str) -> bytes:
    return files.memo(("text", path), lambda: or_none(Files.read, files, path) or b"")


def _language(files: Files, path: str) -> str | None:
    """Return the language of a kernel. Headers have none, nor have the `.task` files of others."""
    suffix = _suffix(path).lower()
    if not (language := BY_SUFFIX.get(suffix)) or suffix == "cuh":
        return None
    if language is GLSL and not _GLSL_PROGRAM.search(_text(files, path)):
        return None
    return language.name


def _are_for_vulkan(files: Files, paths: list[str]) -> bool:
    texts = [_text(files, path) for path in paths if _suffix(path).lower() in GLSL_STAGES]
    return any(map(_VULKAN.search, texts)) and not any(map(_LOOSE_UNIFORM.search, texts))


def _sources(files: Files, kernels: list[str]) -> dict[str, Any]:
    """Return `sources`, and any `exclude`, that match just these files."""
    base = posixpath.commonpath([posixpath.dirname(path) for path in kernels])
    start = f"{glob.escape(base)}/**/" if base else ""
    patterns = [f"{start}*.{suffix}" for suffix in sorted(set(map(_suffix, kernels)))]
    needed = {prefix for path in kernels for prefix in _prefixes(path)}
    matches = (path for pattern in patterns for path in files.glob(pattern))
    # Exclude a whole folder where it has no kernel of ours.
    unwanted = {next((p for p in _prefixes(path) if p not in needed), "") for path in matches}
    unwanted.discard("")
    table: dict[str, Any] = {"sources": patterns if patterns[1:] else patterns[0]}
    return table | ({"exclude": sorted(map(glob.escape, unwanted))} if unwanted else {})


def _prefixes(path: str) -> list[str]:
    """Return the folders above a file from the top down, and then the file."""
    parts = path.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]


def _includes(
    files: Files, kernels: list[str], by_name: dict[str, list[str]]
) -> tuple[list[str], set[str], set[str]]:
    """Return the includes' folders, their files, and the quoted names that fit no file."""
    folders, included, lost, unread = set[str](), set[str](), set[str](), list(kernels)
    while unread:
        path = unread.pop()
        for mark, spelled in _INCLUDE.findall(_text(files, path)):
            name = os.fsdecode(spelled)
            found = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if mark == b"<" or not files.is_file(found):
                namesakes = by_name.get(posixpath.basename(name), [])
                if not (fits := [each for each in namesakes if f"/{each}".endswith(f"/{name}")]):
                    if mark == b'"':
                        lost.add(name)
                    continue
                found = max(fits, key=lambda fit: len(posixpath.commonpath([fit, path])))
                folders.add(posixpath.normpath(found.removesuffix(name)))
            if found not in included:
                included.add(found)
                unread.append(found)
    return sorted(folders), included, lost
