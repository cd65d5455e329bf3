"""Checks a backend: its steps, its outputs' formats and its fallback."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import gates, syntax
from opspec.lang.check.comments import comments_of
from opspec.lang.check.conversions import present_when
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import Route
from opspec.spec.check.linker import Linker
from opspec.spec.check.steps import Steps, StepsOwner
from opspec.spec.model.backend import Backend, Fallback, unprobed_kernels
from opspec.spec.model.tensors import Output, holders
from opspec.spec.read.nodes import Node, Table
from opspec.target.formats import FORMATS


def check_backend(route: Route, owner: StepsOwner, scope: Names, linker: Linker) -> Backend:
    table, span = owner.table.table(route), owner.table.keys[route].span
    params, outputs = owner.params, owner.outputs
    text = table.text("steps")
    if text is None:
        return Backend(steps=None, span=span)
    formats = _formats(table.entries.get("formats"), outputs, scope)
    # An output that is one of the arguments is another name for that argument.
    arguments = {param.name for param in params}
    inner = scope.extended({name: held for name, held in holders(outputs, params).items() if held.name in arguments})
    also_when = inner.optional_rule(table.table("fallback").entries.get("also_when"), types.BOOL)
    if also_when:
        inner.present |= present_when(also_when.expr, False)
    snippet, nodes = syntax.statements(text)
    checker = Steps(inner, snippet, route=route, owner=owner, linker=linker)
    steps = checker.check(nodes)
    return Backend(
        steps=steps,
        span=span,
        text=text.value,
        comments=comments_of(snippet, nodes),
        kernels={name: linker.kernels[name] for name in sorted(checker.launched)},
        formats=formats,
        fallback=_fallback(table, owner, steps, also_when) if "fallback" in table.entries else None,
        internal_formats=table.flag("internal_formats"),
    )


def _formats(node: Node | None, outputs: Sequence[Output], scope: Names) -> dict[str, ir.Rule]:
    """`formats` is a mapping by output, or one value for all."""
    if node is None:
        return {}
    names = [output.name for output in outputs if not output.is_number]
    formats: dict[str, ir.Rule] = {}
    for name, value in (node.entries if isinstance(node, Table) else dict.fromkeys(names, node)).items():
        with scope.report:
            if isinstance(node, Table) and name not in names:
                raise fault("unknown-name", f"no output is named `{name}`", node.keys[name].span, suggest(name, names))
            if any(output.name == name and output.strides for output in outputs):
                message = f"`{name}` has `strides`, so it cannot have a format too"
                raise fault("bad-value", message, value.span, "give `formats` as a mapping of the other outputs")
            is_format = isinstance(value, Text) and value.value in FORMATS
            formats[name] = scope.rule(value, types.FORMAT if is_format else types.TENSOR)
    return formats


def _fallback(backend: Table, owner: StepsOwner, steps: ir.Block, also_when: ir.Rule | None) -> Fallback:
    fields = backend.table("fallback")
    if to := backend.text("fallback") or fields.text("to"):
        _check_destination(to, owner)
    if "when_missing" not in fields.entries:
        return Fallback(unprobed_kernels(steps), also_when)
    kernels = fields.texts("when_missing")
    for kernel in kernels:
        if not gates.is_aclnn_name(kernel.value):
            message = f"`{kernel.value}` is not an aclnn kernel's name"
            raise fault("bad-value", message, kernel.span, "it starts with `aclnn`")
    return Fallback(tuple(kernel.value for kernel in kernels), also_when, lists_kernels=True)


def _check_destination(to: Text, owner: StepsOwner) -> None:
    message = f"the op has no backend `{to.value}` to fall back to"
    if to.value != Route.ACL_OP:
        raise fault(
            "unknown-backend", message, to.span, "write `acl_op`; `return aten` in the steps hands over to ATen"
        )
    if not owner.has_backend(Route.ACL_OP):
        raise fault("unknown-backend", message, to.span, "add `acl_op:` with its steps, or `acl_op: hand_written`")
