"""Checks a backend's steps, and that they write every output on every path."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from opspec.diagnostics import Finding, Span, suggest
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.check import gates, messages
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.check.statements import Path, Statements, assigned_names
from opspec.lang.check.syntax import Snippet
from opspec.runtime.contracts.kinds import FormKind, Role, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check import launches
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form, Input, Op, Output, Overload


class Linker(Protocol):
    """What one op's rules use from the rest of the project."""

    kernels: dict[str, Kernel]

    def declared_kernel(self, name: str) -> Kernel | None: ...

    def op(self, name: str, span: Span) -> Op: ...


class Results(NamedTuple):
    """How a backend comes by its outputs."""

    outputs: Sequence[Output]
    allocations: Mapping[str, ir.Block]  # for the outputs that it makes
    targets: Mapping[str, ir.Var]  # for those that go into the caller's tensors
    params: Sequence[Input]


def called_op(typer: Typer, call: ast.Call, linker: Linker) -> tuple[Op, Overload, Form] | None:
    """What `ops.name(...)` or `ops.name.overload(...)` calls."""
    if not isinstance(call.func, ast.Attribute):
        return None
    prefix, _, name = ast.unparse(call.func).removesuffix(".default").partition(".")
    if prefix != "ops":
        return None
    op = linker.op(name.partition(".")[0], typer.snippet.span(call.func))
    functional = [form.name for _, form in op.forms() if form.kind is FormKind.FUNCTIONAL]
    if name not in functional:
        raise typer.fault(
            "unknown-name", f"no functional overload is named `{name}`", call.func, suggest(name, functional)
        )
    return op, *op.find(name)


def op_arguments(typer: Typer, call: ast.Call, form: Form) -> tuple[ir.Expr, ...]:
    args = typer.arguments(call, form.name, [ir.Parameter(p.name, p.type.rule_type, p.default) for p in form.params])
    for param, arg in zip(form.params, args, strict=True):
        if (
            param.type.base is BaseType.BOOL
            and param.type.is_list
            and not (isinstance(arg, ir.ListOf) and len(arg.items) == param.type.length)
        ):
            raise typer.fault(
                "type", f"`{param.name}` takes a list of {param.type.length} bools", call, "write out its items"
            )
    return args


