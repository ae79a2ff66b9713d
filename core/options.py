"""The base of the classes that hold a target's keys.

They are not dataclasses, because importing and creating those would take a sixth of a run that has
nothing to do.
"""

from functools import cache
from typing import Any, Self, dataclass_transform


@dataclass_transform(kw_only_default=True)
class BaseOptions:
    """A subclass declares each key as an annotated attribute, with a default unless it is required.

    An instance holds only the values that differ from the defaults.
    """

    def __init__(self, **values: Any) -> None:
        for key, value in values.items():
            if value != getattr(self, key, ...):
                setattr(self, key, value)
        self.validate()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(**{vars(self)})"

    @classmethod
    @cache
    def key_types(cls) -> dict[str, Any]:
        """Return the annotation of each key."""
        bases = reversed(cls.__mro__[:-1])  # all but `object`
        return {key: wanted for base in bases for key, wanted in base.__annotations__.items()}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes) if changes else self

    def validate(self) -> None:
        """Raise an error if the values do not go together."""
