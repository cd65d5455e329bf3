"""Types a rule's expression and turns it into the IR. Operators, lists and calls each have a module of their own."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from opspec.diagnostics import Fault, closest, suggest
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import calls, comparisons, lists, operators, overflow
from opspec.lang.check.conversions import apply, built, convert, present_when
from opspec.lang.check.names import check_name
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, too_deep
from opspec.lang.types import Type
from opspec.target.dtypes import ACL_CODES, DTYPES, find_dtype
from opspec.target.formats import FORMATS
from opspec.target.layouts import LAYOUTS, MEMORY_FORMATS

_SIGNATURES_SHOWN = 8
_LITERAL_TYPES = {bool: types.BOOL, int: types.INT, float: types.FLOAT, str: types.STR, type(None): types.NONE}

# By the type that is wanted and the type that is given.
_CONVERSION_HINTS = {
    (types.BOOL, types.INT): "compare it: `n != 0`",
    (types.INTS, types.INT): "put it in a list",
    (types.INTS, types.TENSOR): "add `.shape`",
    (types.DTYPE, types.TENSOR): "add `.dtype`",
    (types.INT, types.FLOAT): "use `//`, or convert it with `int(...)`",
    (types.DTYPE, types.STR): "leave out the quotes",
}


class Scope(Protocol):
    """The names that a rule can see."""

    may_act: bool  # whether its rules are steps, which can launch and write

    def lookup(self, name: str) -> ir.Expr | None:
        """Raises an empty `Fault` for a name whose own definition is faulty."""

    def is_unassigned(self, name: str) -> bool:
        """Whether it is a local that some path to here does not assign."""

    def names(self) -> Iterable[str]: ...

    def function(self, name: str) -> ir.Function | None: ...

    def function_names(self) -> Iterable[str]: ...

    def numbers(self, name: str) -> Mapping[ir.Value, int | None]:
        """An enum input's values, each with its number if it has one."""


