"""`bakein mace-kernels`: MACE's encrypt_opencl_codegen.py, as a command and as a function."""

import os
from argparse import ArgumentParser, Namespace
from typing import get_args

from ...core.errors import UserError
from ...core.files import Files
from ...core.mace.kernels import XOR_KEY, Layout
from ...core.output import Output
from ..console import complain, say
from ..kinds import kernels
from ..kinds.options import parse_options, parse_value
from .mace_output import MaceFolder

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
    target = MaceFolder(source, r"kEncryptedProgramMap\s*[={]")
    names = {"map.cc": target.name, "map.h": f"{os.path.basename(stem)}.h"}

    table = {"layout": parse_value("layout", Layout, layout), "xor_key": xor_key}
    options = parse_options(kernels.Options, {"sources": "*.cl", **table})
    try:
        baked = list(kernels.bake("map", options, _Inputs(folder, target, names["map.h"])))
    except UserError as error:
        path = os.path.join(folder, error.path) if error.path else folder
        cause, _, fix = error.cause.rpartition("; ")
        if "include_dirs" in fix:  # a key that only a config has
            raise UserError(f"{cause}; put it in --cl_kernel_dir", path, error.line) from None
        raise UserError(error.cause, path, error.line) from None
    target.write([o._replace(name=names[o.name]) for o in baked if isinstance(o, Output)])
    for remark in (item for item in baked if isinstance(item, str)):
        complain(remark, "warning")


class _Inputs(Files):
    """The folder's files, apart from the generated header, which may lie among them."""

    def __init__(self, folder: str, target: MaceFolder, header: str) -> None:
        super().__init__(folder)
        self._header = target.is_generated(header) and os.path.realpath(target.file(header))

    def glob(self, pattern: str) -> list[str]:
        matches = super().glob(pattern)
        return [p for p in matches if os.path.realpath(os.path.join(self.root, p)) != self._header]
