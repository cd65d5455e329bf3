"""Checks an overload's `backward`."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import replace

from opspec.diagnostics import Span, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.calls import namespace_of
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.linker import Callee, Linker
from opspec.spec.model.op import Gradient, needs_grad
from opspec.spec.model.tensors import Input, Output
from opspec.spec.read.nodes import Table

_SKIPPED = "_"  # in a key, it stands for a result that is no input's gradient
# A gradient has these as torch's own values.
_TORCH_TYPES = frozenset({types.TENSOR, types.TENSORS, types.DTYPE, types.MEMORY_FORMAT, types.LAYOUT, types.DEVICE})


def check_gradients(
    table: Table, inputs: Sequence[Input], outputs: Sequence[Output], forward: Names, linker: Linker
) -> list[Gradient]:
    if not table.keys:
        return []
    backward = _Backward(inputs, outputs, forward, linker)
    gradients = []
    for name, key in table.keys.items():
        with forward.report:
            text = table.text(name)
            assert text is not None
            gradients.append(backward.gradient(key, text))
    return gradients


class _GradientTyper(Typer):
    """Adds `needs_grad`, and explains why the forward's named values are not there."""

    group: Sequence[str] = ()
    forward_only: Collection[str] = ()

    def name(self, node: ast.Name) -> ir.Expr:
        if node.id in self.forward_only and not self.knows(node.id):
            message = f"`{node.id}` is not known in a gradient, as it is not saved for the backward"
            raise self.fault("unknown-name", message, node, "work it out here from the inputs and outputs")
        return super().name(node)

    def call(self, node: ast.Call) -> ir.Expr:
        if namespace_of(self, node.func) == "aten":
            from opspec.spec.check.aten_calls import aten_call  # few specs need torchgen, which is slow to import

            return aten_call(self, node)
        if not (isinstance(node.func, ast.Name) and node.func.id == "needs_grad"):
            return super().call(node)
        name = ast.unparse(node.args[0]) if len(node.args) == 1 else _SKIPPED
        if name == _SKIPPED or name not in self.group:
            raise self.fault("bad-call", "`needs_grad` takes one of this key's inputs", node, suggest(name, self.group))
        return replace(needs_grad(name), span=self.span(node))


