"""What the translator knows of the function that it is in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from opspec.importer.cpp.declarators import AUTO, CppType
from opspec.importer.cpp.sources import Function, Home
from opspec.importer.cpp.values import Value


@dataclass(kw_only=True)
class Frame:
    """A function, a lambda or a macro whose body is being translated."""

    home: Home = field(default_factory=Home)
    function: Function | None = None
    result: CppType = AUTO
    finish: Callable[[Value], None] | None = None  # emits the return. None in a helper whose caller goes on
    result_cell: int = -1  # which then takes the result
    is_last: bool = False  # the adapter does nothing after it but return
    in_macro: bool = False  # its nodes are in no file
    loops: int = 0
    can_jump: bool = False  # a `break` here would leave a `for` loop, and not a `switch` or a `do`
    type_arguments: Mapping[str, CppType] = field(default_factory=dict)
