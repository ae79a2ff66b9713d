"""Loads a pickle as plain data. Every class, function and dict in it becomes an inert record."""

import io
import pickle
from collections.abc import Iterable
from typing import Any, NamedTuple

from ....errors import UserError
from .opcodes import SafePickle, make_safe

MAX_DEPTH = 200
_STEPS_PER_OPCODE, _FREE_STEPS = 8, 100_000


class Budget:
    """Keeps the work on a pickle in proportion to its size, however often it reuses its parts."""

    def __init__(self, opcodes: int) -> None:
        self._steps = _FREE_STEPS + _STEPS_PER_OPCODE * opcodes

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise UserError("is a pickle whose shared parts would expand past the limit")


class Inert:
    """Stands in for a class or function, or for the result of calling one, and only takes notes."""

    __slots__ = ("_budget", "_fields", "args", "elements", "items", "module", "name", "state")
    __match_args__ = ("name", "args")

    def __init__(self, module: str, name: str, args: tuple[Any, ...], budget: Budget) -> None:
        self.module, self.name, self.args, self._budget = module, name, args, budget
        self.state: Any = None
        self.items: list[tuple[Any, Any]] = []  # if it is a kind of dict
        self.elements: list[Any] = []  # if it is a kind of list
        self._fields: dict[str, Any] | None = None

    def __call__(self, *args: Any) -> "Inert":
        self._budget.spend(len(args))
        result = Inert(self.module, self.name, args, self._budget)
        match result:
            case Inert("_reconstructor", (Inert() as kind, _, base)):  # protocols 0 and 1
                result.module, result.name, result.args = kind.module, kind.name, ()
                result.items = base.items if isinstance(base, Inert) else []
                result.elements = base if isinstance(base, list) else []
            case Inert("OrderedDict", (list() as pairs,)):  # Python 2
                self._budget.spend(len(pairs))
                result.args, result.items = (), [(key, value) for key, value in pairs]
        return result

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def extend(self, elements: Iterable[Any]) -> None:
        self.elements.extend(elements)


def fields(value: Any) -> dict[str, Any]:
    """Return the items of a pickled dict whose keys are text. Any other value has none."""
    if not isinstance(value, Inert):
        return {}
    if value._fields is None:
        value._budget.spend(len(value.items))
        value._fields = {key: item for key, item in value.items if isinstance(key, str)}
    return value._fields


class Pickle(NamedTuple):
    value: Any
    size: int  # in bytes; other data may follow it
    persistent_ids: list[Any]  # these name data that is kept outside the pickle
    budget: Budget


class _Unpickler(pickle.Unpickler):
    def __init__(self, safe: SafePickle, budget: Budget, tensors: dict[str, Inert]) -> None:
        # Latin-1 keeps every byte of the strings in which Python 2 stored arrays.
        super().__init__(io.BytesIO(safe.code), encoding="latin-1", buffers=safe.buffers)
        self.persistent_ids: list[Any] = []
        self._budget, self._tensors = budget, tensors

    def find_class(self, module: str, name: str) -> Inert:
        return Inert(module, name, (), self._budget)

    def persistent_load(self, persistent_id: Any) -> Any:
        match persistent_id:
            # PyTorch's older formats add the source of each class.
            case ("module", Inert() as kind, *_) | (Inert() as kind, _, _):
                return kind
            case str() if persistent_id in self._tensors:
                return self._tensors[persistent_id]
        self.persistent_ids.append(persistent_id)
        return Inert("", "persistent_id", (persistent_id,), self._budget)


def load(data: memoryview, tensors: dict[str, Inert] | None = None) -> Pickle:
    """Load the pickle at the start of `data`. Its bytes and long strings are views of `data`.

    `tensors` gives the values of persistent ids, for a format that keeps its tensors elsewhere.
    """
    try:
        safe = make_safe(data.toreadonly())
        budget = Budget(safe.opcodes)
        unpickler = _Unpickler(safe, budget, tensors or {})
        return Pickle(unpickler.load(), safe.size, unpickler.persistent_ids, budget)
    except IndexError:
        raise UserError("is cut short or damaged: its pickle ends early") from None
    except MemoryError:
        raise UserError("has a pickle that is too large for the memory that is free") from None
    except (pickle.PickleError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise UserError(f"is damaged, or not a pickled checkpoint ({error!s:.100})") from None
