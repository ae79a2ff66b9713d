"""`[params.NAME]`: weights as typed arrays, or packed."""

from collections.abc import Iterator
from typing import Literal

from ...core.emit.assets import Plan
from ...core.emit.file_names import params_files
from ...core.files import Files
from ...core.output import Inventory, Output
from .storage import StorageOptions, bake_plan, inventory_of
from .tensor_sources import TensorSources, tensors_of


class Options(StorageOptions, TensorSources):
    endian: Literal["little", "big"] = "little"
    table: bool = True

    def validate(self) -> None:
        super().validate()
        self.validate_sources()


def plan(name: str, options: Options, files: Files) -> Plan:
    from ...core.emit.params import plan_params

    tensors, remarks = tensors_of(options, files)
    planned = plan_params(name, tensors, options.storage, files, options.table)
    return planned._replace(remarks=remarks)


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Inventory | str]:
    planned = plan(name, options, files)
    yield from bake_plan(f"params:{name}", options, planned)
    yield inventory_of(planned)


def known_files(name: str, options: Options) -> list[str]:
    return params_files(name, options.storage, options.table)


def sizes(options: Options, files: Files) -> dict[str, int]:
    return {tensor.name: tensor.nbytes for tensor in tensors_of(options, files)[0]}
