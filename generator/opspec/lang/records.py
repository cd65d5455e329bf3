"""The decorator that the IR's nodes and the model's classes are defined with."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from typing import Any, ParamSpec, TypeVar

from opspec.runtime.backports import dataclass_transform

_Class = TypeVar("_Class")
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[_Class]) -> type[_Class]:
    """Does what `@dataclass(frozen=True, slots=True)` does, in a sixth of the time.

    `dataclass` compiles six methods for each class whenever opspec starts, which came to a fifth of a short run. Here
    only `__init__` is compiled, when it is first called. Give the class a docstring, or `dataclass` makes one up.
    """
    made = dataclass(slots=True, init=False, eq=False, repr=False)(cls)
    declared = fields(made)  # type: ignore[arg-type]
    names = [each.name for each in declared if each.compare]
    compared = operator.attrgetter("__class__", *names)

    def first_init(self: _Class, *args: object, **kwargs: object) -> None:
        init = _compiled_init(made, declared)
        setattr(made, "__init__", init)  # noqa: B010
        init(self, *args, **kwargs)

    def equals(self: object, other: object) -> bool:
        return type(self) is type(other) and compared(self) == compared(other)

    def hashed(self: object) -> int:
        return hash(compared(self))

    def shown(self: object) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({values})"

    methods: dict[str, object] = {"__init__": first_init, "__setattr__": _refuse_change, "__delattr__": _refuse_change}
    methods |= {"__eq__": equals, "__hash__": hashed, "__repr__": shown}
    for name, method in methods.items():
        if name not in vars(cls):
            setattr(made, name, method)
    return made


class Remembering:
    """A record of this class has a `__dict__`, so it can keep what a `cached_property` or `remembered` works out."""

    @functools.cached_property
    def remembered_results(self) -> dict[object, Any]:
        return {}


def remembered(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Keeps each result in the first argument, a `Remembering`. The others count by identity, as hashing walks them."""

    @functools.wraps(function)
    def recalling(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        assert isinstance(args[0], Remembering) and not kwargs
        results: dict[object, tuple[_Result, object]] = args[0].remembered_results
        key = (function, *map(id, args))
        if key not in results:
            results[key] = function(*args, **kwargs), args[1:]  # While these live, nothing else has their ids.
        return results[key][0]

    return recalling


def _refuse_change(self: object, name: str, value: object = None) -> None:
    raise FrozenInstanceError(f"cannot change the field {name!r} of a {type(self).__name__}")


def _compiled_init(cls: type, declared: tuple[Field[object], ...]) -> Callable[..., None]:
    """It fills each slot through the slot's own descriptor, since the class refuses assignment."""
    scope: dict[str, object] = {"MISSING": MISSING}
    positional: list[str] = []
    keywords: list[str] = []
    body = []
    for each in declared:
        name = each.name
        scope |= {f"set_{name}": getattr(cls, name).__set__, f"default_{name}": each.default}
        has_default = each.default is not MISSING or each.default_factory is not MISSING
        (keywords if each.kw_only else positional).append(f"{name}=default_{name}" if has_default else name)
        if each.default_factory is MISSING:
            body.append(f"set_{name}(self, {name})")
        else:
            scope[f"make_{name}"] = each.default_factory
            body.append(f"set_{name}(self, make_{name}() if {name} is MISSING else {name})")
    parameters = [*positional, "*", *keywords] if keywords else positional
    exec(f"def __init__(self, {', '.join(parameters)}):\n    " + "\n    ".join(body or ["pass"]), scope)
    init = scope["__init__"]
    assert callable(init)
    return init