class Typer:
    """Types the expressions of one snippet. It raises a `Fault` at the first thing that is wrong."""

    def __init__(self, scope: Scope, snippet: Snippet, present: frozenset[str] = frozenset()) -> None:
        self.scope = scope
        self.snippet = snippet
        self.fault = snippet.fault
        self.span = snippet.span
        self.present = present  # optionals that a guard has shown to be there
        self.loop_names: dict[str, ir.Expr] = {}
        self.repeating = False  # inside an operand that is printed more than once
        self._depth = 0

    def infer(self, node: ast.expr) -> ir.Expr:
        """The expression, with whatever type it has."""
        if self._depth >= MAX_DEPTH:
            raise too_deep(self.span(node))
        self._depth += 1
        try:
            return self._infer(node)
        finally:
            self._depth -= 1

    def _infer(self, node: ast.expr) -> ir.Expr:
        match node:
            case ast.Name():
                return self.name(node)
            case ast.Constant():
                return self._literal(node)
            case ast.Attribute():
                return calls.attribute(self, node)
            case ast.Call():
                return self.call(node)
            case ast.Compare():
                return comparisons.chain(self, node)
            case ast.BinOp():
                return operators.binary(self, node)
            case ast.UnaryOp():
                return operators.unary(self, node)
            case ast.BoolOp():
                return operators.logic(self, node)
            case ast.IfExp():
                return operators.conditional(self, node)
            case ast.List() | ast.Tuple():
                return lists.display(self, node)
            case ast.Subscript():
                return lists.subscript(self, node)
            case ast.ListComp() | ast.GeneratorExp():
                return lists.comprehension(self, node, ir.Reduction.LIST)
            case _:
                raise self.outside(node)

    def outside(self, node: ast.AST) -> Fault:
        """The fault for Python that is not part of the rule language."""
        if isinstance(node, ast.Starred):
            return self.fault("syntax", "`*` unpacks only inside a list", node, "pass the list itself")
        if isinstance(node, ast.Dict):
            hint = "write `{...}[key]`, `{...}.get(key, default)` or `key in {...}`; a function can give it a name"
            return self.fault("syntax", "a mapping is only for looking a key up", node, hint)
        return self.fault("syntax", "the rule language does not have this", node, "see docs/rules.md for what it has")

    # Fitting values to types

    def typed(self, node: ast.expr, wanted: Type) -> ir.Expr:
        """The expression as a value of the wanted type."""
        if wanted == types.DTYPE and isinstance(node, ast.Name) and not self.knows(node.id):
            return self.dtype(node)
        return self.fit(self.infer(node), wanted, node)

    def fit(self, value: ir.Expr, wanted: Type, node: ast.AST) -> ir.Expr:
        if converted := convert(value, wanted):
            return converted
        if not wanted.optional:
            self.need_present(value, node)
        if wanted == types.BOOL and value.type.is_list:
            hint = "compare its length: `len(items) > 0`"
        else:
            hint = _CONVERSION_HINTS.get((wanted.required, value.type), f"give a value of type {wanted}")
        raise self.fault("type", f"expected {wanted}, but this is {value.type}", node, hint)

    def need_present(self, value: ir.Expr, node: ast.AST) -> None:
        if value.type.optional and value.type != types.NONE:
            name = value.name if isinstance(value, ir.Var) else "value"
            hint = f"guard it: `... if {name} is not None else ...`"
            raise self.fault("unguarded-optional", f"`{ast.unparse(node)}` may be None here", node, hint)

    def storable(self, found: Type, node: ast.AST) -> Type:
        """The type that a name or a conditional has, given its value's."""
        if found == types.EMPTY_LIST:
            return types.INTS
        if str(found.required) in types.NAMED and not (found.optional and found.is_list):
            return found
        hint = "use it directly where it is needed"
        if found == types.NONE:
            hint = "state the type: `name: Tensor | None = None`"
        elif found.members:
            hint = "unpack it, as in `a, b = ...`, or pick one result with `[0]`"
        elif found == types.VOID:
            hint = "the call has no result, so write it as a statement"
        elif found.is_list and found.optional:
            hint = "write `value_or(items, [])`"
        raise self.fault("type", f"a value of type {found} cannot be chosen or named", node, hint)

    @contextmanager
    def assuming(self, test: ir.Expr, outcome: bool) -> Iterator[None]:
        """Inside, the optionals that this outcome of the test guards count as present."""
        before = self.present
        self.present |= present_when(test, outcome)
        try:
            yield
        finally:
            self.present = before

    # Calls

    def builtin(self, name: str, node: ast.AST, operands: Sequence[ast.expr], args: Sequence[ir.Expr] = ()) -> ir.Apply:
        """The built-in applied to the operands. `args` are their values, if those have been typed already."""
        args = args or [self.infer(operand) for operand in operands]
        if result := apply(name, *args, span=self.span(node)):
            if result.builtin.acts:
                self.need_steps(f"`{name}`", node)
            return overflow.guarded(result)
        for arg, operand in zip(args, operands, strict=True):
            self.need_present(arg, operand)
        given = [arg.type for arg in args]
        if set(given) == {types.INT, types.DTYPE}:
            hint = "an `int` argument holds a dtype's code: write `torch_code(...)` around the dtype"
        else:
            hint = "it takes " + "; ".join(_listed(each.params) for each in BUILTINS[name][:_SIGNATURES_SHOWN])
        shown = "-" if name == BuiltinName.NEGATE else name
        raise self.fault("type", f"`{shown}` cannot take {_listed(given)}", node, hint)

    def need_steps(self, what: str, node: ast.AST) -> None:
        if not self.scope.may_act:
            message = f"{what} does something on the device, so only steps can use it"
            raise self.fault("bad-call", message, node, "move it into the backend's `steps`")

    def call(self, node: ast.Call) -> ir.Expr:
        """A subclass overrides this to add functions of its own."""
        return calls.call(self, node)

    def arguments(self, node: ast.Call, callee: str, params: Sequence[ir.Parameter]) -> tuple[ir.Expr, ...]:
        """A value for each parameter: what the call gives, or else the default."""
        names = [param.name for param in params]
        given = self.snippet.match(node, callee, names, node.args, node.keywords)
        args = []
        for param in params:
            if param.name in given:
                args.append(self.typed(given[param.name], param.type))
            elif param.default is not None:
                args.append(param.default)
            else:
                hint = f"its parameters are {', '.join(names)}"
                raise self.fault("bad-call", f"`{callee}` needs `{param.name}`", node, hint)
        return tuple(args)

    # Names and literals

    def knows(self, name: str) -> bool:
        return name in self.loop_names or self.scope.lookup(name) is not None

    def new_name(self, name: str, node: ast.AST) -> None:
        check_name(name, self.span(node))

    def name(self, node: ast.Name) -> ir.Expr:
        """A spec's own names hide the language's."""
        name, span = node.id, self.span(node)
        value = self.loop_names.get(name) or self.scope.lookup(name)
        if isinstance(value, ir.Var):
            narrowed = value.type.required if value.name in self.present else value.type
            return ir.Var(narrowed, value.name, value.declared, span=span)
        if value is not None:
            return value
        if dtype := find_dtype(name):
            return ir.Const(types.DTYPE, dtype, span=span)
        if name in (BuiltinName.SOC, BuiltinName.JIT):
            return built(name, span=span)
        if name in ("true", "false"):
            return ir.Const(types.BOOL, name == "true", span=span)
        if name in FORMATS:
            return ir.Const(types.FORMAT, name, span=span)
        if name in ACL_CODES:
            return ir.Const(types.ACL_DTYPE, name, span=span)
        if name in MEMORY_FORMATS:
            return ir.Const(types.MEMORY_FORMAT, name, span=span)
        if name in LAYOUTS:
            return ir.Const(types.LAYOUT, name, span=span)
        if name.isupper() and (shared := self.scope.function(name)) and shared.constant:
            return replace(shared.constant, span=span)
        raise self._unknown(node)

    def _unknown(self, node: ast.Name) -> Fault:
        name = node.id
        if self.scope.is_unassigned(name):
            hint = "assign it before the branch, or in every branch"
            return self.fault("unknown-name", f"`{name}` is not assigned on every path to here", node, hint)
        candidates = [*self.loop_names, *self.scope.names()]
        if not closest(name, candidates) and closest(name, DTYPES):
            candidates = list(DTYPES)
        return self.fault("unknown-name", f"no input or value is named `{name}`", node, suggest(name, candidates))

    def dtype(self, node: ast.expr) -> ir.Const:
        name = ast.unparse(node)
        if found := find_dtype(name):
            return ir.Const(types.DTYPE, found, span=self.span(node))
        hint = suggest(name, [*DTYPES, *self.scope.names()])
        raise self.fault("unknown-dtype", f"no dtype is named `{name}`", node, hint)

    def _literal(self, node: ast.Constant) -> ir.Const:
        value = node.value
        if not isinstance(value, int | float | str | None):
            raise self.outside(node)
        if isinstance(value, str):
            self.printable(value, node)
        elif value is not None and not _fits_64_bits(value):
            raise self.fault("bad-value", "this number does not fit in 64 bits", node, "use a smaller one")
        return ir.Const(_LITERAL_TYPES[type(value)], value, span=self.span(node))

    def printable(self, text: str, node: ast.AST) -> str:
        """The text, if a C string can hold it."""
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise self.fault("bad-value", "a C string cannot hold a NUL or a lone surrogate", node, "remove it")
        return text


def _fits_64_bits(number: float) -> bool:
    return number < overflow.INT_END if isinstance(number, int) else math.isfinite(number)


def _listed(given: Iterable[Type]) -> str:
    return ", ".join(map(str, given)) or "nothing"
