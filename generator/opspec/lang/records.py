"""The decorator that the IR's nodes and the model's classes are defined with."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, fields
from typing import TypeVar, dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[_Class]) -> type[_Class]:
    """Does what `@dataclass(frozen=True, slots=True)` does, in about a quarter less time.

    `dataclass` compiles an `__eq__`, a `__hash__` and a `__repr__` for each class whenever opspec starts, and these
    need no compiling. Give the class a docstring too, or `dataclass` spends more time making one up.
    """
    made = dataclass(frozen=True, slots=True, eq=False, repr=False)(cls)
    names = [each.name for each in fields(made) if each.compare]  # type: ignore[arg-type]
    compared = operator.attrgetter("__class__", *names)

    def equals(self: object, other: object) -> bool:
        return type(self) is type(other) and compared(self) == compared(other)

    def hashed(self: object) -> int:
        return hash(compared(self))

    def shown(self: object) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({values})"

    for name, method in (("__eq__", equals), ("__hash__", hashed), ("__repr__", shown)):
        if name not in vars(cls):
            setattr(made, name, method)
    return made
