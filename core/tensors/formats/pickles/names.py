"""Finds the tensors in a loaded pickle, and names each by the keys that lead to it."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from ....errors import UserError
from ...limits import MAX_HEADER, check_count
from .inert import MAX_DEPTH, Inert, Pickle, fields
from .numpy_arrays import is_array
from .torch_tensors import is_tensor

Children = Iterable[tuple[Any, Any]]  # keys and values; a key of _SAME adds nothing to the name
# For each TorchScript class, by its module and name, the names of its parameters and buffers.
ScriptClasses = Mapping[tuple[str, str], Set[str]]

_SAME = object()
_MAX_KEY = 1 << 16
# Calls that give their first argument, as far as its data goes.
_WRAPPERS = {
    *("_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter"),
    *("_rebuild_device_tensor_from_cpu_tensor", "_rebuild_device_tensor_from_numpy"),
    *("_rebuild_xla_tensor", "restore_type_tag", "build_tensorlist", "tuple", "list"),
}
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")
_CONVOLUTION_PARTS = ["weight", "bias", "scale", "zero_point"]


class Number(Inert):
    """A Python number that a module's `state_dict()` would give as a tensor of the type `name`."""


def named_tensors(loaded: Pickle, script_classes: ScriptClasses) -> list[tuple[str, Inert]]:
    """Return each tensor's name, and the call that would rebuild it."""
    search = _Search(loaded, script_classes)
    search.visit(loaded.value, [], 0)
    return search.found


