"""What one op's steps and gradients use from the rest of the project: kernels, and other ops."""

from __future__ import annotations

import ast
from collections.abc import Callable

from opspec.diagnostics import Span, suggest
from opspec.lang import ir
from opspec.lang.check.expressions import Typer
from opspec.lang.records import record
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.inference import agreed
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form, Op, Overload


@record
class Callee:
    """The function that a step or a gradient calls."""

    op: Op
    overload: Overload
    form: Form

    def arguments(self, typer: Typer, call: ast.Call) -> tuple[ir.Expr, ...]:
        """One for each parameter, defaults filled in."""
        params = self.form.params
        signature = [ir.Parameter(param.name, param.type.rule_type, param.default) for param in params]
        args = typer.arguments(call, self.form.name, signature)
        for param, arg in zip(params, args, strict=True):
            # C++ takes a list of bools as a std::array, whose length is part of its type.
            is_mask = param.type.base is BaseType.BOOL and param.type.is_list
            if is_mask and not (isinstance(arg, ir.ListOf) and len(arg.items) == param.type.length):
                message = f"`{param.name}` takes a list of {param.type.length} bools"
                raise typer.fault("type", message, call, "write out its items")
        return args


class Linker:
    """Finds kernels and ops for one op, and remembers those that it uses."""

    def __init__(self, declared_kernel: Callable[[str], Kernel | None], find_op: Callable[[str, Span], Op]) -> None:
        self.declared_kernel = declared_kernel
        self._find_op = find_op
        self.kernels: dict[str, Kernel] = {}
        self.callees: dict[str, Op] = {}

    def note_launch(self, kernel: Kernel) -> None:
        """An inferred prototype must agree with what earlier launches gave."""
        earlier = self.kernels.get(kernel.name)
        self.kernels[kernel.name] = kernel if kernel.declared or earlier is None else agreed(earlier, kernel)

    def callee(self, typer: Typer, node: ast.expr) -> Callee | None:
        """What `ops.name(...)` or `ops.name.overload(...)` calls. None for any other expression."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return None
        prefix, _, form_name = ast.unparse(node.func).removesuffix(".default").partition(".")
        if prefix != "ops":
            return None
        op_name, _, _ = form_name.partition(".")
        op = self.callees[op_name] = self._find_op(op_name, typer.snippet.span(node.func))
        functional = [form.name for _, form in op.forms() if form.kind is FormKind.FUNCTIONAL]
        if form_name not in functional:
            message = f"no functional overload is named `{form_name}`"
            raise typer.fault("unknown-name", message, node.func, suggest(form_name, functional))
        return Callee(op, *op.find(form_name))