class _Backward:
    """A gradient sees the inputs, the outputs, and each output's gradient as `grad_<output>`."""

    def __init__(self, inputs: Sequence[Input], outputs: Sequence[Output], forward: Names, linker: Linker) -> None:
        self.inputs = {each.name: each for each in inputs}
        self.forward = forward
        self.linker = linker
        self.incoming = {
            f"grad_{output.name}": output for output in outputs if not output.alias and not output.is_number
        }
        self.lacking = [each.name for each in inputs if each.type.base is BaseType.TENSOR]
        self.scope = Names(forward.library, forward.report)
        self.scope.variables = {name: value for name, value in forward.variables.items() if name not in forward.lets}
        self.scope.enums = forward.enums
        for output in outputs:
            self.scope.declare(output.name, output.rule_type)
            if output.alias and output.alias not in self.inputs:  # an earlier output, which is saved only once
                self.scope.variables[output.name] = self.scope.variables[output.alias]
        for name, output in self.incoming.items():
            self.scope.declare(name, output.rule_type.required)

    def gradient(self, key: Text, text: Text) -> Gradient:
        for name in self.incoming:
            if self.forward.variables.get(name):
                raise fault("bad-name", f"`{name}` is an input, and also an output's gradient", key.span, "rename one")
        group = tuple(name.strip() for name in key.value.split(","))
        for name in group:
            if name != _SKIPPED:
                self.claim(name, key.span)
        snippet, tree = syntax.expression(text)
        typer = _GradientTyper(self.scope, snippet, self.forward.present)
        typer.group, typer.forward_only = group, self.forward.lets
        value = self.value(typer, tree, group)
        outputs_read = [self.incoming[name] for name in ir.reads([value]) if name in self.incoming]
        if not outputs_read:
            raise typer.fault("bad-value", "this reads no output's gradient", tree, suggest("?", self.incoming))
        _refuse_what_torch_cannot_run(typer, tree, value)
        _require_differentiable([*(each for each in self.inputs.values() if each.name in group), *outputs_read], key)
        return Gradient(group, value, snippet.code)

    def claim(self, name: str, span: Span) -> None:
        """Notes that an input now has its gradient."""
        if name in self.inputs and self.inputs[name].type.optional_items:
            raise fault("bad-value", "a `Tensor?[]` cannot be given a gradient", span, "remove this key")
        if name not in self.lacking:
            message = f"`{name}` is not a tensor input that still lacks a gradient"
            raise fault("unknown-name", message, span, suggest(name, self.lacking))
        self.lacking.remove(name)

    def value(self, typer: Typer, tree: ast.expr, group: tuple[str, ...]) -> ir.Expr | ir.OpCall:
        """A call to an op, which gives a gradient for each of its outputs, or a rule for one gradient."""
        value: ir.Expr | ir.OpCall
        if isinstance(tree, ast.Call) and (callee := self.linker.callee(typer, tree)):
            value, results = self.op_call(typer, tree, callee, group), callee.result_types
        else:
            _refuse_bare_op(typer, tree)
            value = typer.infer(tree)
            results = list(value.type.members or [value.type])
        if len(results) != len(group) or set(group) == {_SKIPPED}:
            message = f"this gives {len(results)} gradients, but the key lists {len(group)} inputs"
            raise typer.fault("type", message, tree, "list an input, or `_`, for each result")
        for name, result in zip(group, results, strict=True):
            if name != _SKIPPED and result.required != (wanted := self.inputs[name].type.rule_type.required):
                message = f"the gradient of `{name}` is {wanted}, but this gives {result}"
                raise typer.fault("type", message, tree, "list the inputs in the order of the results")
        return value

    def op_call(self, typer: Typer, call: ast.Call, callee: Callee, group: tuple[str, ...]) -> ir.OpCall:
        form = callee.form
        if form.kind is not FormKind.FUNCTIONAL or callee.route:
            message = "a gradient calls a functional overload, as `ops.name(...)`"
            raise typer.fault("bad-call", message, call.func, "the dispatcher chooses its backend")
        if ir.reads_requires_grad(callee.overload.roots()):
            message = f"`{form.name}` reads `requires_grad`, which is false inside a compiled graph"
            advice = "call an overload that takes a bool, and pass `needs_grad(...)`"
            raise typer.fault("bad-call", message, call.func, advice)
        args = []
        for param, arg in zip(form.params, callee.arguments(typer, call), strict=True):
            # An absent gradient need not become zeros for an op that can do without it.
            may_stay_absent = param.type.optional and isinstance(arg, ir.Var) and arg.name in self.incoming
            args.append(replace(arg, type=param.type.rule_type) if may_stay_absent else arg)
        return ir.OpCall(
            targets=group,
            op=callee.op.name,
            form=form.name,
            args=tuple(args),
            types=tuple(callee.result_types),
            span=typer.span(call),
        )


def _require_differentiable(tensors: Sequence[Input | Output], key: Text) -> None:
    for tensor in tensors:
        if not tensor.differentiable:
            message = f"`{tensor.name}` has `differentiable: false`, so it has no gradient"
            raise fault("bad-value", message, key.span, "remove that field, or leave its gradient out here")


def _refuse_bare_op(typer: Typer, tree: ast.expr) -> None:
    """derivatives.yaml names the backward op with no prefix."""
    name = tree.func.id if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else ""
    if name.endswith(("backward", "_grad")) and name != "needs_grad" and not typer.scope.function(name):
        raise typer.fault("unknown-name", f"no function is named `{name}`", tree, f"to call an op, write `ops.{name}`")


def _refuse_what_torch_cannot_run(typer: Typer, tree: ast.expr, value: ir.Expr | ir.OpCall) -> None:
    """A gradient runs on torch's tensors, on any device, and not on the descriptors that other rules get."""
    for node in ir.walk_through_calls([value]):
        if isinstance(node, ir.Apply) and not node.builtin.in_gradients:
            if node.builtin.writes or _TORCH_TYPES.intersection((*node.builtin.params, node.type)):
                message = f"a gradient cannot use `{node.builtin.name}`"
                raise typer.fault("bad-call", message, tree, "compute it in the backward op")
        elif isinstance(node, ir.Call) and node.function.external:
            message = f"a gradient cannot use `{node.function.name}`, which is external"
            raise typer.fault("bad-call", message, tree, "call it in the backward op")
        elif isinstance(node, ir.Call) and _names_a_dtype(node.function):
            message = f"a gradient cannot use `{node.function.name}`, which names a dtype"
            raise typer.fault("bad-call", message, tree, "inline it")
    if ir.reads_env([value]):
        raise typer.fault("bad-call", "a gradient cannot depend on the device", tree, "put the gate in the backward op")


def _names_a_dtype(function: ir.Function) -> bool:
    return any(isinstance(node, ir.Const) and node.type == types.DTYPE for node in ir.walk(function.body))
