"""The checks that a call must pass: those of `values`, of `unsupported` and of `checks`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import messages
from opspec.lang.check.conversions import built, negated_operands, present_when
from opspec.lang.check.error_codes import error_code
from opspec.lang.check.scopes import Names
from opspec.lang.records import record
from opspec.lang.text import Text
from opspec.spec.model.checks import Check, CheckOrigin, KeptAtDefault, RefusedMode
from opspec.spec.model.tensors import Input
from opspec.spec.read.nodes import Table

_COMPARABLE = (
    types.BOOL,
    types.INT,
    types.FLOAT,
    types.STR,
    types.DTYPE,
    types.INTS,
    types.MEMORY_FORMAT,
    types.LAYOUT,
)


@record
class Checks:
    """An overload's or a variant's checks."""

    in_order: tuple[Check, ...]
    unsupported: tuple[KeptAtDefault | RefusedMode, ...]


def check_checks(table: Table, inputs: Sequence[Input], scope: Names) -> Checks:
    """Also notes, in the scope, the optionals that they require."""
    checks = [_among_values(each) for each in inputs if each.values]
    unsupported: list[KeptAtDefault | RefusedMode] = []
    scope.present = frozenset()
    for node in table.nodes("unsupported"):
        with scope.report:
            if isinstance(node, Text):
                checks.append(_kept_at_default(node, inputs))
                unsupported.append(KeptAtDefault(node.value))
            elif isinstance(node, Table) and (when := node.text("when")) and (message := node.text("message")):
                mode = RefusedMode(scope.rule(when, types.BOOL), messages.in_yaml(scope, message))
                checks.append(_refusing(mode))
                unsupported.append(mode)
                scope.present |= present_when(mode.when.expr, False)
    for node in table.nodes("checks"):
        if isinstance(node, Table) and (check := _stated(node, scope)):
            checks.append(check)
    return Checks(tuple(checks), tuple(unsupported))


def _among_values(param: Input) -> Check:
    value = replace(param.var, type=param.var.type.required)
    options = tuple(ir.Const(value.type, option, span=param.span) for option in param.values)
    test: ir.Expr
    if len(options) == 1:
        test = built(BuiltinName.EQUAL, value, options[0])
    else:
        test = ir.Member(types.BOOL, value, options, negated=False, span=param.span)
    if param.type.optional:
        is_absent = ir.IsNone(types.BOOL, param.var, negated=False, span=param.span)
        test = ir.Logic(types.BOOL, ir.Connective.OR, (is_absent, test), span=param.span)
    *others, last = map(str, param.values)
    listed = f"{', '.join(others)} or {last}" if others else last
    rule = ir.Rule(test, f"{param.name} in {list(param.values)}", param.span)
    return Check(rule, (f"{param.name} must be {listed}, but got ", value), CheckOrigin.VALUES)


def _kept_at_default(name: Text, inputs: Sequence[Input]) -> Check:
    candidates = {each.name: each for each in inputs if each.default or each.type.optional}
    if name.value not in candidates:
        message = f"no input with a default is named `{name.value}`"
        raise fault("unknown-name", message, name.span, suggest(name.value, candidates))
    rule = _has_default(candidates[name.value], name)
    return Check(rule, (f"{name.value} is not supported; leave it at its default",), CheckOrigin.UNSUPPORTED)


def _has_default(param: Input, name: Text) -> ir.Rule:
    default = param.default
    if default is None or (isinstance(default, ir.Const) and default.value is None):
        is_absent = ir.IsNone(types.BOOL, param.var, negated=False, span=name.span)
        return ir.Rule(is_absent, f"{param.name} is None", name.span)
    if param.type.rule_type.required not in _COMPARABLE:
        message = f"rules cannot compare {param.type} with its default"
        raise fault("type", message, name.span, "give `when` and `message`")
    if param.type.optional:
        return _absent_or_default(param, default, name)
    if default == ir.TRUE:
        return ir.Rule(param.var, param.name, name.span)
    if default == ir.FALSE:
        return ir.Rule(negated_operands(param.var), f"not {param.name}", name.span)
    return ir.Rule(built(BuiltinName.EQUAL, param.var, default), f"{param.name} == {param.default_text}", name.span)


def _absent_or_default(param: Input, default: ir.Expr, name: Text) -> ir.Rule:
    is_absent = ir.IsNone(types.BOOL, param.var, negated=False, span=name.span)
    is_default = built(BuiltinName.EQUAL, replace(param.var, type=param.var.type.required), default)
    test = ir.Logic(types.BOOL, ir.Connective.OR, (is_absent, is_default), span=name.span)
    return ir.Rule(test, f"{param.name} is None or {param.name} == {param.default_text}", name.span)


def _refusing(mode: RefusedMode) -> Check:
    rule = ir.Rule(negated_operands(mode.when.expr), f"not ({mode.when.text})", mode.when.span)
    return Check(rule, mode.message, CheckOrigin.UNSUPPORTED)


def _stated(item: Table, scope: Names) -> Check | None:
    """An item of `checks`, or None if it is faulty. Its message cannot rely on what it requires."""
    require, message = item.text("require"), item.text("message")
    if require is None:
        return None
    rule = scope.optional_rule(require, types.BOOL)
    check = None
    with scope.report:
        words = messages.in_yaml(scope, message) if message else (f"expected {require.value.strip()}",)
        written_code = item.text("code")
        code = error_code(written_code.value, written_code.span) if written_code else ir.ErrorCode.PARAM
        if rule:
            check = Check(rule, words, has_default_message=message is None, code=code)
    # After a faulty rule every optional counts as guarded, so that the fault is reported once.
    scope.present |= present_when(rule.expr, True) if rule else frozenset(scope.variables)
    return check
