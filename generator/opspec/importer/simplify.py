"""Gives a translated rule the spelling that a person would choose."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, overload

from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import negated_operands, negation
from opspec.lang.types import Type
from opspec.lower.socs import truth_on
from opspec.target.dtypes import DTYPES, Category
from opspec.target.socs import FAMILIES

_FOLDED: dict[str, Callable[[Any, Any], Any]] = {
    BuiltinName.ADD: operator.add,
    BuiltinName.SUBTRACT: operator.sub,
    BuiltinName.MULTIPLY: operator.mul,
    BuiltinName.EQUAL: operator.eq,
    BuiltinName.NOT_EQUAL: operator.ne,
    BuiltinName.LESS: operator.lt,
    BuiltinName.LESS_OR_EQUAL: operator.le,
    BuiltinName.GREATER: operator.gt,
    BuiltinName.GREATER_OR_EQUAL: operator.ge,
}
_NEUTRAL: dict[str, int] = {
    BuiltinName.ADD: 0,
    BuiltinName.SUBTRACT: 0,
    BuiltinName.MULTIPLY: 1,
    BuiltinName.FLOOR_DIVIDE: 1,
}
_CATEGORIES = {
    "is_integral": (Category.BOOL, Category.INTEGRAL),
    "is_floating": (Category.FLOATING,),
    "is_complex": (Category.COMPLEX,),
}


def simplified(expr: ir.Expr) -> ir.Expr:
    return ir.rewrite(expr, simpler)


def negated(test: ir.Expr) -> ir.Expr:
    if isinstance(test, ir.Const):
        return ir.Const(types.BOOL, not test.value)
    if isinstance(test, ir.Logic):
        # De Morgan's form reads better unless it puts a `not` before most operands.
        spread = negated_operands(test)
        assert isinstance(spread, ir.Logic)
        if 2 * sum(map(_is_not, spread.operands)) <= len(spread.operands):
            return spread
    return negation(test)


def chosen(test: ir.Expr, then: ir.Expr, otherwise: ir.Expr, kind: Type) -> ir.Expr:
    return _conditional(ir.Conditional(kind, test, then, otherwise))


def joined(connective: ir.Connective, *operands: ir.Expr) -> ir.Expr:
    return _logic(ir.Logic(types.BOOL, connective, operands))


@overload
def simpler(node: ir.Expr) -> ir.Expr: ...
@overload
def simpler(node: ir.Node) -> ir.Node: ...
def simpler(node: ir.Node) -> ir.Node:
    """One step, for a node whose children are as simple as they can be."""
    match node:
        case ir.Conditional():
            return _conditional(node)
        case ir.Logic():
            return _logic(node)
        case ir.Apply():
            return _application(node)
        case ir.IsNone(value=ir.Const(value=value)):
            return ir.Const(types.BOOL, (value is None) != node.negated)
        case ir.IsNone() if not node.value.type.optional and not isinstance(node.value, ir.Var):
            return ir.Const(types.BOOL, node.negated)
        case ir.IsNone(value=ir.Conditional() as choice):
            then, otherwise = (simpler(replace(node, value=each)) for each in (choice.then, choice.otherwise))
            return chosen(choice.test, then, otherwise, types.BOOL)
        case ir.IsNone(value=ir.Var() as name) if not name.declared.optional:
            return ir.Const(types.BOOL, node.negated)
        case ir.Member(value=ir.Const() as value):
            return ir.Const(types.BOOL, (value in node.options) != node.negated)
        case ir.Comprehension(reduction=ir.Reduction.LIST, test=None):
            return _comprehension(node)
    return node


def _is_not(test: ir.Expr) -> bool:
    return isinstance(test, ir.Apply) and test.builtin.name == BuiltinName.NOT


def _application(node: ir.Apply) -> ir.Expr:
    name = node.builtin.name
    match node.args:
        case (operand,) if name == BuiltinName.NOT:
            return negated(operand)
        case (value,) if name == BuiltinName.GIVEN and not value.type.optional:
            return value
        case (ir.Const(type=types.DTYPE, value=str(dtype)),) if name in _CATEGORIES:
            return ir.Const(types.BOOL, DTYPES[dtype].category in _CATEGORIES[name])
        case (ir.Const() as left, ir.Const() as right) if name in _FOLDED:
            return _folded(node, left, right)
        case (value, ir.Const(type=types.INT) as right) if node.type == types.INT and _NEUTRAL.get(name) == right.value:
            return value
        case (ir.Const(type=types.INT, value=0), value) if name == BuiltinName.ADD and node.type == types.INT:
            return value
        case (ir.ListOf(items=()), items) | (items, ir.ListOf(items=())) if name == BuiltinName.ADD:
            return items
        case (ir.ListOf() as first, ir.ListOf() as second) if name == BuiltinName.ADD:
            return ir.ListOf(node.type, first.items + second.items)
        case (ir.ListOf() as items,) if name == BuiltinName.LEN:
            return ir.Const(types.INT, len(items.items))
        case (ir.ListOf() as items, ir.Const(value=int(index))) if name == BuiltinName.ITEM:
            return items.items[index] if 0 <= index < len(items.items) else node
        case (ir.Apply(args=(tensor,)) as shape,) if _is(shape, BuiltinName.SHAPE) and name == BuiltinName.LEN:
            return rule("x.ndim", x=tensor)
        case (ir.Apply(args=(tensor,)) as shape, index) if _is(shape, BuiltinName.SHAPE) and name == BuiltinName.ITEM:
            return rule("x.shape[i]", x=tensor, i=index)
        case (ir.Apply(args=(dtype,)) as code, ir.Const(value=int(number))) if _is(code, "torch_code"):
            names = [each for each, known in DTYPES.items() if known.torch_code == number]
            if names and name in (BuiltinName.EQUAL, BuiltinName.NOT_EQUAL):
                return rule(f"a {name} {names[0]}", a=dtype)
    return node


def _is(node: ir.Expr, name: str) -> bool:
    return isinstance(node, ir.Apply) and node.builtin.name == name


def _folded(node: ir.Apply, left: ir.Const, right: ir.Const) -> ir.Expr:
    if left.type != right.type or left.value is None or right.value is None:
        return node
    if node.type != types.BOOL and (left.name or right.name or node.type != types.INT):
        return node
    value = _FOLDED[node.builtin.name](left.value, right.value)
    return ir.Const(node.type, value) if abs(value) < 2**63 else node


def _comprehension(node: ir.Comprehension) -> ir.Expr:
    """A copy of a list, item by item, is the list."""
    if isinstance(node.item, ir.Var) and node.item.name == node.name:
        return node.source
    match node.item, node.source:
        case ir.Apply(args=(whole, ir.Var(name=index))) as item, ir.Apply(args=(count,)) as source if (
            index == node.name and _is(source, BuiltinName.RANGE) and index not in ir.reads([whole])
        ):
            if _is(item, BuiltinName.SIZE) and count == rule("x.ndim", x=whole):
                return rule("x.shape", x=whole)
            if _is(item, BuiltinName.ITEM) and count == simpler(rule("len(x)", x=whole)):
                return whole
    return node


def _conditional(choice: ir.Conditional) -> ir.Expr:
    test, then, otherwise = choice.test, choice.then, choice.otherwise
    if not then.type.optional and not otherwise.type.optional:
        choice = replace(choice, type=choice.type.required)
    if test == ir.TRUE or then == otherwise:
        return then
    if test == ir.FALSE:
        return otherwise
    if choice.type == types.BOOL:
        if isinstance(otherwise, ir.Const):
            if otherwise.value:
                return joined(ir.Connective.OR, negated(test), then)
            return joined(ir.Connective.AND, test, then)
        if isinstance(then, ir.Const):
            if then.value:
                return joined(ir.Connective.OR, test, otherwise)
            return joined(ir.Connective.AND, negated(test), otherwise)
    if _is_not(test) or (isinstance(test, ir.IsNone) and not test.negated and _unwraps(otherwise, test.value)):
        return _conditional(ir.Conditional(choice.type, negation(test), otherwise, then))
    is_absent = isinstance(otherwise, ir.Const) and otherwise.value is None
    if isinstance(test, ir.IsNone) and test.negated and is_absent and _unwraps(then, test.value):
        return test.value
    if isinstance(otherwise, ir.Conditional) and otherwise.then == then:
        either = joined(ir.Connective.OR, test, otherwise.test)
        return ir.Conditional(choice.type, either, then, otherwise.otherwise)
    if isinstance(then, ir.Conditional) and then.otherwise == otherwise:
        return ir.Conditional(choice.type, joined(ir.Connective.AND, test, then.test), then.then, otherwise)
    return choice


def _unwraps(value: ir.Expr, optional: ir.Expr) -> bool:
    return value == optional or (
        isinstance(value, ir.Apply) and _is(value, BuiltinName.GIVEN) and value.args[0] == optional
    )


def _logic(logic: ir.Logic) -> ir.Expr:
    deciding = ir.Const(types.BOOL, logic.operator is ir.Connective.OR)
    operands: list[ir.Expr] = []
    for operand in _flattened(logic):
        if operand == deciding or (operands and negation(operand) in operands):
            return deciding
        if operand in operands or isinstance(operand, ir.Const):
            continue
        if operands and (both := _as_one(operands[-1], operand, logic.operator)):
            operands[-1] = both
        else:
            operands.append(operand)
    if len(operands) > 1:
        logic = replace(logic, operands=tuple(operands))
        return _as_families(logic) or logic
    return operands[0] if operands else negated(deciding)


def _flattened(logic: ir.Logic) -> list[ir.Expr]:
    operands: list[ir.Expr] = []
    for operand in logic.operands:
        if isinstance(operand, ir.Logic) and operand.operator is logic.operator:
            operands += operand.operands
        else:
            operands.append(operand)
    return operands


def _as_families(test: ir.Expr) -> ir.Expr | None:
    """Comparisons of SoCs as `soc in [...]`, if they take whole families."""
    families = []
    for family, socs in FAMILIES.items():
        outcomes = {truth_on(test, soc) for soc in socs}
        if None in outcomes or len(outcomes) > 1:
            return None
        if True in outcomes:
            families.append(family)
    if len(families) in (0, len(FAMILIES)):
        return ir.Const(types.BOOL, bool(families))
    return ir.InFamilies(types.BOOL, tuple(families), negated=False)


def _as_one(first: ir.Expr, second: ir.Expr, connective: ir.Connective) -> ir.Expr | None:
    """`x == a or x == b` as `x in [a, b]`, and a CPU tensor with no axes as a CPU scalar."""
    is_and = connective is ir.Connective.AND
    left, right = _as_member(first), _as_member(second)
    if left and right and left.value == right.value and left.negated == right.negated == is_and:
        return replace(left, options=tuple(dict.fromkeys(left.options + right.options)))
    match first, second:
        case ir.Logic(operands=(ir.IsNone() as guard, one)), ir.Logic(operands=(again, other)) if guard == again:
            # Neither has the connective between them, which is flattened.
            return joined(first.operator, guard, joined(connective, one, other))
    for one, other in ((first, second), (second, first)):
        if not is_and:
            one, other = negation(one), negation(other)
        if isinstance(one, ir.Apply) and _is(one, ".is_cpu") and other == rule("x.ndim == 0", x=one.args[0]):
            return rule("x.is_cpu_scalar" if is_and else "not x.is_cpu_scalar", x=one.args[0])
    return None


def _as_member(test: ir.Expr) -> ir.Member | None:
    match test:
        case ir.Member():
            return test
        case ir.Apply(args=(value, ir.Const() as option)) if value.type not in (types.SOC, types.BOOL):
            if test.builtin.name in (BuiltinName.EQUAL, BuiltinName.NOT_EQUAL):
                return ir.Member(types.BOOL, value, (option,), negated=test.builtin.name == BuiltinName.NOT_EQUAL)
    return None
