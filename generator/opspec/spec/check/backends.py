"""Checks a backend, and lowers it to statements: the fallback, the allocations, then the steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.analysis.socs import truth_on
from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import gates, syntax
from opspec.lang.check.conversions import built, present_when
from opspec.lang.check.scopes import Names
from opspec.runtime.contracts.kinds import Route
from opspec.spec.check.aliases import Context
from opspec.spec.check.memory import keep_apart
from opspec.spec.check.steps import Linker, Results, Steps
from opspec.spec.model.op import Backend, Fallback, Input, Output
from opspec.spec.read.nodes import Node, Table, Text
from opspec.target.formats import FORMATS
from opspec.target.socs import Soc


def has_backend(table: Table, route: str) -> bool:
    return route in table.entries and table.string(route) != "none"


def check_backend(
    route: Route, owner: Table, params: Sequence[Input], outputs: Sequence[Output], scope: Names, linker: Linker
) -> Backend | None:
    if not has_backend(owner, route):
        return None
    table, span = owner.table(route), owner.keys[route].span
    text = table.text("steps")
    if text is None:
        return Backend(None, span)
    receivers = [param.var for param in params if param.target]
    targets = {output.name: receiver for output, receiver in zip(outputs, receivers, strict=False)}
    formats = _formats(table.entries.get("formats"), outputs, scope)
    allocations = {o.name: _allocation(o, formats.get(o.name)) for o in outputs if not targets and not o.alias}
    aliases = {output.name: scope.variables[output.alias] for output in outputs if output.alias}
    inner = scope.extended(targets | aliases)
    also_when = inner.optional_rule(table.table("fallback").entries.get("also_when"), types.BOOL)
    inner.present |= present_when(also_when.expr, False) if also_when else frozenset()
    snippet, nodes = syntax.statements(text)
    faults = scope.report.faults
    steps = Steps(inner, snippet, route, Results(outputs, allocations, targets, params), linker).run(nodes)
    if scope.report.faults == faults:
        context = Context(linker.kernels, lambda call: linker.op(call.op, span).find(call.form), {})
        steps = keep_apart(steps, params, outputs, {name: rule.expr for name, rule in scope.lets.items()}, context)
    resizes = [
        ir.Resize(targets[o.name], o.shape.expr)
        for o in outputs
        if o.name in targets and targets[o.name].name == o.name
    ]
    fallback = None
    if "fallback" in table.entries:
        fallback = Fallback(_missing_kernels(table, owner, steps), also_when)
    body = (*_falling_back(fallback), *resizes, *steps)
    return Backend(body, span, fallback, table.flag("internal_formats"), text.value)


def _formats(node: Node | None, outputs: Sequence[Output], scope: Names) -> dict[str, ir.Expr]:
    names = [output.name for output in outputs]
    chosen = node.entries if isinstance(node, Table) else dict.fromkeys(names, node) if node else {}
    formats: dict[str, ir.Expr] = {}
    for name, value in chosen.items():
        with scope.report:
            if isinstance(node, Table) and name not in names:
                raise fault("unknown-name", f"no output is named `{name}`", node.keys[name].span, suggest(name, names))
            is_format = isinstance(value, Text) and value.value in FORMATS
            formats[name] = scope.rule(value, types.FORMAT if is_format else types.TENSOR).expr
    return formats


def _allocation(output: Output, format: ir.Expr | None) -> ir.Block:
    allocate = ir.Allocate(output.name, output.shape.expr, output.dtype.expr, format)
    if output.present_if is None:
        return (allocate,)
    if output.may_be_none:
        kind = types.TENSOR.or_none
        return ir.Assign(output.name, kind, ir.Const(kind, None)), ir.If(output.present_if.expr, (allocate,), ())
    return (replace(allocate, shape=output.allocated_shape),)


def _missing_kernels(table: Table, owner: Table, steps: ir.Block) -> tuple[str, ...]:
    fields = table.table("fallback")
    to = table.text("fallback") or fields.text("to")
    if to is not None and (to.value != "acl_op" or not has_backend(owner, "acl_op")):
        help = "add `acl_op:` with its steps, or `acl_op: hand_written`" if to.value == "acl_op" else "write `acl_op`"
        raise fault("unknown-backend", f"the op has no backend `{to.value}` to fall back to", to.span, help)
    if "when_missing" in fields.entries:
        for text in fields.texts("when_missing"):
            if not gates.is_aclnn_name(text.value):
                raise fault(
                    "bad-value", f"`{text.value}` is not an aclnn kernel's name", text.span, "it starts with `aclnn`"
                )
        return tuple(text.value for text in fields.texts("when_missing"))
    nodes = ir.walk(steps)
    probed = {node.value for node in nodes if isinstance(node, ir.Gate)}
    launched = [node.kernel for node in nodes if isinstance(node, ir.Launch) and gates.is_aclnn_name(node.kernel)]
    return tuple(name for name in dict.fromkeys(launched) if name not in probed)


def _falling_back(fallback: Fallback | None) -> list[ir.Statement]:
    if fallback is None:
        return []
    block: list[ir.Statement] = [ir.FallBack(name, f"{name} is missing") for name in fallback.when_missing]
    if rule := fallback.also_when:
        then: list[ir.Statement] = [ir.FallBack(None, rule.text)]
        if truth_on(rule.expr, Soc.Ascend950) is not False:
            has_aclop = built("<", built("soc"), ir.Const(types.SOC, Soc.Ascend950))
            then.insert(0, ir.Require(has_aclop, ("this call needs the aclop fallback, which this SoC does not have",)))
        block.append(ir.If(rule.expr, tuple(then), ()))
    return block
