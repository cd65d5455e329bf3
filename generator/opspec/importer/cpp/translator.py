"""Translates one C++ function by running it on symbols.

Each variable holds a value of `values.py`. What an adapter does to the device, and each value that it names, becomes a
statement of the rule language, and everything else is worked out on the way. Whatever has no translation raises
`Untranslatable`: nothing is guessed.
"""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.diagnostics import Span
from opspec.importer.cpp import calls, construction, containers, expressions, hazards, inlining, statements
from opspec.importer.cpp.conversions import as_term
from opspec.importer.cpp.declarators import AUTO, CppType, Declared
from opspec.importer.cpp.flow import Flow
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.guards import ALL_RELEASES
from opspec.importer.cpp.invocation import Argument
from opspec.importer.cpp.sources import Function
from opspec.importer.cpp.values import SKIPPED, Aggregate, Lambda, Place, Struct, Term, Unset, Unusable, Value, unusable
from opspec.importer.failure import Untranslatable
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Route

if TYPE_CHECKING:
    from opspec.importer.cpp.hand_overs import Caller
    from opspec.importer.cpp.library import Library

MAX_DEPTH = 160  # of expressions, blocks and calls, one inside another
MAX_STEPS = 20_000  # expressions and blocks, in one adapter and the helpers that it is the first to call
_MAX_ALIASES = 16
_PAIR_FIELDS = ("first", "second")


@dataclass(frozen=True)
class Note:
    """What the user should know about a translation."""

    text: str
    span: Span | None = field(default=None, compare=False)
    is_fault: bool = False  # of the C++
    differences: tuple[str, ...] = ()  # what `verify` calls its effects, if the spec does not do the same
    when: ir.Expr | None = None  # the calls that differ so, if not all
    route: Route | None = None  # on which they do, if not on every one


@dataclass(frozen=True)
class DispatchedCall:
    """A call of another op through the dispatcher, where autograd sees it."""

    name: str
    arguments: tuple[Value, ...]


