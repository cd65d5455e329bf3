"""Checks an overload's `backward`."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.linker import Linker
from opspec.spec.model.op import Gradient, Input, Output, needs_grad
from opspec.spec.read.nodes import Table


class _GradientTyper(Typer):
    group: Sequence[str] = ()
    forward_only: Collection[str] = ()

    def name(self, node: ast.Name) -> ir.Expr:
        if node.id in self.forward_only and not self.knows(node.id):
            message = f"`{node.id}` is not known in a gradient, as it is not saved for the backward"
            raise self.fault("unknown-name", message, node, "work it out here from the inputs and outputs")
        return super().name(node)

    def call(self, node: ast.Call) -> ir.Expr:
        if not (isinstance(node.func, ast.Name) and node.func.id == "needs_grad"):
            return super().call(node)
        name = ast.unparse(node.args[0]) if len(node.args) == 1 else "_"
        if name == "_" or name not in self.group:
            raise self.fault("bad-call", "`needs_grad` takes one of this key's inputs", node, suggest(name, self.group))
        return replace(needs_grad(name), span=self.span(node))


def check_gradients(
    table: Table, inputs: Sequence[Input], outputs: Sequence[Output], outer: Names, linker: Linker
) -> list[Gradient]:
    scope = Names(outer.library, outer.report)
    scope.variables = {name: value for name, value in outer.variables.items() if name not in outer.lets}
    scope.enums, scope.present = outer.enums, outer.present
    for output in outputs:
        scope.declare(output.name, types.TENSOR.or_none if output.may_be_none else types.TENSOR)
    grads = {f"grad_{output.name}": output for output in outputs if not output.alias}
    free = [input.name for input in inputs if input.type.base is BaseType.TENSOR and not input.type.is_list]
    gradients = []
    for key in table.keys.values():
        with outer.report:
            for name in grads:
                if outer.variables.get(name):
                    raise fault(
                        "bad-name", f"`{name}` is an input, and also an output's gradient", key.span, "rename one"
                    )
                scope.declare(name, types.TENSOR)
            group = [name.strip() for name in key.value.split(",")]
            for name in group:
                if name != "_":
                    if any(input.name == name and input.type.is_list for input in inputs):
                        raise fault("bad-value", "a list input cannot be given a gradient", key.span, "remove this key")
                    if name not in free:
                        message = f"`{name}` is not a tensor input that still lacks a gradient"
                        raise fault("unknown-name", message, key.span, suggest(name, free))
                    free.remove(name)
            text = table.text(key.value)
            assert text is not None
            gradient = _gradient(group, text, scope, linker, grads.keys(), outer.lets)
            _hold_to_declarations(gradient, key, inputs, grads)
            gradients.append(gradient)
    return gradients


def _hold_to_declarations(gradient: Gradient, key: Text, inputs: Sequence[Input], grads: Mapping[str, Output]) -> None:
    given = [input for input in inputs if input.name in gradient.inputs]
    read = [grads[name] for name in ir.reads([gradient.value]) if name in grads]
    tensors: list[Input | Output] = [*given, *read]
    for tensor in tensors:
        if not tensor.differentiable:
            message = f"`{tensor.name}` has `differentiable: false`, so it has no gradient"
            raise fault("bad-value", message, key.span, "remove that field, or leave its gradient out here")


def _refuse_bare_op(typer: Typer, tree: ast.expr) -> None:
    """derivatives.yaml names the backward op with no prefix."""
    name = tree.func.id if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else ""
    if name.endswith(("backward", "_grad")) and name != "needs_grad" and not typer.scope.function(name):
        raise typer.fault("unknown-name", f"no function is named `{name}`", tree, f"to call an op, write `ops.{name}`")


def _gradient(
    group: list[str], text: Text, scope: Names, linker: Linker, grads: Collection[str], lets: Collection[str]
) -> Gradient:
    snippet, tree = syntax.expression(text)
    typer = _GradientTyper(scope, snippet, scope.present)
    typer.group, typer.forward_only = group, lets
    value: ir.Expr | ir.OpCall
    count = 1
    if isinstance(tree, ast.Call) and (callee := linker.callee(typer, tree)):
        op, overload, form = callee.op, callee.overload, callee.form
        if ir.reads_requires_grad(overload.roots()):
            message = f"`{form.name}` reads `requires_grad`, which is false inside a compiled graph"
            raise typer.fault(
                "bad-call", message, tree.func, "call an overload that takes a bool, and pass `needs_grad(...)`"
            )
        args = list(callee.arguments(typer, tree))
        for index, (param, arg) in enumerate(zip(form.params, args, strict=True)):
            if param.type.optional and isinstance(arg, ir.Var) and arg.name in grads:
                args[index] = replace(arg, type=param.type.rule_type)  # an absent gradient need not become zeros
        value, count = (
            ir.OpCall(tuple(group), op.name, form.name, tuple(args), span=typer.span(tree)),
            len(overload.outputs),
        )
    else:
        _refuse_bare_op(typer, tree)
        value = typer.typed(tree, types.TENSOR)
    if count != len(group) or set(group) == {"_"}:
        message = f"this gives {count} gradients, but the key lists {len(group)} inputs"
        raise typer.fault("type", message, tree, "list an input, or `_`, for each result")
    if not set(ir.reads([value])) & set(grads):
        raise typer.fault("bad-value", "this reads no output's gradient", tree, suggest("?", grads))
    for node in ir.walk_through_calls([value]):
        if isinstance(node, ir.Apply) and not node.builtin.in_gradients:
            if {types.TENSOR, types.TENSORS, types.DTYPE} & {*node.builtin.params, node.type}:
                help = "compute it in the backward op"
                raise typer.fault("bad-call", f"a gradient cannot use `{node.builtin.name}`", tree, help)
        elif isinstance(node, ir.Call) and any(
            isinstance(n, ir.Const) and n.type == types.DTYPE for n in ir.walk(node.function.body)
        ):
            raise typer.fault(
                "bad-call", f"a gradient cannot use `{node.function.name}`, which names a dtype", tree, "inline it"
            )
    if ir.reads_env([value]):
        raise typer.fault("bad-call", "a gradient cannot depend on the device", tree, "put the gate in the backward op")
    return Gradient(tuple(group), value, snippet.code)
