"""Types a backend's steps, and checks that they write every output on every path and no read-only input."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Finding
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.check import gates, messages
from opspec.lang.check.scopes import Names
from opspec.lang.check.statements import Statements
from opspec.lang.check.syntax import Snippet
from opspec.runtime.contracts.kinds import Role, Route, is_aclnn
from opspec.spec.check.inference import infer_launch
from opspec.spec.check.launches import LaunchArgument, fit_launch
from opspec.spec.check.linker import Callee, Linker
from opspec.spec.check.views import Views
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.tensors import Input, Output, holders

_ACLOP_PREFIX = "aclop."


class Steps(Statements):
    """Adds launches, calls to ops and writes to the statements that functions have."""

    def __init__(
        self,
        outer: Names,
        snippet: Snippet,
        *,
        route: Route,
        params: Sequence[Input],
        outputs: Sequence[Output],
        linker: Linker,
    ) -> None:
        super().__init__(outer, snippet)
        self.route = route
        self.linker = linker
        self.outputs = {output.name: output for output in outputs}
        self.holders = holders(outputs, params)
        self.writable = {param.name for param in params if param.written_to}
        self.has_targets = any(param.target for param in params)
        # The outputs that the backend makes are locals, which hold a tensor from the start.
        self.made = {output.name for output in outputs if not output.alias and not self.has_targets}
        self.locals.update({name: self.holders[name].type for name in self.made})
        self.path = replace(self.path, bound=frozenset(self.made))
        self.views = Views()
        self.launched: set[str] = set()
        self.ever_written: set[str] = set()  # on any path so far
        self.faults_at_start = self.report.faults

    def check(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        block = self.body(nodes)
        last = nodes[-1] if nodes else None
        for output in self.outputs.values():
            if not output.alias and not self.was_ever_written(output):
                self.report_unwritten(output, last, "")
            elif not self.path.ended and self.is_owed(output):
                self.report_unwritten(output, last, " on the route that ends here")
        return block

    # What is written

    def is_input(self, name: str | None) -> bool:
        return name in self.outer.variables and name not in self.outer.lets

    def write(self, value: ir.Expr, node: ast.AST) -> None:
        root = self.views.root(value)
        if self.is_input(root) and root not in self.writable:
            advice = "check the order of the arguments, or mark the input `mutated: true`"
            raise self.fault("bad-launch", f"this writes to the input `{root}`", node, advice)
        if root is not None:
            self.mark_written(root)

    def mark_written(self, name: str) -> None:
        self.ever_written.add(name)
        self.path = replace(self.path, written=self.path.written | {name})

    def was_ever_written(self, output: Output) -> bool:
        return self.holders[output.name].name in self.ever_written

    def is_owed(self, output: Output) -> bool:
        """Whether every call must write the output, and the path to here has not."""
        if output.alias or output.present_if or output.written_if:
            return False
        return self.holders[output.name].name not in self.path.written

    def report_unwritten(self, output: Output, node: ast.stmt | None, where: str) -> None:
        if self.report.faults != self.faults_at_start:  # the faulty step may be the one that writes it
            return
        span = self.snippet.span(node) if node else self.snippet.text.span
        message = f"no step of `{self.route}` writes `{output.name}`{where}"
        advice = "pass it to a launch or assign it; or give it `written_if`; or, if it has no elements, `return empty`"
        self.report.append(Finding("unwritten-output", message, span, advice))

    def return_statement(self, node: ast.Return) -> list[ir.Statement]:
        is_empty = isinstance(node.value, ast.Name) and node.value.id == "empty"
        self.path = replace(self.path, ended=True)
        if node.value is not None and not is_empty:
            advice = "write `return`, or `return empty`"
            raise self.fault("syntax", "steps return the declared outputs", node.value, advice)
        for output in self.outputs.values():
            if not is_empty and self.is_owed(output):
                self.report_unwritten(output, node, " on the route that ends here")
        return [ir.Finish((), empty=is_empty)]

    # Assignments

    def assignment(self, node: ast.Assign) -> list[ir.Statement]:
        if isinstance(node.value, ast.Call) and (callee := self.linker.callee(self.typer, node.value)):
            target = node.targets[0]
            return [self.call_op(node.value, callee, target.elts if isinstance(target, ast.Tuple) else [target])]
        return super().assignment(node)

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        name, value = target.id, self.typer.infer(node)
        if name in self.outputs and self.has_targets:
            # Lowering makes this a copy into the caller's tensor, so the value must be one that `copy_` takes.
            self.mark_written(self.holders[name].name)
            self.typer.builtin(".copy_()", node, [target, node], [self.holders[name], value])
            return [ir.Assign(name, types.TENSOR, value)]
        statement = self.bind(target, value, None, node)
        if name not in self.outputs:
            self.views.note_assignment(name, value)
        elif self.is_input(root := self.views.root(value)):
            advice = "add `.clone()`, or declare the output as an `alias`"
            raise self.fault("bad-value", f"this would return the memory of the input `{root}`", node, advice)
        else:
            self.mark_written(name)
        return [statement]

    # Calls

    def effect(self, node: ast.expr) -> list[ir.Statement]:
        if isinstance(node, ast.Call) and (step := self.call_step(node)):
            return [step]
        value = self.typer.infer(node)
        if not (isinstance(value, ir.Apply) and value.type == types.VOID):
            return super().effect(node)
        self.write(value.args[0], node)
        return [ir.Effect(value)]

    def call_step(self, call: ast.Call) -> ir.Statement | None:
        """A launch, a call to an op, or a warning. None for a call that is an expression."""
        name = call.func.id if isinstance(call.func, ast.Name) else ast.unparse(call.func)
        if gates.is_aclnn_name(name) or _is_aclop_name(name):
            return self.launch(call, name)
        if callee := self.linker.callee(self.typer, call):
            return self.call_op(call, callee, [])
        if name == "warn":
            return self.warning(call)
        if isinstance(call.func, ast.Name) and name not in BUILTINS and not self.function(name):
            advice = "write `aclnnName(...)` to launch a kernel, or `aclop.Name(...)` for an OpCommand"
            raise self.fault("unknown-name", f"`{name}` is not a step", call.func, advice)
        return None

    def warning(self, call: ast.Call) -> ir.Warn:
        if len(call.args) == 1 and not call.keywords:
            match messages.in_code(self.typer, call.args[0]):
                case (str(text),):
                    return ir.Warn(text)
        raise self.fault("bad-call", "`warn` takes one plain string", call, 'write `warn("...")`')

    def call_op(self, call: ast.Call, callee: Callee, targets: Sequence[ast.expr]) -> ir.OpCall:
        form = callee.form
        if self.route not in form.backends:
            message = f"`{form.name}` has no `{self.route}` backend"
            raise self.fault("unknown-backend", message, call.func, "add one to it")
        args = callee.arguments(self.typer, call)
        for param, arg in zip(form.params, args, strict=True):
            if param.written_to:
                self.write(arg, call)
            is_local_tensor = isinstance(arg, ir.Var) and arg.name in self.locals and not arg.declared.optional
            if param.type.annotated and not is_local_tensor:
                message = f"`{param.name}` is passed by reference"
                raise self.fault("type", message, call, "bind the tensor to a new name first")
        names = self.bind_results(targets, callee) if targets else ()
        return ir.OpCall(targets=names, op=callee.op.name, form=form.name, args=args)

    def bind_results(self, targets: Sequence[ast.expr], callee: Callee) -> tuple[str, ...]:
        outputs = callee.overload.outputs
        names = [target for target in targets if isinstance(target, ast.Name)]
        if len(names) != len(targets) or len(names) != len(outputs):
            advice = f"assign {', '.join(output.name for output in outputs)} to names; `_` drops one"
            raise self.fault("bad-call", f"`{callee.form.name}` returns {len(outputs)} tensors", targets[0], advice)
        for name, output in zip(names, outputs, strict=True):
            if name.id != "_":
                self.bind(name, ir.Var(output.rule_type, name.id, output.rule_type), None, name)
                self.mark_written(name.id)
        return tuple(name.id for name in names)

    # Launches

    def launch(self, call: ast.Call, spelled: str) -> ir.Launch:
        name = spelled.removeprefix(_ACLOP_PREFIX)
        if is_aclnn(name) and (self.route is Route.ACL_OP or name != spelled):
            message = "aclnn kernels are launched by name, in `op_api`"
            raise self.fault("bad-launch", message, call.func, "move the step")
        kernel = self.linker.declared_kernel(name)
        if kernel is None:
            kernel, arguments = infer_launch(self.typer, call, name, self.likely_role)
        else:
            arguments = fit_launch(self.typer, call, kernel)
        self.linker.note_launch(kernel)
        self.launched.add(name)
        for argument in arguments:
            self.refuse_unwritten_read(kernel, argument)
        in_place = set()
        for index, argument in enumerate(arguments):
            if argument.param.role is not Role.IN and not isinstance(argument.value, ir.Const):
                self.write(argument.value, argument.node)
                if self.is_written_in_place(argument):
                    in_place.add(index)
        values = tuple(argument.value for argument in arguments)
        return ir.Launch(kernel=name, args=values, in_place=frozenset(in_place), span=self.snippet.span(call))

    def likely_role(self, value: ir.Expr) -> Role:
        """What an undeclared aclnn kernel does with an argument."""
        if value.type.required not in (types.TENSOR, types.WRAPPED):
            return Role.IN
        root = self.views.root(value)
        if root in self.outputs and root not in self.path.written:
            return Role.OUT
        return Role.INOUT if root in self.writable else Role.IN

    def refuse_unwritten_read(self, kernel: Kernel, argument: LaunchArgument) -> None:
        param, root = argument.param, self.views.root(argument.value)
        if param.role is Role.IN and param.is_tensor and root in self.made and root not in self.ever_written:
            message = f"`{kernel.name}` reads `{root}` as its `{param.name}`, but nothing has written that output yet"
            raise self.fault("bad-launch", message, argument.node, "check the order of the arguments")

    def is_written_in_place(self, argument: LaunchArgument) -> bool:
        """Whether the kernel must write to this very memory, and not just give the name a value."""
        return (
            argument.param.role is Role.INOUT
            or self.views.is_indirect(argument.value)
            or self.views.root(argument.value) in self.writable
        )


def _is_aclop_name(name: str) -> bool:
    return name.startswith(_ACLOP_PREFIX) and name.removeprefix(_ACLOP_PREFIX).isidentifier() and name.isascii()