class _Search:
    def __init__(self, loaded: Pickle, script_classes: ScriptClasses) -> None:
        self.found: list[tuple[str, Inert]] = []
        self._budget, self._script_classes = loaded.budget, script_classes
        self._name_bytes = 0
        # By id, the containers that are being searched, and those that proved to hold no tensor.
        # So a reference back to a parent is harmless, as is a tangle of settings.
        self._skipped: dict[int, Any] = {}

    def visit(self, value: Any, keys: list[str], depth: int) -> None:
        if id(value) in self._skipped:
            return
        if isinstance(value, Inert) and _is_leaf(value):
            self._add(keys, value)
            return
        if depth > MAX_DEPTH:
            raise UserError(f"has values nested more than {MAX_DEPTH} deep, which is the limit")
        self._skipped[id(value)], before = value, len(self.found)
        for position, (key, child) in enumerate(self._children(value)):
            self._budget.spend(1)
            if isinstance(child, (Inert, list, tuple)):
                self.visit(
                    child, keys if key is _SAME else [*keys, _text(key, position)], depth + 1
                )
        if len(self.found) > before:
            del self._skipped[id(value)]

    def _add(self, keys: list[str], call: Inert) -> None:
        self.found.append((name := ".".join(keys), call))
        check_count(len(self.found))
        self._budget.spend(len(keys))
        self._name_bytes += len(name)
        if self._name_bytes > MAX_HEADER:
            raise UserError(f"its tensors' names are over the limit of {MAX_HEADER:,} bytes")

    def _children(self, value: Any) -> Children:
        match value:
            case (str(), Inert() as array) if isinstance(value, tuple) and is_array(array):
                return [(_SAME, array)]  # Paddle pairs an array with the name of its variable
            case list() | tuple():
                return enumerate(value)
            case Inert(name, (wrapped, *_)) if name in _WRAPPERS:
                return [(_SAME, wrapped)]
            case Inert("Parameter" | "Variable", (), state=(data, _, _, _, _)):
                return [(_SAME, data)]  # before PyTorch 0.4; its gradient and flags follow
            case Inert("eval", ("data", scope)):  # how Paddle pickles a LoDTensor
                return [(_SAME, fields(scope).get("data"))]
            case Inert(
                "_rebuild_from_type" | "_rebuild_from_type_v2",
                (Inert() as rebuild, _, tuple() as args, state),
            ):
                # A subclass of Tensor has data of its own, or else wraps other tensors.
                wraps = rebuild.name == "_rebuild_wrapper_subclass"
                return [(_SAME, state if wraps else rebuild(*args))]
            case Inert("OptimizedModule", (original, *_)):  # from torch.compile
                return [("_orig_mod", original)]
            case Inert("reduce_graph_module", (attributes, *_)):  # from torch.fx
                return self._module_children(value, fields(attributes))
            case Inert() if "_parameters" in fields(value.state):
                return self._module_children(value, fields(value.state))
            case Inert(state=tuple() as state) if _is_quantised(value) and len(state) == 15:
                # A convolution pickles ten settings, then these four values, then its mode.
                named = dict(zip(_CONVOLUTION_PARTS, state[10:14], strict=True))
                return [*named.items(), *self._quantised_children(named)]
            case Inert() if (value.module, value.name) in self._script_classes:
                return self._script_children(value)
            case Inert():
                return _object_children(value)
        return ()

    def _module_children(self, module: Inert, state: Mapping[str, Any]) -> Children:
        """Yield what `state_dict()` would take from a pickled torch.nn.Module."""
        left_out = set()
        match state.get("_non_persistent_buffers_set"):
            case (list() as names) | Inert("set", (list() as names,)):
                self._budget.spend(len(names))
                left_out = {name for name in names if isinstance(name, str)}
        for part in _MODULE_PARTS:
            for key, child in fields(state.get(part)).items():
                yield key, None if key in left_out else child
        if _is_quantised(module):
            yield from self._quantised_children(state)

    def _quantised_children(self, state: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
        """Yield what a quantised module keeps in plain attributes."""
        for key, dtype in (("scale", "float32"), ("zero_point", "int64")):
            if isinstance(state.get(key), (int, float)):
                yield key, Number("", dtype, (state[key],), self._budget)
        match state.get("_packed_params"), state.get("param"):
            case Inert("ScriptObject", state=(packed, *_)), _:
                yield "_packed_params", packed
            case _, Inert("ScriptObject", state=(packed, *_)):  # of a recurrent layer
                yield "param", packed

    def _script_children(self, module: Inert) -> Children:
        """Return a TorchScript module's parameters, buffers and submodules."""
        if not (state := fields(module.state)):
            return _object_children(module)
        kept = self._script_classes[module.module, module.name]
        return [
            (key, child if key in kept or _is_script_object(child) else None)
            for key, child in state.items()
        ]


def _is_leaf(value: Inert) -> bool:
    if is_tensor(value):
        return value.name not in _WRAPPERS and not value.name.startswith("_rebuild_from_type")
    return is_array(value) or isinstance(value, Number)


def _is_quantised(module: Inert) -> bool:
    return module.module.startswith("torch.") and ".quantized" in module.module[:64]


def _is_script_object(value: Any) -> bool:
    return isinstance(value, Inert) and value.module.startswith("__torch__")


def _object_children(value: Inert) -> Iterator[tuple[Any, Any]]:
    """Yield the contents of a dict, of a named tuple, or of an object of an unknown class."""
    yield from value.items
    yield from enumerate(value.elements)
    if value.name == "persistent_id":
        return
    if len(value.args) == 1 and not isinstance(value.args[0], (list, tuple)):
        yield _SAME, value.args[0]
    else:
        yield from enumerate(value.args)
    if not value.items:  # a dict's attributes only repeat its items, or describe them
        yield _SAME, value.state


def _text(key: Any, position: int) -> str:
    """Return a key as a part of a name. Its position stands in for an object or a huge key."""
    match key:
        case str() if len(key) <= _MAX_KEY:
            return key
        case (memoryview() as data) | Inert("encode", (memoryview() as data, _)) if (
            len(data) <= _MAX_KEY
        ):
            return str(data, "utf-8", "replace")
        case Inert("encode", (str() as text, _)):
            return text[:_MAX_KEY]
        case int() | float() if abs(key) < 1e30:
            return str(key)
        case tuple() if 0 < len(key) <= 16 and all(isinstance(part, (str, int)) for part in key):
            return ".".join(_text(part, position) for part in key)
    return str(position)
