"""What the adapters of one import share: helpers that have become rule functions, constants, and kernels."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from opspec.importer.cpp.construction import coerced
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.invocation import Argument, Invocation
from opspec.importer.cpp.operators import operation
from opspec.importer.cpp.prototypes import Prototypes
from opspec.importer.cpp.sharing import Shared, call_of, parameter_types, shared_function
from opspec.importer.cpp.sources import Constant, Function, Macro, Program
from opspec.importer.cpp.translator import Translator
from opspec.importer.cpp.values import Aggregate, Term, Value, constant
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.names import usable_name
from opspec.importer.syntax import parse_expression
from opspec.importer.templates import standard_library
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.types import Type
from opspec.spec.check.functions import why_not_a_constant
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Version

RELEASE = (2, 13)  # whose C++ is translated, where an entry's differs between releases of torch
_NUMBERS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT")
_FILLERS = ("DIM", "DIMS", "DIMENSION", "INDEX", "IDX", "NUM", "NUMS", "NUMBER", "SHAPE", "SIZE")
Signature = tuple[Function, tuple[Type, ...]]


class Library:
    def __init__(
        self, program: Program, release: Version, kernel: Callable[[str], Kernel | None], adapters: Iterable[str] = ()
    ) -> None:
        """Code is translated as it is for this release of torch. `adapters` are the names of the table's functions."""
        self.program = program
        self.release = release
        self.prototypes = Prototypes(kernel)
        self.kernel = self.prototypes.kernel
        self.adapters = frozenset(adapters)
        self.base_formats_only: frozenset[str] = frozenset()  # the adapters whose op refuses an internal format
        self.functions: dict[str, ir.Function] = {}
        self.constants: dict[str, ir.Const] = {}
        self.misfits: set[str] = set()  # the kernels that some launch does not fit the known prototype of
        self.steps = 0  # that the current adapter has taken to translate
        self._shared: dict[Signature, Shared | None] = {}
        self._values: dict[Constant | Macro, Value] = {}
        self._evaluating: list[Constant | Macro] = []

    def own_function(self, call: Invocation) -> Value | None:
        """A subclass knows more functions than the sources have."""
        return None

    # Constants

    def constant(self, translator: Translator, name: str, scope: str) -> Value | None:
        home = translator.frame.home
        found: Sequence[Constant | Macro] = self.program.constants.visible(name, scope, home)
        found = found or [each for each in self.program.macros.visible(name, "", home) if each.parameters is None]
        found = [each for each in found if self.release in each.home.releases]
        if not found:
            return None
        if found[0] not in self._values:
            self._values[found[0]] = self._evaluated(found[0])
        return self._values[found[0]]

    def _evaluated(self, definition: Constant | Macro) -> Value:
        if definition in self._evaluating:
            raise Untranslatable(f"the constant `{definition.name}` depends on itself")
        translator = Translator(self)
        self._evaluating.append(definition)
        try:
            with translator.within(ChainMap(), Frame(home=definition.home)):
                value = _value_of(translator, definition)
        finally:
            self._evaluating.pop()
        body = translator.flow.body
        if not all(isinstance(each, ir.Assign) and body.is_movable(each.name) for each in translator.flow.path.block):
            raise Untranslatable(f"the constant `{definition.name}` is more than a value")
        if isinstance(value, Term):
            return replace(value, expr=self._named(definition.name, body.inlined(value.expr)))
        return _inlined(value, translator)

    def _named(self, name: str, value: ir.Expr) -> ir.Expr:
        """The first constant of a name keeps it, and so does any other with the same value."""
        is_literal = isinstance(value, ir.Const) and value.type in (types.INT, types.FLOAT, types.STR)
        if not isinstance(value, ir.Const) or not is_literal or why_not_a_constant(name):
            return value
        if _only_spells(name, value):
            return replace(value, name="")
        named = replace(value, name=name)
        return named if self.constants.setdefault(name, named) == named else replace(value, name="")

    # Functions

    def call_shared(self, call: Invocation, function: Function, arguments: Sequence[Argument]) -> Value | None:
        """None if the function is to be translated in the caller."""
        kinds = None if function.name in self.adapters else parameter_types(call.translator, function, arguments)
        if kinds is None:
            return None
        if (function, kinds) not in self._shared:
            self._shared[function, kinds] = None  # for a call of itself
            self._shared[function, kinds] = shared_function(self, function, kinds)
        shared = self._shared[function, kinds]
        return None if shared is None else call_of(call, shared, arguments)

    def add(self, function: ir.Function) -> ir.Function:
        """Gives the function a name that is free, unless an equal one has been added."""
        stem = usable_name(function.name)
        name, number = stem, 1
        while name in self.functions or name in BUILTINS or standard_library().function(name):
            if self.functions.get(name) == replace(function, name=name):
                return self.functions[name]
            number += 1
            name = f"{stem}_{number}"
        self.functions[name] = replace(function, name=name)
        return self.functions[name]


def _only_spells(name: str, number: ir.Const) -> bool:
    """Whether the name says no more than the number, as `DIM_2`, `NUM_TWO` and `DIMENSION_2D` do."""
    words = [word for word in name.split("_") if word not in _FILLERS]
    spellings = ((str(each), f"{each}D", word) for each, word in enumerate(_NUMBERS) if each == number.value)
    return len(words) == 1 and words[0] in next(spellings, ())


def _value_of(translator: Translator, definition: Constant | Macro) -> Value:
    if isinstance(definition, Macro):
        body = parse_expression(definition.body)
        if body.type in ("binary_expression", "conditional_expression"):
            raise Untranslatable(f"the macro `{definition.name}` has no brackets, so its meaning depends on its place")
        return translator.value(body)
    if definition.value is None:
        return constant(definition.added, types.INT)
    if definition.value.type == "argument_list":
        value: Value = Aggregate(tuple(map(translator.value, definition.value.named_children)))
    else:
        value = translator.value(definition.value)
    value = coerced(translator, value, definition.type)
    if definition.added and isinstance(value, Term) and isinstance(value.expr, ir.Const):
        value = operation("+", Term(replace(value.expr, name="")), constant(definition.added, types.INT))
    return value


def _inlined(value: Value, translator: Translator) -> Value:
    if isinstance(value, Term):
        return replace(value, expr=translator.flow.body.inlined(value.expr))
    if isinstance(value, Aggregate):
        return replace(value, items=tuple(_inlined(item, translator) for item in value.items))
    return value