class Translator:
    def __init__(self, library: Library, caller: Caller | None = None) -> None:
        self.library = library
        self.program = library.program
        self.caller = caller  # the entry whose adapter this is
        self.flow = Flow()
        self.prefers_table_helpers = False  # the vocabulary's account of op-plugin's helpers, to their sources
        self.skips_statements = False  # that have no translation; see skipping.py
        self.frame = Frame()
        self.scope: ChainMap[str, Place] = ChainMap()
        self.types: dict[str, CppType] = {}  # the aliases that functions declare
        self.notes: list[Note] = []
        self.dispatched: list[DispatchedCall] = []
        self.releases = ALL_RELEASES  # those that all the code so far is for
        self.active: list[Function] = []
        self.matched: set[ir.Expr] = set()  # the tensors that `check_match` has been asked about
        self.signed_indices: set[ir.Expr] = set()  # those of subscripts that may be negative
        self.dangling: set[ir.Expr] = set()  # the lists that an `IntArrayRef` has outlived
        self.stored: set[int] = set()  # the cells that have been assigned
        self.carried: dict[int, ir.Var] = {}  # by cell, the names that the loops around here carry
        self.filled: dict[int, ir.Var] = {}  # by cell, the index with which a loop around here fills a list
        self.pointers: dict[int, list[Place]] = {}  # by cell, the pointers, iterators and references into it
        self.fixed: dict[int, str] = {}  # the cells that may not be assigned, each with the reason
        self._cells = itertools.count()
        self._cell_types: dict[int, CppType] = {}
        self._depth = 0

    def note(
        self, text: str, *, is_fault: bool = False, differences: tuple[str, ...] = (), when: ir.Expr | None = None
    ) -> None:
        self.notes.append(Note(text, self.flow.span, is_fault, differences, when))

    def note_dispatch(self, name: str, arguments: Sequence[Value]) -> None:
        self.dispatched.append(DispatchedCall(name, tuple(arguments)))

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise Untranslatable(f"the code is nested more than {MAX_DEPTH} deep")
        self.library.steps += 1
        if self.library.steps > MAX_STEPS:
            raise Untranslatable("the function is too long once its helpers are put in")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def within(self, scope: ChainMap[str, Place], frame: Frame | None = None) -> Iterator[None]:
        outer = self.scope, self.frame, self.flow.span
        self.scope, self.frame = scope, frame or self.frame
        try:
            yield
        finally:
            self.scope, self.frame, self.flow.span = outer

    # What the other modules call one another through

    def value(self, node: Node, *, is_last: bool = False, is_returned: bool = False) -> Value:
        with self.deeper():
            return expressions.value(self, node, is_last=is_last, is_returned=is_returned)

    def argument(self, node: Node) -> Argument:
        place = expressions.place_of(self, node)
        return Argument(self.value(node) if place is None else self.load(place), place)

    def call(self, node: Node, *, is_last: bool, is_returned: bool) -> Value:
        return calls.call(self, node, is_last=is_last, is_returned=is_returned)

    def call_lambda(self, function: Lambda, values: Sequence[Value]) -> Value:
        return inlining.call_lambda(self, function, [Argument(value) for value in values])

    def run(self, nodes: Sequence[Node], after: Callable[[], None] | None = None, *, is_last: bool = False) -> None:
        with self.deeper():
            statements.run(self, nodes, after, is_last=is_last)

    def give_back(self, value: Value) -> None:
        """Returns from the current function."""
        frame = self.frame
        if self.flow.path.ended:
            return
        value = construction.coerced(self, value, frame.result)
        if frame.finish is not None:
            frame.finish(value)
        elif frame.loops:
            raise Untranslatable("a helper that cannot be shared returns from inside a loop")
        else:
            self.flow.path.cells[frame.result_cell] = self.flow.held(value, "")

    @property
    def has_stopped(self) -> bool:
        """Whether the current function does not get here."""
        path = self.flow.path
        return path.ended or self.frame.result_cell in path.cells

    # Variables

    def new_cell(self) -> int:
        return next(self._cells)

    def declare(self, name: str, value: Value, declared: CppType = AUTO) -> None:
        cell = self.new_cell()
        self._cell_types[cell] = declared
        self.flow.body.cell_names[cell] = name
        self.flow.path.cells[cell] = self.flow.held(value, name)
        self.scope[name] = Place(cell)

    def fix(self, names: Sequence[str], reason: str = "a part of a variable is changed through a reference") -> None:
        """Refuses any assignment to these variables."""
        self.fixed |= {self.scope[name].cell: reason for name in names if name in self.scope}

    def is_declared_as(self, place: Place, declared: CppType) -> bool:
        own = self._cell_types[place.cell]
        return not place.path and (own.name, own.arguments) == (declared.name, declared.arguments)

    def load(self, place: Place) -> Value:
        value = self.flow.path.cells.get(place.cell, Unset())
        if value is SKIPPED:
            raise unusable(value, "a value")
        for step in place.path:
            value = self.part_of(value, step)
        return value

    def part_of(self, whole: Value, step: str | ir.Expr) -> Value:
        if not isinstance(step, str):
            return containers.item_of(self.flow, whole, Term(step))
        if isinstance(whole, Struct) and step in whole.fields:
            return whole.fields[step]
        if isinstance(whole, Aggregate) and len(whole.items) == 2 and step in _PAIR_FIELDS:
            return whole.items[_PAIR_FIELDS.index(step)]
        raise unusable(whole, f"something with the field `{step}`")

    def store(self, place: Place, value: Value) -> None:
        if place.cell in self.filled and place.path == (self.filled[place.cell],):
            whole = Place(place.cell)
            self.store(whole, containers.appended(self.flow, as_term(self.load(whole)).expr, value))
            return
        if place.path:
            owner, step = Place(place.cell, place.path[:-1]), place.path[-1]
            self.store(owner, self._with_part(self.load(owner), step, value))
            return
        flow, cell = self.flow, place.cell
        if cell in self.fixed:
            raise Untranslatable(self.fixed[cell])
        for pointer in self.pointers.get(cell, ()):
            if pointer.cell in flow.path.cells and pointer.cell not in self.pointers:
                self.store(pointer, Unusable("a pointer or a reference is read after its target has changed"))
        value = construction.coerced(self, value, self._cell_types[cell])
        if self._cell_types[cell].is_writable_reference:
            hazards.note_rebinding(self, self.load(place), value)
        self.stored.add(cell)
        if cell in self.carried:
            statements.assign_carried(self, self.carried[cell], value)
        else:
            flow.path.cells[cell] = flow.held(value, flow.body.cell_names[cell])

    def _with_part(self, whole: Value, step: str | ir.Expr, value: Value) -> Value:
        if not isinstance(step, str):
            if step in self.signed_indices:
                hazards.guard_index(self, step)
            return containers.with_item(self.flow, whole, step, value)
        if not isinstance(whole, Struct) or step not in whole.fields:
            raise unusable(whole, f"something with the field `{step}`")
        for declared in self.struct_fields(whole.name) or ():
            if declared.names == (step,):
                value = construction.coerced(self, value, declared.type)
        return replace(whole, fields={**whole.fields, step: self.flow.held(value, step)})

    # Types

    def resolved_type(self, declared: CppType) -> CppType:
        """With no alias left at its top."""
        for _ in range(_MAX_ALIASES):
            meaning = self.frame.type_arguments.get(declared.name) or self.types.get(declared.name)
            if meaning is None:
                found = self.program.types.visible(declared.name, "", self.frame.home)
                meaning = found[0].alias if found else None
            if meaning is None or meaning.name == declared.name:
                break
            declared = replace(meaning, is_pointer=meaning.is_pointer or declared.is_pointer)
        return declared

    def struct_fields(self, name: str) -> tuple[Declared, ...] | None:
        found = self.program.types.visible(name, "", self.frame.home)
        return found[0].fields if found and found[0].alias is None else None

    def field_default(self, declared: Declared, *, zeroed: bool) -> Value:
        if declared.value is None:
            return construction.default_value(self, declared.type, zeroed=zeroed)
        return construction.coerced(self, self.value(declared.value), declared.type)
