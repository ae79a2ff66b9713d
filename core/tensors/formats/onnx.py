"""ONNX: the initialisers and Constant nodes of the graph, its subgraphs and the functions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ...errors import UserError
from ...files import Files
from ..dtypes import DTYPES
from ..limits import MAX_HEADER, check_count, unusable
from ..sidecars import sidecar
from ..tensor import Tensor
from .onnx_tensor import NAME, SPARSE_VALUES, TensorReader
from .wire import DAMAGED, Message

MAX_NESTING = 64  # graphs within graphs
# Field numbers, as in onnx.proto.
_MODEL_GRAPH, _MODEL_FUNCTIONS = 7, 25
_GRAPH_NODES, _GRAPH_INITIALISERS, _GRAPH_SPARSE = 1, 5, 15
_FUNCTION_NAME, _FUNCTION_NODES, _FUNCTION_DOMAIN = 1, 7, 10
_FUNCTION_DEFAULTS, _FUNCTION_OVERLOAD = 11, 13
_NODE_OUTPUTS, _NODE_TYPE, _NODE_ATTRIBUTES, _NODE_DOMAIN = 2, 4, 5, 7
_KEY, _FLOAT, _INT, _TENSOR, _GRAPH, _FLOATS, _INTS, _GRAPHS = 1, 2, 3, 5, 6, 7, 8, 11
_STRINGS, _REFERENCE, _SPARSE = 9, 21, 22
_CONTINUED = bytes(range(0x80, 0x100))  # every byte of a varint but its last


def read(files: Files, path: str) -> list[Tensor]:
    model = Message(files.map(path))
    if _MODEL_GRAPH not in model:
        raise UserError(DAMAGED)
    functions = list(model.messages(_MODEL_FUNCTIONS))
    reader = TensorReader(path, cache(lambda location: files.map(sidecar(files, path, location))))
    walk = _Walk(
        path, reader, {(f.text(_FUNCTION_DOMAIN), f.text(_FUNCTION_NAME)) for f in functions}
    )
    walk.graph(model.message(_MODEL_GRAPH), ())
    for function in functions:
        walk.function(function)
    uses = Counter(tensor.name for tensor, _ in walk.found)
    return [
        replace(tensor, name="/".join((*scope, tensor.name))) if uses[tensor.name] > 1 else tensor
        for tensor, scope in walk.found
    ]


class _Walk:
    """Collects each tensor, with its scope: the function and the subgraphs that it is in."""

    def __init__(self, path: str, reader: TensorReader, functions: set[tuple[str, str]]) -> None:
        self._path, self._reader, self._functions = path, reader, functions
        self.found: list[tuple[Tensor, tuple[str, ...]]] = []
        self._letters = 0

    def graph(self, graph: Message, scope: tuple[str, ...]) -> None:
        if len(scope) // 2 > MAX_NESTING:
            raise UserError(f"nests graphs more than {MAX_NESTING} deep, which is the limit")
        for proto in graph.messages(_GRAPH_INITIALISERS):
            self._add(self._reader.plain(proto.text(NAME), proto), scope)
        for proto in graph.messages(_GRAPH_SPARSE):
            self._add(self._reader.sparse(proto.message(SPARSE_VALUES).text(NAME), proto), scope)
        for node in graph.messages(_GRAPH_NODES):
            self._node(node, scope)

    def function(self, function: Message) -> None:
        parts = (_FUNCTION_DOMAIN, _FUNCTION_NAME, _FUNCTION_OVERLOAD)
        name = ".".join(filter(None, map(function.text, parts)))
        self._arguments(name, function.messages(_FUNCTION_DEFAULTS), ())
        for node in function.messages(_FUNCTION_NODES):
            self._node(node, (name,))

    def _node(self, node: Message, scope: tuple[str, ...]) -> None:
        if _NODE_ATTRIBUTES not in node:
            return
        output, operator = (
            node.text(_NODE_OUTPUTS),
            (node.text(_NODE_DOMAIN), node.text(_NODE_TYPE)),
        )
        if operator in self._functions:
            self._arguments(output, node.messages(_NODE_ATTRIBUTES), scope)
        for attribute in node.messages(_NODE_ATTRIBUTES):
            inner = (*scope, output, attribute.text(_KEY))
            if operator in (("", "Constant"), ("ai.onnx", "Constant")):
                self._add(self._constant(output, attribute), scope)
            if _GRAPH in attribute:
                self.graph(attribute.message(_GRAPH), inner)
            for index, graph in enumerate(attribute.messages(_GRAPHS)):
                self.graph(graph, (*inner, str(index)))

    def _arguments(self, owner: str, attributes: Iterator[Message], scope: tuple[str, ...]) -> None:
        """Tensors passed to a function, whose Constant nodes only refer to them."""
        for attribute in attributes:
            if _TENSOR in attribute:
                name = f"{owner}/{attribute.text(_KEY)}"
                self._add(self._reader.plain(name, attribute.message(_TENSOR)), scope)

    def _constant(self, name: str, attribute: Message) -> Tensor | None:
        listed, float32, int64 = self._reader.listed, DTYPES["float32"], DTYPES["int64"]
        match None if attribute.text(_REFERENCE) else attribute.text(_KEY):
            case "value":
                return self._reader.plain(name, attribute.message(_TENSOR))
            case "sparse_value":
                return self._reader.sparse(name, attribute.message(_SPARSE))
            case "value_float":  # writers that follow proto3 leave out a zero
                return listed(name, float32, (), attribute.parts(_FLOAT) or [bytes(4)])
            case "value_int":
                return listed(name, int64, (), attribute.parts(_INT) or [bytes(1)])
            case "value_floats":
                parts = attribute.parts(_FLOATS)
                return listed(name, float32, (sum(map(len, parts)) // 4,), parts)
            case "value_ints":
                parts = attribute.parts(_INTS)
                return listed(
                    name, int64, (len(b"".join(parts).translate(None, _CONTINUED)),), parts
                )
            case "value_string":
                return unusable(name, "string", (), self._path)
            case "value_strings":
                return unusable(name, "string", (len(attribute.parts(_STRINGS)),), self._path)
        return None

    def _add(self, tensor: Tensor | None, scope: tuple[str, ...]) -> None:
        if tensor:
            self.found.append((tensor, scope))
            check_count(len(self.found))
            self._letters += sum(map(len, scope), len(tensor.name))
            if self._letters > MAX_HEADER:
                raise UserError(f"has over {MAX_HEADER:,} bytes of names, which is the limit")