class Steps(Statements):
    def __init__(self, outer: Names, snippet: Snippet, route: Route, results: Results, linker: Linker) -> None:
        super().__init__(outer, snippet)
        self.route = route
        self.results = results
        self.linker = linker
        self.outputs = {output.name: output for output in results.outputs}
        self.writable = {param.name for param in results.params if param.written_to}
        self.roots: dict[str, str] = {}  # a local: the output or input that it views
        self.deferred: set[str] = set()  # outputs that steps assign; they are allocated only where one is used first
        self.ever_written: set[str] = set()
        self.faults = self.report.faults

    def run(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        assigned = {name for node in nodes for name in assigned_names(node)}
        always = {name for node in nodes if isinstance(node, ast.Assign) for name in assigned_names(node)}
        self.deferred = {
            name
            for name in assigned & self.results.allocations.keys()
            if name in always or not self.outputs[name].present_if
        }
        for name in self.results.allocations:
            self.locals[name] = types.TENSOR.or_none if self.outputs[name].may_be_none else types.TENSOR
        block = self.allocate(name for name in self.results.allocations if name not in self.deferred)
        block += self.body(nodes)
        if not self.path.ended:
            block += self.finish(nodes[-1] if nodes else None, empty=False)
        for output in self.results.outputs:
            if self.root_name(output) not in self.ever_written and not output.alias:
                self.unwritten(output, nodes[-1] if nodes else None, "")
        return tuple(block)

    def root_name(self, output: Output) -> str:
        target = self.results.targets.get(output.name)
        return target.name if target else output.name

    def allocate(self, names: Iterable[str]) -> list[ir.Statement]:
        names = [name for name in names if name not in self.path.bound]
        self.path = self.path._replace(bound=self.path.bound.union(names))
        return [statement for name in names for statement in self.results.allocations[name]]

    def statement(self, node: ast.stmt) -> list[ir.Statement]:
        before: list[ir.Statement] = []
        if self.deferred - self.path.bound:
            part = node.test if isinstance(node, ast.If) else node
            names = [each for each in ast.walk(part) if isinstance(each, ast.Name)]
            stores_count = isinstance(node, ast.For | ast.AugAssign)
            used = {name.id for name in names if stores_count or isinstance(name.ctx, ast.Load)}
            before = self.allocate(name for name in self.outputs if name in self.deferred & used)
        return before + super().statement(node)

    def reconcile(self, branches: list[tuple[ir.Block, Path]]) -> list[tuple[ir.Block, Path]]:
        """Allocates an output at the end of a branch that lacks it, if the other branch has it."""
        held = self.deferred & {name for _, path in branches if not path.ended for name in path.bound}
        reconciled = []
        for block, self.path in branches:
            late = [] if self.path.ended else self.allocate(name for name in self.outputs if name in held)
            reconciled.append(((*block, *late), self.path))
        return reconciled

    def root(self, value: ir.Expr) -> str | None:
        base = launches.viewed(value)
        if isinstance(base, ir.Conditional):
            roots = {self.root(branch) for branch in (base.then, base.otherwise) if not isinstance(branch, ir.Const)}
            return roots.pop() if len(roots) == 1 else None
        return self.roots.get(base.name, base.name) if isinstance(base, ir.Var) else None

    def write(self, value: ir.Expr, node: ast.AST) -> None:
        root = self.root(value)
        if root in self.outer.variables and root not in self.writable and root not in self.outer.lets:
            help = "check the order of the arguments, or mark the input `mutated: true`"
            raise self.fault("bad-launch", f"this writes to the input `{root}`", node, help)
        self.mark_written(root or "")

    def mark_written(self, name: str) -> None:
        self.ever_written.add(name)
        self.path = self.path._replace(written=self.path.written | {name})

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        name, value = target.id, self.typer.infer(node)
        if name in self.results.targets:
            receiver = self.results.targets[name]
            self.mark_written(receiver.name)
            return [ir.Effect(self.typer.builtin(".copy_()", node, [target, node], [receiver, value]))]
        statement = self.bind(target, value, None, node)
        root = self.root(value)
        if name in self.outputs:
            if root in self.outer.variables and root not in self.outer.lets:
                help = "add `.clone()`, or declare the output as an `alias`"
                raise self.fault("bad-value", f"this would return the memory of the input `{root}`", node, help)
            self.mark_written(name)
        elif root is not None and root != name:
            self.roots[name] = root
        else:
            self.roots.pop(name, None)
        return [statement]

    def _Assign(self, node: ast.Assign) -> list[ir.Statement]:
        target = node.targets[0]
        if isinstance(node.value, ast.Call) and (callee := called_op(self.typer, node.value, self.linker)):
            return self.call_op(node.value, target.elts if isinstance(target, ast.Tuple) else [target], *callee)
        return super()._Assign(node)

    def call_op(
        self, call: ast.Call, targets: Sequence[ast.expr], op: Op, overload: Overload, form: Form
    ) -> list[ir.Statement]:
        if self.route not in form.backends:
            raise self.fault(
                "unknown-backend", f"`{form.name}` has no `{self.route}` backend", call.func, "add one to it"
            )
        args = op_arguments(self.typer, call, form)
        for param, arg in zip(form.params, args, strict=True):
            if param.written_to:
                self.write(arg, call)
            if param.type.annotated and not (
                isinstance(arg, ir.Var) and arg.name in self.locals and not arg.declared.optional
            ):
                raise self.fault(
                    "type", f"`{param.name}` is passed by reference", call, "bind the tensor to a new name first"
                )
        names = [target for target in targets if isinstance(target, ast.Name)]
        if targets and (len(names) != len(targets) or len(names) != len(overload.outputs)):
            help = f"assign {', '.join(output.name for output in overload.outputs)} to names; `_` drops one"
            raise self.fault("bad-call", f"`{form.name}` returns {len(overload.outputs)} tensors", targets[0], help)
        for target, output in zip(names, overload.outputs, strict=False):
            if target.id != "_":
                kind = types.TENSOR.or_none if output.may_be_none else types.TENSOR
                self.bind(target, ir.Var(kind, target.id, kind), None, target)
                self.mark_written(target.id)
        return [ir.OpCall(tuple(name.id for name in names), op.name, form.name, args)]

    def effect(self, node: ast.expr) -> list[ir.Statement]:
        if isinstance(node, ast.Call):
            name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
            if gates.is_aclnn_name(name) or (name.startswith("aclop.") and name[6:].isidentifier() and name.isascii()):
                return [self.launch(node, name)]
            if callee := called_op(self.typer, node, self.linker):
                return self.call_op(node, [], *callee)
            if name == "warn":
                parts = messages.in_code(self.typer, node.args[0]) if len(node.args) == 1 and not node.keywords else ()
                if len(parts) != 1 or not isinstance(parts[0], str):
                    raise self.fault("bad-call", "`warn` takes one plain string", node, 'write `warn("...")`')
                return [ir.Warn(parts[0])]
            if isinstance(node.func, ast.Name) and name not in BUILTINS and not self.function(name):
                help = "write `aclnnName(...)` to launch a kernel, or `aclop.Name(...)` for an OpCommand"
                raise self.fault("unknown-name", f"`{name}` is not a step", node.func, help)
        value = self.typer.infer(node)
        if not (isinstance(value, ir.Apply) and value.type == types.VOID):
            return super().effect(node)
        self.write(value.args[0], node)
        return [ir.Effect(value)]

    def role(self, value: ir.Expr) -> Role:
        """What an undeclared aclnn kernel does with an argument."""
        root = self.root(value) if value.type.required in (types.TENSOR, types.WRAPPED) else None
        if root in self.outputs and root not in self.path.written:
            return Role.OUT
        return Role.INOUT if root in self.writable else Role.IN

    def launch(self, call: ast.Call, spelled: str) -> ir.Launch:
        name = spelled.removeprefix("aclop.")
        if name.startswith("aclnn") and (self.route is Route.ACL_OP or name != spelled):
            raise self.fault(
                "bad-launch", "aclnn kernels are launched by name, in `op_api`", call.func, "move the step"
            )
        kernel = self.linker.declared_kernel(name)
        if kernel is not None:
            arguments = launches.fit(self.typer, call, kernel)
        else:
            kernel, arguments = launches.infer(self.typer, call, name, self.role)
        known = self.linker.kernels.get(name)
        self.linker.kernels[name] = kernel if kernel.declared or known is None else launches.agreed(known, kernel)
        slots = list(zip(kernel.params, arguments, strict=True))
        for param, (value, node) in slots:
            root = self.root(value)
            if (
                param.role is Role.IN
                and param.is_tensor
                and root in self.results.allocations
                and root not in self.ever_written
            ):
                message = f"`{name}` reads `{root}` as its `{param.name}`, but nothing has written that output yet"
                raise self.fault("bad-launch", message, node, "check the order of the arguments")
        in_place = set()
        for index, (param, (value, node)) in enumerate(slots):
            if param.role is not Role.IN and not isinstance(value, ir.Const):
                self.write(value, node)
                is_view = not isinstance(value, ir.Var) or value.name in self.roots
                if is_view or param.role is Role.INOUT or self.root(value) in self.writable:
                    in_place.add(index)
        span = self.snippet.text.span
        return ir.Launch(name, tuple(value for value, _ in arguments), frozenset(in_place), span=span)

    def _Return(self, node: ast.Return) -> list[ir.Statement]:
        empty = isinstance(node.value, ast.Name) and node.value.id == "empty"
        if node.value is not None and not empty:
            self.path = self.path._replace(ended=True)
            raise self.fault(
                "syntax", "steps return the declared outputs", node.value, "write `return`, or `return empty`"
            )
        return self.finish(node, empty=empty)

    def finish(self, node: ast.stmt | None, *, empty: bool) -> list[ir.Statement]:
        block = self.allocate(self.results.allocations)
        results: list[ir.Expr] = []
        for output in self.results.outputs:
            conditional = output.present_if or output.written_if
            if not (empty or conditional or output.alias or self.root_name(output) in self.path.written):
                self.unwritten(output, node, " on the route that ends here")
            value = self.lookup(output.alias or output.name)
            assert value is not None
            if output.alias and output.present_if:
                kind = types.TENSOR.or_none
                value = ir.Conditional(kind, output.present_if.expr, value, ir.Const(kind, None))
            results.append(value)
        self.path = self.path._replace(ended=True)
        return [*block, ir.Finish(tuple(results))]

    def unwritten(self, output: Output, node: ast.stmt | None, where: str) -> None:
        if self.report.faults == self.faults and (
            not where or self.root_name(output) in self.ever_written or isinstance(node, ast.Return)
        ):
            span = self.snippet.span(node) if node else self.snippet.text.span
            help = (
                "pass it to a launch or assign it; or give it `written_if`; or, if it has no elements, `return empty`"
            )
            message = f"no step of `{self.route}` writes `{output.name}`{where}"
            self.report.append(Finding("unwritten-output", message, span, help))
