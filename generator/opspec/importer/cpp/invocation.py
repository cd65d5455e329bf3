"""A call that is being translated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.flow import Flow
from opspec.importer.cpp.hazards import in_any_order
from opspec.importer.cpp.values import Place, Value, type_name
from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import parse_expression, text

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator


@dataclass(frozen=True)
class Argument:
    value: Value
    place: Place | None = None  # where it is kept, if the callee could change it


@dataclass(kw_only=True)
class Invocation:
    translator: Translator
    name: str
    scope: str = ""  # the innermost namespace or class that the call names
    nodes: Sequence[Node] = ()
    template: Sequence[Node] = ()
    given: Sequence[Argument] = field(default=())  # before those of `nodes`: a method's receiver
    is_last: bool = False  # the adapter does nothing after it but return
    is_returned: bool = False  # it is all of a `return` statement

    @property
    def flow(self) -> Flow:
        return self.translator.flow

    @functools.cached_property
    def arguments(self) -> list[Argument]:
        """They are evaluated when they are first asked for, which a macro never does."""
        return [*self.given, *in_any_order(self.translator, self.translator.argument, self.nodes)]

    @property
    def values(self) -> list[Value]:
        return [argument.value for argument in self.arguments]

    def template_value(self, position: int) -> Value:
        return self.translator.value(parse_expression(text(self.template[position])))

    def store(self, position: int, value: Value) -> None:
        place = self.arguments[position].place
        if place is None:
            raise Untranslatable(f"`{self.name}` changes something that is not a variable")
        self.translator.store(place, value)

    def passed_to(self, primitive: Primitive) -> Value | None:
        """A primitive takes its arguments by position, so a call with another number of them fails as a list does."""
        try:
            return primitive(self)
        except (IndexError, ValueError):
            raise self.misfit() from None

    def misfit(self) -> Untranslatable:
        return Untranslatable(f"`{self.name}` is not known for ({', '.join(map(type_name, self.values))})")


# What the translator itself knows a function or a method to do. None says that it is not for these arguments.
Primitive = Callable[[Invocation], Value | None]
