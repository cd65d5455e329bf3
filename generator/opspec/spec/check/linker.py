"""What one op's steps and gradients use from the rest of the project: kernels, and other ops."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from opspec.diagnostics import Fault, Span, suggest
from opspec.lang import ir, types
from opspec.lang.check.calls import namespace_of
from opspec.lang.check.expressions import Typer
from opspec.lang.records import record
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.inference import agreed
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form, LinkedFunction, Op, Overload


@record
class Callee:
    """The function that a step or a gradient calls."""

    op: Op
    overload: Overload
    form: Form
    route: Route | None  # the backend that the call names, if it names one

    @property
    def result_types(self) -> list[Type]:
        if self.form.kind is FormKind.FUNCTIONAL:
            return [output.rule_type for output in self.overload.outputs]
        return [types.TENSOR for _ in self.overload.results(self.form)]

    def arguments(self, typer: Typer, call: ast.Call) -> tuple[ir.Expr, ...]:
        """One for each parameter, defaults filled in."""
        params = self.form.params
        signature = [ir.Parameter(param.name, param.type.rule_type, param.default) for param in params]
        args = typer.arguments(call, self.form.name, signature)
        for param, arg in zip(params, args, strict=True):
            # C++ takes a list of bools as a std::array, whose length is part of its type.
            is_mask = param.type.base is BaseType.BOOL and param.type.is_list
            if (
                is_mask
                and not param.type.optional
                and not (isinstance(arg, ir.ListOf) and len(arg.items) == param.type.length)
            ):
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

    def adopt(self, functions: Iterable[ir.Function]) -> set[str]:
        """Takes the functions' kernels and callees as the op's own, and gives the kernels' names."""
        launched: set[str] = set()
        for function in functions:
            if isinstance(function, LinkedFunction):
                self.kernels.update(function.kernels)
                self.callees.update(function.callees)
                launched.update(function.kernels)
        return launched

    def callee(self, typer: Typer, call: ast.Call) -> Callee | None:
        """What `ops.name(...)`, `ops.name.overload(...)` or `acl_op.name(...)` calls. None for any other call."""
        namespace = namespace_of(typer, call.func)
        if namespace is None or namespace not in ("ops", *Route):
            return None
        _, _, form_name = ast.unparse(call.func).removesuffix(".default").partition(".")
        op = self._owner(form_name.partition(".")[0], typer.span(call.func))
        self.callees[op.name] = op
        names = [form.name for _, form in op.forms()]
        if form_name not in names:
            raise typer.fault(
                "unknown-name", f"no overload is named `{form_name}`", call.func, suggest(form_name, names)
            )
        return Callee(op, *op.find(form_name), route=None if namespace == "ops" else Route(namespace))

    def _owner(self, name: str, span: Span) -> Op:
        """The op of this name, or the one whose in-place variant has it."""
        try:
            return self._find_op(name, span)
        except Fault as error:
            if error.finding is None or not name.endswith("_"):
                raise
        return self._find_op(name.removesuffix("_"), span)
