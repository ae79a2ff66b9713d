"""ONNX: the initialisers and Constant nodes of the graph, its subgraphs and the functions."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from ...binary.protobuf_view import MalformedError, MessageView
from ...errors import UserError
from ...files import Bytes, Files
from ..dtypes import DTYPES
from ..limits import MAX_HEADER, check_count, unusable
from ..sidecars import sidecar
from ..tensor import Tensor
from .onnx_scales import ScaleFinder
from .onnx_schema import SCHEMA
from .onnx_tensor import TensorReader

MAX_NESTING = 64  # graphs within graphs
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))  # every byte of a varint but its last

Scope = tuple[str, ...]  # the function and the subgraphs that a tensor is in


def read(files: Files, path: str) -> list[Tensor]:
    """Return the model's tensors. Those whose names repeat get their scope in front."""
    collector = _Collector(path, cache(lambda location: files.map(sidecar(files, path, location))))
    collector.model(files.map(path))
    uses = Counter(tensor.name for tensor, _ in collector.found)
    scales = collector.scales.names(uses)
    tensors = []
    for tensor, scope in collector.found:
        if tensor.name in scales and tensor.dtype.is_float:
            tensor = replace(tensor, is_scale=True)
        if uses[tensor.name] > 1:
            tensor = replace(tensor, name="/".join((*scope, tensor.name)))
        tensors.append(tensor)
    return tensors


class _ExternalDataError(Exception):
    """Ends the search at the first tensor whose data is in another file."""


def has_external_data(data: Bytes) -> bool:
    """Return whether the model keeps the data of any tensor in another file."""

    def stop(location: str) -> memoryview:
        raise _ExternalDataError

    try:
        _Collector("", stop).model(data)
    except _ExternalDataError:
        return True
    return False


class _Collector:
    """Walks a model, and collects each tensor with its scope."""

    def __init__(self, path: str, map_external: Callable[[str], memoryview]) -> None:
        self._path, self._reader = path, TensorReader(path, map_external)
        self._functions: set[tuple[str, str]] = set()
        self._name_bytes = 0
        self.found: list[tuple[Tensor, Scope]] = []
        self.scales = ScaleFinder()

    def model(self, data: Bytes) -> None:
        try:
            model = MessageView(SCHEMA, "Model", data)
            if "graph" not in model:
                raise MalformedError
            functions = list(model["functions"])
            self._functions = {(function["domain"], function["name"]) for function in functions}
            self._graph(model["graph"], ())
            for function in functions:
                self._function(function)
        except MalformedError:
            raise UserError("is cut short, damaged or not an ONNX model") from None

    def _graph(self, graph: MessageView, scope: Scope) -> None:
        if len(scope) // 2 > MAX_NESTING:
            raise UserError(f"nests graphs more than {MAX_NESTING} deep, which is the limit")
        for proto in graph["initialisers"]:
            self._add(self._reader.dense(proto["name"], proto), scope)
        for proto in graph["sparse_initialisers"]:
            self._add(self._reader.sparse(proto["values"]["name"], proto), scope)
        for node in graph["nodes"]:
            self._node(node, scope)

    def _function(self, function: MessageView) -> None:
        name = ".".join(filter(None, (function[part] for part in ("domain", "name", "overload"))))
        self._arguments(name, function["defaults"], ())
        for node in function["nodes"]:
            self._node(node, (name,))

    def _node(self, node: MessageView, scope: Scope) -> None:
        self.scales.visit(op_type := node["op_type"], node)
        if "attributes" not in node:
            return
        output, operator = node["last_output"], (node["domain"], op_type)
        if operator in self._functions:
            self._arguments(output, node["attributes"], scope)
        for attribute in node["attributes"]:
            inner = (*scope, output, attribute["name"])
            if operator in (("", "Constant"), ("ai.onnx", "Constant")):
                self._add(self._constant(output, attribute), scope)
            if "graph" in attribute:
                self._graph(attribute["graph"], inner)
            for index, graph in enumerate(attribute["graphs"]):
                self._graph(graph, (*inner, str(index)))

    def _arguments(self, owner: str, attributes: Iterable[MessageView], scope: Scope) -> None:
        """Add the tensors passed to a function, whose Constant nodes only refer to them."""
        for attribute in attributes:
            if "tensor" in attribute:
                name = f"{owner}/{attribute['name']}"
                self._add(self._reader.dense(name, attribute["tensor"]), scope)

    def _constant(self, name: str, attribute: MessageView) -> Tensor | None:
        from_list, float32, int64 = self._reader.from_list, DTYPES["float32"], DTYPES["int64"]
        match None if attribute["reference"] else attribute["name"]:
            case "value":
                return self._reader.dense(name, attribute["tensor"])
            case "sparse_value":
                return self._reader.sparse(name, attribute["sparse_tensor"])
            case "value_float":  # writers that follow proto3 leave out a zero
                return from_list(name, float32, (), attribute.raw("float") or [bytes(4)])
            case "value_int":
                return from_list(name, int64, (), attribute.raw("int") or [bytes(1)])
            case "value_floats":
                parts = attribute.raw("floats")
                return from_list(name, float32, (sum(map(len, parts)) // 4,), parts)
            case "value_ints":
                parts = attribute.raw("ints")
                count = len(b"".join(parts).translate(None, _CONTINUATION_BYTES))
                return from_list(name, int64, (count,), parts)
            case "value_string":
                return unusable(name, "string", (), self._path)
            case "value_strings":
                return unusable(name, "string", (len(attribute.raw("strings")),), self._path)
        return None

    def _add(self, tensor: Tensor | None, scope: Scope) -> None:
        if tensor:
            self.found.append((tensor, scope))
            check_count(len(self.found))
            self._name_bytes += sum(map(len, scope), len(tensor.name))
            if self._name_bytes > MAX_HEADER:
                raise UserError(f"has over {MAX_HEADER:,} bytes of names, which is the limit")
