"""Rewrites an expression so that C++ meets its errors in the order that Python does.

Python evaluates operands and arguments from the left. C++ leaves the order open, but for `&&`, `||`, `?:`, a braced
list, and the object of a method. The order shows only where two parts can raise different errors. There the earlier
part is given a name in a statement of its own. Where that happens in a part that is not always evaluated, the
condition or the loop around it becomes a statement too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace

from opspec.emit.cpp.bounds import Bounds
from opspec.emit.cpp.names import unused_name
from opspec.lang import ir, types
from opspec.lang.builtins import NEVER, BuiltinName, ErrorKind, ErrorKinds, Syntax
from opspec.lang.check.conversions import negation
from opspec.lang.loops import as_loop, assignment
from opspec.lang.records import record
from opspec.lang.types import Kind, Type
from opspec.runtime.backports import assert_never

# What a temporary is called, after the built-in that gives its value or else after its type.
_NAMES_BY_BUILTIN: dict[str, str] = {
    BuiltinName.ADD: "sum",
    BuiltinName.SUM: "sum",
    BuiltinName.SUBTRACT: "difference",
    BuiltinName.MULTIPLY: "product",
    BuiltinName.PROD: "product",
    BuiltinName.DIVIDE: "quotient",
    BuiltinName.FLOOR_DIVIDE: "quotient",
    BuiltinName.CEIL_DIV: "quotient",
    BuiltinName.MODULO: "remainder",
    BuiltinName.WRAP_DIM: "axis",
    BuiltinName.ITEM: "item",
}
_NAMES_BY_REDUCTION = {ir.Reduction.LIST: "items", ir.Reduction.ANY: "holds_for_any", ir.Reduction.ALL: "holds_for_all"}
_NAMES_BY_KIND = {Kind.LIST: "items", Kind.BOOL: "holds", Kind.TENSOR: "tensor", Kind.DTYPE: "dtype"}


@record
class Ordered:
    """An expression as statements to run first, and a value to evaluate after them."""

    value: ir.Expr
    raises: ErrorKinds = NEVER  # what the value can raise
    before: ir.Block = ()
    raises_before: ErrorKinds = NEVER  # what the statements can raise

    @property
    def raises_anywhere(self) -> ErrorKinds:
        return self.raises | self.raises_before


def _order_shows(first: ErrorKinds, second: ErrorKinds) -> bool:
    """Whether a caller could tell which of two parts raised. Each check has a message of its own."""
    if not first or not second:
        return False
    either = first | second
    return len(either) > 1 or ErrorKind.CHECK in either


def _all_failures(parts: Sequence[Ordered]) -> ErrorKinds:
    return NEVER.union(*(part.raises_anywhere for part in parts))


def values_of(parts: Sequence[Ordered]) -> tuple[ir.Expr, ...]:
    return tuple([part.value for part in parts])


def statements_of(parts: Sequence[Ordered]) -> ir.Block:
    return tuple([statement for part in parts for statement in part.before])


def _built_from(parts: Sequence[Ordered], value: ir.Expr, own: ErrorKinds = NEVER) -> Ordered:
    """A value that is made of the values of these parts, which are in order already."""
    raises, raises_before = own, NEVER
    before: list[ir.Statement] = []
    for part in parts:
        raises |= part.raises
        before += part.before
        raises_before |= part.raises_before
    return Ordered(value, raises, tuple(before), raises_before)


def _suggested_name(node: ir.Expr) -> str:
    match node:
        case ir.Call(function=function):
            return f"{function.name}_result"
        case ir.Apply(builtin=builtin, args=(ir.Var(name=tensor), _)) if builtin.name == BuiltinName.SIZE:
            return f"{tensor}_size"
        case ir.Apply(builtin=builtin) if builtin.name in _NAMES_BY_BUILTIN and not node.type.is_list:
            return _NAMES_BY_BUILTIN[builtin.name]
        case _:
            return _NAMES_BY_KIND.get(node.type.kind, "value")


def _is_method_of_one_argument(node: ir.Apply) -> bool:
    """Whether the C++ is `object.method(argument)`, in which the object comes first."""
    return len(node.args) == 2 and node.builtin.syntax is Syntax.METHOD and node.builtin.cpp == node.builtin.rule


class OperandOrder:
    """Orders the expressions of one function."""

    def __init__(self, bounds: Bounds, taken: set[str]) -> None:
        self.temporaries: set[str] = set()
        self._bounds = bounds
        self._taken = taken
        self._uses: Counter[str] = Counter()

    def ordered(self, node: ir.Expr) -> Ordered:
        match node:
            case ir.Var() | ir.Const() | ir.InFamilies() | ir.Gate():
                return Ordered(node)
            case ir.Apply():
                parts = self.operands(node.args, cpp_keeps_order=_is_method_of_one_argument(node))
                value = replace(node, args=values_of(parts)) if statements_of(parts) else node
                return _built_from(parts, value, self._bounds.failures(node))
            case ir.Call():
                parts = self.operands(node.args, cpp_keeps_order=False)
                call = replace(node, args=values_of(parts)) if statements_of(parts) else node
                return _built_from(parts, call, node.function.raises)
            case ir.ListOf():
                parts = self.operands(node.items, cpp_keeps_order=True)
                return _built_from(parts, replace(node, items=values_of(parts)) if statements_of(parts) else node)
            case ir.IsNone() | ir.Member():
                part = self.ordered(node.value)
                return _built_from([part], replace(node, value=part.value) if part.before else node)
            case ir.Conditional():
                return self._conditional(node)
            case ir.Logic():
                return self._logic(node)
            case ir.Comprehension():
                return self._comprehension(node)
            case _:
                assert_never(node)

    def operands(self, nodes: Sequence[ir.Expr], *, cpp_keeps_order: bool, names: Sequence[str] = ()) -> list[Ordered]:
        """Expressions that Python evaluates one after another. `names` are for the temporaries that they may need."""
        parts = [
            self.loop_into(node, self._temporary(names[index], node.type))
            if names and isinstance(node, ir.Comprehension)
            else self.ordered(node)
            for index, node in enumerate(nodes)
        ]
        return self.in_sequence(parts, cpp_keeps_order=cpp_keeps_order, names=names)

    def in_sequence(
        self, parts: Sequence[Ordered], *, cpp_keeps_order: bool, names: Sequence[str] = (), early: Container[int] = ()
    ) -> list[Ordered]:
        """Names each part that C++ might otherwise evaluate too late, and those whose indices are in `early`."""
        if not any(part.raises for part in parts):
            return list(parts)
        to_name = set()
        overtaking = NEVER  # the errors of later parts that C++ might meet first
        for index in reversed(range(len(parts))):
            part = parts[index]
            if part.raises and (index in early or _order_shows(part.raises, overtaking)):
                to_name.add(index)
            overtaking |= part.raises_before
            if index in to_name or not cpp_keeps_order:
                overtaking |= part.raises
        return [
            self.named(part, names[index] if names else None) if index in to_name else part
            for index, part in enumerate(parts)
        ]

    def named(self, part: Ordered, wanted: str | None) -> Ordered:
        statements: list[ir.Statement] = list(part.before)
        value = self._evaluated(part.value, wanted, statements)
        return Ordered(value=value, before=tuple(statements), raises_before=part.raises_anywhere)

    def _evaluated(self, node: ir.Expr, wanted: str | None, statements: list[ir.Statement]) -> ir.Expr:
        """Adds the statements that evaluate the node, and gives what then stands for it."""
        if isinstance(node, ir.Var | ir.Const):
            return node
        # A launch's conversions have no type that a variable could have, and calls and launches want these lists as
        # they are written. So their insides are named.
        if isinstance(node, ir.Apply) and (
            node.type in (types.WRAPPED, types.WRAPPED_LIST, types.HOST) or node.type.kind in types.C_TYPES
        ):
            return replace(node, args=tuple(self._evaluated(arg, wanted, statements) for arg in node.args))
        if isinstance(node, ir.ListOf) and node.type.item in (Kind.BOOL, Kind.SCALAR, Kind.DTYPE):
            return replace(node, items=tuple(self._evaluated(item, None, statements) for item in node.items))
        variable = self._temporary(wanted or _suggested_name(node), node.type)
        statements.append(assignment(variable, node))
        return variable

    def _temporary(self, wanted: str, kind: Type) -> ir.Var:
        self._uses[wanted] += 1
        if self._uses[wanted] > 1:
            wanted = f"{wanted}_{self._uses[wanted]}"
        name = unused_name(wanted, self._taken, "_value")
        self._taken.add(name)
        self.temporaries.add(name)
        return ir.Var(kind, name, kind)

    # Parts that are not always evaluated

    def _ordered_if(self, node: ir.Expr, test: ir.Expr, outcome: bool) -> Ordered:
        with self._bounds.scope():
            self._bounds.note_outcome(test, outcome)
            return self.ordered(node)

    def _conditional(self, node: ir.Conditional) -> Ordered:
        test = self.ordered(node.test)
        then = self._ordered_if(node.then, node.test, outcome=True)
        otherwise = self._ordered_if(node.otherwise, node.test, outcome=False)
        parts = [test, then, otherwise]
        if not then.before and not otherwise.before:
            return _built_from(parts, replace(node, test=test.value, then=then.value, otherwise=otherwise.value))
        chosen = self._temporary("chosen", node.type)
        branches = ir.If(test.value, _assigning(chosen, then), _assigning(chosen, otherwise))
        return Ordered(value=chosen, before=(*test.before, branches), raises_before=_all_failures(parts))

    def _logic(self, node: ir.Logic) -> Ordered:
        goes_on_if = node.operator is ir.Connective.AND
        parts = []
        with self._bounds.scope():
            for operand in node.operands:
                parts.append(self.ordered(operand))
                self._bounds.note_outcome(operand, goes_on_if)

        # An operand that needs statements starts a new run. Within a run, the operator keeps the order.
        runs: list[list[Ordered]] = []
        for part in parts:
            if part.before or not runs:
                runs.append([])
            runs[-1].append(part)
        first, *later = (_joined(node, run) for run in runs)
        if not later:
            return first
        holds = self._temporary("holds", types.BOOL)
        goes_on = holds if goes_on_if else negation(holds)
        statements = (*_assigning(holds, first), *(ir.If(goes_on, _assigning(holds, run), ()) for run in later))
        return Ordered(value=holds, before=statements, raises_before=_all_failures(parts))

    def _comprehension(self, node: ir.Comprehension) -> Ordered:
        return self.loop_into(node, self._temporary(_NAMES_BY_REDUCTION[node.reduction], node.type))

    def loop_into(self, node: ir.Comprehension, result: ir.Var) -> Ordered:
        """Every comprehension becomes a loop, which reads better in C++ than a lambda does."""
        source = self.ordered(node.source)
        test = self.ordered(node.test or ir.TRUE)
        item = self._ordered_if(node.item, node.test or ir.TRUE, outcome=True)
        rest = replace(node, source=source.value, test=node.test and test.value, item=item.value)
        statements = (*source.before, *as_loop(rest, result, test.before, item.before))
        return Ordered(value=result, before=statements, raises_before=_all_failures([source, test, item]))


def _assigning(variable: ir.Var, part: Ordered) -> ir.Block:
    return (*part.before, assignment(variable, part.value))


def _joined(node: ir.Logic, run: Sequence[Ordered]) -> Ordered:
    return run[0] if len(run) == 1 else _built_from(run, replace(node, operands=values_of(run)))
