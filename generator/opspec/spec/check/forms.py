"""Derives an overload's functions in the op table: the functional one, and its out= and in-place variants."""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Span, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import gates, messages
from opspec.lang.check.conversions import built, negated_operands, present_when
from opspec.lang.check.scopes import Names
from opspec.lang.ir import Rule
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.backends import check_backend, has_backend
from opspec.spec.check.steps import Linker
from opspec.spec.model.op import NEWEST, OLDEST, Check, Difference, Form, Input, Output, Version
from opspec.spec.model.schema import SchemaType
from opspec.spec.read.nodes import Table, Text

# What PyTorch's schema parser takes for a keyword, and the attributes that an op has beside its overloads.
_NOT_OVERLOADS = {*keyword.kwlist, "NoneType", "Ellipsis", "op", "overloads"}
_TARGET = SchemaType.parse("Tensor(a!)")


def overload_name(text: Text) -> str:
    if not re.fullmatch(r"(?!.*__)[A-Za-z][A-Za-z0-9_]{0,59}", text.value) or text.value in _NOT_OVERLOADS:
        help = "use letters, digits and `_`, and no keyword"
        raise fault("bad-name", f"`{text.value}` cannot be an overload's name", text.span, help)
    return "" if text.value == "default" else text.value


def check_checks(table: Table, inputs: Sequence[Input], scope: Names) -> list[Check]:
    """Also notes, in the scope, the optionals that they require."""
    checks = [_enum_check(input) for input in inputs if input.values]
    scope.present = frozenset()
    for node in table.nodes("unsupported"):
        with scope.report:
            if isinstance(node, Text):
                checks.append(_left_at_default(node, inputs))
            elif isinstance(node, Table) and (when := node.text("when")) and (message := node.text("message")):
                rule = scope.rule(when, types.BOOL)
                checks.append(
                    Check(
                        Rule(negated_operands(rule.expr), f"not ({rule.text})", rule.span),
                        messages.in_yaml(scope, message),
                        True,
                    )
                )
                scope.present |= present_when(rule.expr, False)
    for node in table.nodes("checks"):
        if isinstance(node, Table) and (require := node.text("require")):
            found = scope.optional_rule(require, types.BOOL)
            with scope.report:
                message = node.text("message")
                parts = messages.in_yaml(scope, message) if message else (f"expected {require.value.strip()}",)
                checks += [Check(found, parts)] if found else []
            scope.present |= present_when(found.expr, True) if found else frozenset(scope.variables)
    return checks


def _enum_check(input: Input) -> Check:
    value = replace(input.var, type=input.var.type.required)
    options = tuple(ir.Const(value.type, option) for option in input.values)
    test: ir.Expr = ir.Member(types.BOOL, value, options, False) if options[1:] else built("==", value, options[0])
    if input.type.optional:
        test = ir.Logic(types.BOOL, ir.Connective.OR, (ir.IsNone(types.BOOL, input.var, False), test))
    *others, last = map(str, input.values)
    listed = f"{', '.join(others)} or {last}" if others else last
    return Check(
        Rule(test, f"{input.name} in {list(input.values)}", input.span),
        (f"{input.name} must be {listed}, but got ", value),
    )


def _left_at_default(name: Text, inputs: Sequence[Input]) -> Check:
    candidates = {input.name: input for input in inputs if input.default or input.type.optional}
    if name.value not in candidates:
        message = f"no input with a default is named `{name.value}`"
        raise fault("unknown-name", message, name.span, suggest(name.value, candidates))
    input = candidates[name.value]
    default = input.default or ir.Const(types.NONE, None)
    if isinstance(default, ir.Const) and default.value is None:
        rule = Rule(ir.IsNone(types.BOOL, input.var, False), f"{input.name} is None", name.span)
    elif (
        input.type.optional or input.type.base is BaseType.SCALAR or input.type.rule_type in (types.FLOATS, types.BOOLS)
    ):
        raise fault(
            "type", f"rules cannot compare {input.type} with its default", name.span, "give `when` and `message`"
        )
    elif isinstance(default, ir.Const) and input.type.rule_type == types.BOOL:
        test = input.var if default.value else negated_operands(input.var)
        rule = Rule(test, "not " * (not default.value) + input.name, name.span)
    else:
        rule = Rule(built("==", input.var, default), f"{input.name} == {input.default_text}", name.span)
    return Check(rule, (f"{input.name} is not supported; leave it at its default",), True)


