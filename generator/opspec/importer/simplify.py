"""Gives a translated rule the spelling that a person would choose."""

from dataclasses import replace

from opspec.importer.templates import rule
from opspec.importer.vocabulary import vocabulary
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import negation
from opspec.lang.unparse.expressions import defaulted_optional


def simplified(expr: ir.Expr) -> ir.Expr:
    return ir.rewrite(expr, _simpler)


def _simpler(node: ir.Node) -> ir.Node:
    """One step, for a node whose children are as simple as they can be."""
    if isinstance(node, ir.Conditional):
        node = _conditional(node)
    elif isinstance(node, ir.Logic):
        node = _logic(node)
    elif isinstance(node, ir.Apply) and node.builtin.name == BuiltinName.NOT:
        (operand,) = node.args
        if isinstance(operand, ir.IsNone) or _is_equality(operand):
            node = negation(operand)
    for rewrite in vocabulary().rewrites:
        parts: dict[str, ir.Expr] = {}
        if _matches(rewrite.pattern, node, parts):
            node = rule(rewrite.template, **parts)
    return node


def _conditional(choice: ir.Conditional) -> ir.Expr:
    if choice.test == ir.TRUE or choice.then == choice.otherwise:
        return choice.then
    if choice.test == ir.FALSE:
        return choice.otherwise
    if choice.then == ir.TRUE and choice.otherwise == ir.FALSE:
        return choice.test
    if isinstance(choice.otherwise, ir.Const) and choice.otherwise.value is None:
        return defaulted_optional(choice) or choice
    return choice


def _logic(logic: ir.Logic) -> ir.Expr:
    operands: list[ir.Expr] = []
    for operand in _flattened(logic):
        if operand in operands:
            continue
        if operands and logic.operator is ir.Connective.OR and (member := _one_of(operands[-1], operand)):
            operands[-1] = member
        else:
            operands.append(operand)
    return operands[0] if len(operands) == 1 else replace(logic, operands=tuple(operands))


def _flattened(logic: ir.Logic) -> list[ir.Expr]:
    operands: list[ir.Expr] = []
    for operand in logic.operands:
        if isinstance(operand, ir.Logic) and operand.operator is logic.operator:
            operands += operand.operands
        else:
            operands.append(operand)
    return operands


def _one_of(first: ir.Expr, second: ir.Expr) -> ir.Member | None:
    """`x == a or x == b` as `x in [a, b]`."""
    left, right = _as_member(first), _as_member(second)
    if left is None or right is None or left.value != right.value:
        return None
    return replace(left, options=left.options + right.options)


def _as_member(test: ir.Expr) -> ir.Member | None:
    match test:
        case ir.Member(negated=False):
            return test
        case ir.Apply(args=(value, ir.Const() as option)) if _is_equality(test):
            return ir.Member(types.BOOL, value, (option,), negated=False)
    return None


def _is_equality(test: ir.Expr) -> bool:
    return isinstance(test, ir.Apply) and test.builtin.name == BuiltinName.EQUAL


def _matches(pattern: ir.Node, node: ir.Node, parts: dict[str, ir.Expr]) -> bool:
    """Notes in `parts` what each of the pattern's variables stands for."""
    if isinstance(pattern, ir.Var):
        return isinstance(node, ir.Expr) and node.type == pattern.type and parts.setdefault(pattern.name, node) == node
    if not _same_operation(pattern, node):
        return False
    wanted, found = ir.children(pattern), ir.children(node)
    return len(wanted) == len(found) and all(_matches(a, b, parts) for a, b in zip(wanted, found, strict=True))


def _same_operation(pattern: ir.Node, node: ir.Node) -> bool:
    if isinstance(pattern, ir.Apply) and isinstance(node, ir.Apply):
        return pattern.builtin.name == node.builtin.name  # whether or not it is checked for overflow
    if isinstance(pattern, ir.Call) and isinstance(node, ir.Call):
        return pattern.function.name == node.function.name
    if isinstance(pattern, ir.Conditional):
        return isinstance(node, ir.Conditional)
    return pattern == node
