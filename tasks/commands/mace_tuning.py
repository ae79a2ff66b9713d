"""`bakein mace-tuning` and `tuning_param_codegen`, which stand in for MACE's binary_codegen.py."""

import os
import posixpath
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import get_args

from ...core.errors import UserError
from ...core.files import Files
from ...core.mace.tuning_source import mace_source
from ...core.mace.tuning_table import merge_for_mace
from ...core.output import ready
from ...core.tuning.formats import read_tables
from ..console import complain, say
from ..kinds.options import parse_value
from ..kinds.tuning import MaceKeys, MaceLayout
from .mace_output import MaceFolder

IGNORES_UNKNOWN_FLAGS = True


def tuning_param_codegen(
    binary_dirs: str,
    binary_file_name: str,
    output_path: str | os.PathLike[str],
    variable_name: str,
    layout: str = "mace-map",
    mace_keys: str = "obfuscated",
) -> None:
    """Merge the file of this name in each of the comma-separated folders into one C++ source."""
    layout = parse_value("layout", MaceLayout, layout)
    obfuscate = parse_value("mace_keys", MaceKeys, mace_keys) == "obfuscated"
    if not (variable_name.isascii() and variable_name.isidentifier()):
        raise UserError(f"--variable_name must be a C++ name, not {variable_name!r}")
    if not os.path.basename(output_path):
        raise UserError("--output_path must name the C++ file to write")
    files = Files()
    paths = [posixpath.join(folder, binary_file_name) for folder in _folders(files, binary_dirs)]
    tables = []
    for path in filter(os.path.lexists, paths):
        say(f"Generate binary from {path}")
        tables += (table._replace(glob=path) for table in read_tables(files, path))
    if not tables:
        complain(f"no folder holds {binary_file_name}, so the table is empty", "warning")
    merged = merge_for_mace(tables, obfuscate)
    definition = rf"\b{variable_name}\s*[={{]|LoadOpenCLParameter\(\)\s*{{"
    target = MaceFolder(os.fspath(output_path), definition)
    target.write([ready(target.name, mace_source(merged.settings, layout, variable_name))])
    for remark in merged.remarks:
        say(remark)


def _folders(files: Files, binary_dirs: str) -> Iterator[str]:
    """Yield each folder that is named, or the current one if none is, as MACE's script does."""
    for name in [name for name in binary_dirs.split(",") if name.strip()] or [""]:
        folder = name if files.is_dir(name) else name.strip()
        if not files.is_dir(folder):
            raise UserError("is not a folder; correct --binary_dirs", folder)
        yield folder


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--binary_dirs", default="", help="folders, with commas between; later ones win")
    add("--binary_file_name", default="mace_run.config", help="the tuning file in each folder")
    add("--output_path", default="", help="the C++ file to write")
    add("--variable_name", default="kTuningParamsData", help="the name of the map")
    add("--layout", choices=get_args(MaceLayout), default="mace-map")
    add(
        "--mace_keys",
        choices=get_args(MaceKeys),
        default="obfuscated",
        help="how to spell the keys of a file that MACE did not write",
    )


def run(args: Namespace) -> int:
    tuning_param_codegen(
        args.binary_dirs,
        args.binary_file_name,
        args.output_path,
        args.variable_name,
        args.layout,
        args.mace_keys,
    )
    return 0
