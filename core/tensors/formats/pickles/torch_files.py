"""PyTorch's zip archive, which `torch.save` and `torch.jit.save` write."""

import re
from typing import NamedTuple

from ....errors import UserError
from ...scratch import as_one_buffer
from ..zips import Member, read_members
from .inert import Pickle, load
from .names import ScriptClasses
from .torch_storages import Storage
from .torch_tensors import TorchTensors

_MAX_INFLATION = 64  # how much larger than the archive its pickles and code may be
_SCRIPT_CLASS = re.compile(
    r"^class (\w+)\(Module\):\n +__parameters__ = \[(.*)\]\n +__buffers__ = \[(.*)\]$", re.MULTILINE
)


class Contents(NamedTuple):
    """A pickle, and what is needed to name and read its tensors."""

    pickle: Pickle
    tensors: TorchTensors
    script_classes: ScriptClasses


class Archive:
    """A zip archive with one folder, which holds `data.pkl` and a file for each storage."""

    def __init__(self, path: str, data: memoryview) -> None:
        members = read_members(path, data)
        pickles = [m.name for m in members if re.fullmatch(r"([^/]*/)?data\.pkl", m.name)]
        if not pickles:
            raise UserError("is a zip archive, but not one that torch.save or torch.jit.save wrote")
        folder = pickles[0].removesuffix("data.pkl")
        self._members = {m.name[len(folder) :]: m for m in members if m.name.startswith(folder)}
        self._path, self._allowance = path, _MAX_INFLATION * len(data)

    def has(self, part: str) -> bool:
        return f"{part}.pkl" in self._members

    def contents(self, part: str) -> Contents:
        """Load `data` or, from a TorchScript archive, `constants`."""
        storages = {
            name.removeprefix(f"{part}/"): Storage(member.size, member.pieces)
            for name, member in self._members.items()
            if name.startswith(f"{part}/")
        }
        byte_order = self._members.get("byteorder")
        big_endian = byte_order is not None and byte_order.head(3) == b"big"
        loaded = load(self._read(self._members[f"{part}.pkl"]))
        return Contents(loaded, TorchTensors(self._path, storages, big_endian), self._classes())

    def _classes(self) -> ScriptClasses:
        """Find each class's parameters and buffers, which only TorchScript's code lists."""
        classes = {}
        for name, member in self._members.items():
            if name.startswith("code/") and name.endswith(".py"):
                module = name.removeprefix("code/").removesuffix(".py").replace("/", ".")
                for found in _SCRIPT_CLASS.finditer(str(self._read(member), "utf-8", "replace")):
                    classes[module, found[1]] = set(re.findall('"([^"]*)"', found[2] + found[3]))
        return classes

    def _read(self, member: Member) -> memoryview:
        self._allowance -= member.size
        if self._allowance < 0:
            raise UserError(f"would inflate to over {_MAX_INFLATION} times its size, the limit")
        return as_one_buffer(member.pieces(), member.size)