def check_forms(
    op: str,
    name: str,
    table: Table,
    inputs: list[Input],
    outputs: list[Output],
    checks: list[Check],
    scope: Names,
    linker: Linker,
) -> list[Form]:
    forms = []
    for kind in FormKind:
        if not (table.flag(kind, True) if kind == "functional" else kind in table.entries):
            continue
        with scope.report:
            own = Table({}, {}, table.span) if kind == "functional" else table.table(kind)
            merged, inner = table.merged(own), scope.extended({})
            own_checks = check_checks(merged, inputs, inner) if "checks" in own.entries else checks
            if not scope.present <= inner.present:
                message = "these checks drop a guard that the outputs rely on"
                raise fault(
                    "unguarded-optional", message, own.keys["checks"].span, "repeat the overload's `is not None` checks"
                )
            overload, params, target_checks = name, inputs, []
            if kind != "functional":
                span = table.keys[kind].span
                default = Text("out" if kind == "out" else name or "default", span)
                spelled = table.text(kind) or own.text("overload") or default
                overload = overload_name(default if spelled.value.lower() == "true" else spelled)
                params = _with_targets(kind, inputs, outputs, span)
                policy = own.string("dtype", "same" if kind == "out" else "castable")
                target_checks = _target_checks(params, outputs, policy, kind, span)
                inner = inner.extended({param.name: param.var for param in params})
            if not (has_backend(merged, "op_api") or has_backend(merged, "acl_op")):
                help = "add `op_api:` with its `steps`, or `acl_op:`"
                raise fault("missing-key", "the op has no backend", table.span._replace(end=table.span.start), help)
            backends = dict.fromkeys(Route)
            for route in backends:
                with scope.report:
                    backends[route] = check_backend(route, merged, params, outputs, inner, linker)
            forms.append(
                Form(
                    op + "_" * (kind == "inplace"),
                    overload,
                    kind,
                    tuple(params),
                    tuple(own_checks),
                    tuple(target_checks),
                    backends[Route.OP_API],
                    backends[Route.ACL_OP],
                    _versions(merged),
                    merged.flag("exposed"),
                    tuple(_difference(node, inner) for node in merged.nodes("differences") if isinstance(node, Table)),
                )
            )
    return forms


def _with_targets(kind: str, inputs: list[Input], outputs: list[Output], span: Span) -> list[Input]:
    if not outputs or any(output.present_if or output.alias for output in outputs):
        help = "write the variant as an overload of its own"
        raise fault("bad-value", f"`{kind}` needs outputs that are always present and are not aliases", span, help)
    if kind == "out":
        return inputs + [Input(output.name, _TARGET, output.span, keyword=True, target=True) for output in outputs]
    if len(outputs) != 1 or not inputs[0].is_plain_tensor or inputs[0].keyword:
        help = "mark the inputs that it writes as `mutated` instead"
        raise fault("bad-value", "`inplace` needs one output, and a tensor as the first input", span, help)
    return [replace(inputs[0], type=_TARGET, target=True, cpu_scalar=False), *inputs[1:]]


def _target_checks(params: list[Input], outputs: list[Output], policy: str, kind: str, span: Span) -> list[Check]:
    checks = []
    for target, output in zip((param for param in params if param.target), outputs, strict=True):
        name, dtype, shape = target.name, built(".dtype", target.var), built(".shape", target.var)
        if kind == "inplace" and output.shape.expr != shape:
            rule = Rule(built("==", shape, output.shape.expr), f"{name}.shape == {output.shape.text}", span)
            checks.append(Check(rule, (f"{name} has the shape ", shape, ", but the result has ", output.shape.expr)))
        if policy == "same" and output.dtype.expr != dtype:
            rule = Rule(built("==", dtype, output.dtype.expr), f"{name}.dtype == {output.dtype.text}", span)
            wanted = output.dtype.expr
            start = (
                (f"{name} must be {wanted.value}, but is ",)
                if isinstance(wanted, ir.Const)
                else (f"{name} must be ", wanted, ", but is ")
            )
            checks.append(Check(rule, (*start, dtype)))
        if policy == "castable" and output.dtype.expr != dtype:
            rule = Rule(
                built("can_cast", output.dtype.expr, dtype), f"can_cast({output.dtype.text}, {name}.dtype)", span
            )
            checks.append(
                Check(rule, ("the result is ", output.dtype.expr, f", which cannot be cast to {name}'s ", dtype))
            )
    return checks


def _versions(table: Table) -> tuple[Version, Version]:
    if "versions" not in table.entries:
        return OLDEST, NEWEST
    texts = table.texts("versions")
    if len(texts) == 2:
        first = gates.torch_release(texts[0].value, texts[0].span)
        last = NEWEST if texts[1].value == "newest" else gates.torch_release(texts[1].value, texts[1].span)
        if first <= last:
            return first, last
    raise fault(
        "bad-value",
        "`versions` holds the first release and the last",
        table.entries["versions"].span,
        "write `[2.7, newest]`",
    )


def _difference(table: Table, scope: Names) -> Difference:
    what = tuple(" ".join(text.value.split()) for text in table.texts("what"))
    scope = scope.extended({})
    scope.knows_strides = True
    when = scope.optional_rule(table.entries.get("when"), types.BOOL, guarded=False)
    route = table.string("route")
    return Difference(what, table.string("reason").strip(), Route(route) if route else None, when)
