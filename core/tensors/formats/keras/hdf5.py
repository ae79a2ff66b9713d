"""An HDF5 file's datasets as tensors. `parser` finds them, and most are then read in place."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ....errors import UserError, about
from ....files import Bytes
from ...dtypes import DTYPES
from ...limits import MAX_EXPANSION, check_count, is_usable, unusable
from ...scratch import gathered
from ...tensor import Tensor
from ..numpy_layout import Layout, stored_tensor
from ..zips import MAX_DEFLATION
from .child import run_in_child

_PARSER = f"{__package__}.parser"
_WHY_UNUSABLE = {
    "external": "is kept in another file, which bakein does not follow; save it in this one",
    "filtered": "is compressed with a filter that bakein does not read; save it with gzip",
}


class Dataset(NamedTuple):
    name: str  # its path in the file, with no leading `/`
    shape: tuple[int, ...]
    type: str = ""  # as numpy spells it, such as `<f4`; `|V2` is bfloat16
    size: int = 0  # in bytes
    offset: int | None = None  # where its bytes are in the file, unless HDF5 must decode them
    problem: str = ""  # if it cannot be read, a word for what it is


class Label(NamedTuple):
    group: str  # the path of a layer's `vars`
    name: str


class Hdf5(NamedTuple):
    tensors: list[Tensor]  # each is named by its path in the file
    labels: dict[str, str]  # the layers' names, by the path of their `vars`


def read_hdf5(path: str, data: memoryview, verify: Callable[[], object] = lambda: None) -> Hdf5:
    """List the file. `verify` is called before any tensor's data is read."""
    datasets, labels = _list(data)
    encoded: list[str] = []
    decoded_size = 0

    @cache
    def decoded() -> memoryview:
        """Decode all the datasets that need it at once, since a child process is slow to start."""
        with about(path):
            return gathered(run_in_child(_PARSER, "decode", data, encoded), decoded_size)

    def tensor_at(dataset: Dataset, start: int) -> Tensor:
        is_mapped, end = dataset.offset is not None, start + dataset.size

        def pieces() -> tuple[Bytes]:
            verify()
            return ((data if is_mapped else decoded())[start:end],)

        is_bfloat16 = dataset.type == "|V2"
        code = "u2" if is_bfloat16 else dataset.type[1:]
        layout = Layout(code, dataset.shape, big_endian=is_mapped and dataset.type[0] == ">")
        size = len(data[start:end]) if is_mapped else dataset.size
        tensor = stored_tensor(path, dataset.name, layout, size, pieces)
        return replace(tensor, dtype=DTYPES["bfloat16"]) if is_bfloat16 else tensor

    tensors = []
    for dataset in datasets:
        if kind := dataset.problem:
            why = _WHY_UNUSABLE.get(kind, "")
            tensors.append(unusable(dataset.name, kind, dataset.shape, path, why))
        elif dataset.offset is not None:
            tensors.append(tensor_at(dataset, dataset.offset))
        else:
            tensors.append(tensor_at(dataset, decoded_size))
            if is_usable(tensors[-1]):
                encoded.append(dataset.name)
                decoded_size += dataset.size
    return Hdf5(tensors, labels)


def _list(data: memoryview) -> tuple[list[Dataset], dict[str, str]]:
    datasets, labels = [], {}
    for found in run_in_child(_PARSER, "list_contents", data):
        if isinstance(found, Label):
            labels[found.group] = found.name
        else:
            datasets.append(found)
            check_count(len(datasets))
    limit = MAX_EXPANSION + MAX_DEFLATION * len(data)
    if sum(dataset.size for dataset in datasets) > limit:
        raise UserError(f"its datasets are over the limit of {limit:,} bytes")
    return datasets, labels
