"""`bakein mace-kernels`: MACE's encrypt_opencl_codegen.py, as a command and as a function."""

import os
from argparse import ArgumentParser, Namespace
from typing import get_args

from ...core.errors import UserError
from ...core.files import Files
from ...core.mace.kernels import XOR_KEY, Layout
from ...core.output import Output, write_file
from ..console import say
from ..kinds import kernels
from ..kinds.options import parse_options, parse_value

IGNORES_UNKNOWN_FLAGS = True
_DEFAULT_FOLDER, _OLDER_FOLDER = "./mace/ops/opencl/cl/", "./mace/kernels/opencl/cl/"
_DEFAULT_OUTPUT = "./mace/examples/codegen/opencl/opencl_encrypted_program.cc"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--cl_kernel_dir", help=f"default: {_DEFAULT_FOLDER} or {_OLDER_FOLDER}")
    parser.add_argument("--output_path", default=_DEFAULT_OUTPUT, help="default: %(default)s")
    parser.add_argument("--layout", choices=get_args(Layout), default="mace-0.11")
    parser.add_argument("--xor_key", "--xor-key", default=XOR_KEY, help="default: %(default)s")


def run(args: Namespace) -> int:
    folder = args.cl_kernel_dir
    if folder is None:
        folder = _OLDER_FOLDER if os.path.isdir(_OLDER_FOLDER) else _DEFAULT_FOLDER
    encrypt_opencl_codegen(folder, args.output_path, args.layout, args.xor_key)
    say("Generate OpenCL kernel done.")
    return 0


def encrypt_opencl_codegen(
    cl_kernel_dir: str | os.PathLike[str],
    output_path: str | os.PathLike[str],
    layout: Layout = "mace-0.11",
    xor_key: str = XOR_KEY,
) -> None:
    """Write the folder's kernels to `output_path` and, from mace-1.0 on, a header beside it."""
    folder, source = os.fspath(cl_kernel_dir), os.fspath(output_path)
    if not os.path.isdir(folder):
        raise UserError("is not a folder; correct --cl_kernel_dir", folder)
    stem, suffix = os.path.splitext(source)
    if suffix.lower() in (".h", ".cl") or not os.path.basename(source) or os.path.isdir(source):
        raise UserError("--output_path must name the C++ source, such as kernels.cc", source)
    places = {"map.cc": source, "map.h": f"{stem}.h"}

    table = {"layout": parse_value("layout", Layout, layout), "xor_key": xor_key}
    options = parse_options(kernels.Options, {"sources": "*.cl", **table})
    try:
        baked = list(kernels.bake("map", options, _Inputs(folder, places["map.h"])))
    except UserError as error:
        path = os.path.join(folder, error.path) if error.path else folder
        cause, _, fix = error.cause.rpartition("; ")
        if "include_dirs" in fix:  # a key that only a config has
            raise UserError(f"{cause}; put it in --cl_kernel_dir", path, error.line) from None
        raise UserError(error.cause, path, error.line) from None
    for output in [item for item in baked if isinstance(item, Output)]:
        _refuse_foreign_header(output, places[output.name])
        write_file(places[output.name], output.chunks())


class _Inputs(Files):
    """The folder's files, apart from the generated header, which may lie among them."""

    def __init__(self, folder: str, header: str) -> None:
        super().__init__(folder)
        self._header = os.path.realpath(header)

    def glob(self, pattern: str) -> list[str]:
        return [path for path in super().glob(pattern) if not self._is_generated(path)]

    def _is_generated(self, path: str) -> bool:
        place = os.path.realpath(os.path.join(self.root, path))
        return place == self._header and _declares_the_map(place)


def _refuse_foreign_header(output: Output, path: str) -> None:
    """Nobody named the header, so it may only replace one that this or MACE's script wrote."""
    if output.name == "map.h" and os.path.exists(path) and not _declares_the_map(path):
        raise UserError("would be overwritten by the map's header; change --output_path", path)


def _declares_the_map(path: str) -> bool:
    return b"kEncryptedProgramMap;" in Files().read(path)
