"""Types a backend's steps, and checks that they write every output on every path and no read-only input."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Finding
from opspec.lang import ir, types
from opspec.lang.check.scopes import Names
from opspec.lang.check.syntax import Snippet
from opspec.lang.records import record
from opspec.runtime.contracts.kinds import FormKind, Role, Route
from opspec.spec.check.actions import Actions
from opspec.spec.check.launches import LaunchArgument
from opspec.spec.check.linker import Linker
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.tensors import Input, Output, holders
from opspec.spec.read.nodes import Table


@record
class StepsOwner:
    """The form that a backend belongs to, as far as it is known before its backends are."""

    name: str
    kind: FormKind
    table: Table
    params: Sequence[Input]
    outputs: Sequence[Output]
    value_sizes: Sequence[str]

    def has_backend(self, route: Route) -> bool:
        return route in self.table.entries and self.table.string(route) != "none"


class Steps(Actions):
    """Adds an op's outputs, and the ways to end, to what a function can do."""

    def __init__(self, outer: Names, snippet: Snippet, *, route: Route, owner: StepsOwner, linker: Linker) -> None:
        super().__init__(outer, snippet, route, linker)
        self.owner = owner
        self.outputs = {output.name: output for output in owner.outputs}
        self.holders = holders(owner.outputs, owner.params)
        self.writable = {param.name for param in owner.params if param.written_to}
        targets = frozenset(param.name for param in owner.params if param.target)
        self.holding.targets = self._maybe_holding.targets = targets
        self.has_targets = owner.kind is not FormKind.FUNCTIONAL
        if self.has_targets:
            self.copied_into.update(self.outputs)
        # The outputs that the backend makes are locals. Those that the rules describe hold a value from the start.
        self.made = {output.name for output in owner.outputs if not output.alias and not self.has_targets}
        self.locals.update({name: self.holders[name].type for name in self.made})
        described = [name for name in self.made if not self.must_be_assigned(self.outputs[name])]
        self.path = replace(self.path, bound=frozenset(described))
        self.faults_at_start = self.report.faults

    def check(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        block = self.body(nodes)
        last = nodes[-1] if nodes else None
        for output in self.outputs.values():
            needs_no_step = output.alias or output.value or output.left_out_by_steps or output.is_unused
            if not needs_no_step and not self.was_ever_written(output):
                self.report_unwritten(output, last, "")
            elif not self.path.ended and self.is_owed(output):
                self.report_unwritten(output, last, " on the route that ends here")
        return block

    # What is written

    def must_be_assigned(self, output: Output) -> bool:
        return output.from_steps and not output.left_out_by_steps and self.owner.kind is not FormKind.INPLACE

    def is_input(self, name: str | None) -> bool:
        return name in self.outer.variables and name not in self.outer.lets

    def write(self, value: ir.Expr, node: ast.AST) -> None:
        root = self.views.root(value)
        if self.is_input(root) and root not in self.writable:
            advice = "check the order of the arguments, or mark the input `mutated: true`"
            raise self.fault("bad-launch", f"this writes to the input `{root}`", node, advice)
        for name in self.holding.names(value) - self.path.written:
            if name in self.outputs and self.must_be_assigned(self.outputs[name]):
                message = f"`{name}` has no shape or no dtype until the steps assign it"
                raise self.fault("unwritten-output", message, node, f"first write `{name} = x.new_empty(shape, dtype)`")
        super().write(value, node)

    def was_ever_written(self, output: Output) -> bool:
        return self.holders[output.name].name in self.ever_written

    def is_owed(self, output: Output) -> bool:
        """Whether every call must write the output, and the path to here has not."""
        if output.alias or output.value or output.left_out_by_steps:
            return False
        if (output.present_if or output.written_if) and not self.must_be_assigned(output):
            return False
        return self.holders[output.name].name not in self.path.written

    def report_unwritten(self, output: Output, node: ast.stmt | None, where: str) -> None:
        if self.report.faults != self.faults_at_start:  # the faulty step may be the one that writes it
            return
        span = self.snippet.span(node) if node else self.snippet.text.span
        message = f"no step of `{self.route}` writes `{output.name}`{where}"
        advice = "pass it to a launch or assign it; or give it `written_if`; or, if it has no elements, `return empty`"
        if output.from_steps:
            advice = f"assign it, or give it {'a `value`' if output.is_number else 'a `shape` and a `dtype`'}"
        self.report.append(Finding("unwritten-output", message, span, advice))

    # Endings

    def return_statement(self, node: ast.Return) -> list[ir.Statement]:
        word = node.value.id if isinstance(node.value, ast.Name) else None
        self.path = replace(self.path, ended=True)
        if word == "aten":
            return self.hand_to_aten(node)
        if word == Route.ACL_OP:
            return [self.hand_to_acl_op(node)]
        if node.value is not None and word != "empty":
            advice = "write `return`, `return empty`, `return aten` or `return acl_op`"
            raise self.fault("syntax", "steps return the declared outputs", node.value, advice)
        for output in self.outputs.values():
            if self.is_owed(output) and (word is None or self.must_be_assigned(output)):
                self.report_unwritten(output, node, " on the route that ends here")
        return [ir.Finish((), empty=word is not None)]

    def hand_to_aten(self, node: ast.Return) -> list[ir.Statement]:
        from opspec.spec.check.aten_calls import taking_over  # few specs need torchgen, which is slow to import

        if not self.owner.table.flag("aten"):
            advice = "add `aten: true`, or call ATen's ops as `aten.name(...)`"
            raise self.fault("bad-call", "this is not marked as one of ATen's ops", node, advice)
        self.refuse_undescribed_outputs(node)
        results = [self.holders[name] for name in self.outputs if name in self.made]
        call = taking_over(self.typer, node, self.owner.name, self.owner.params, [each.type for each in results])
        self.ever_written.update(holder.name for holder in self.holders.values())
        step: ir.Statement = ir.Effect(call)
        if len(results) == 1:
            step = ir.Assign(results[0].name, results[0].type, call)
        elif results:
            step = ir.Unpack(tuple(each.name for each in results), tuple(each.type for each in results), call)
        return [step, ir.Finish(())]

    def hand_to_acl_op(self, node: ast.Return) -> ir.Statement:
        if self.route is Route.ACL_OP or not self.owner.has_backend(Route.ACL_OP):
            advice = "only `op_api` can, and the op needs `acl_op:` with its steps, or `acl_op: hand_written`"
            raise self.fault("unknown-backend", "there is no `acl_op` backend to hand the call to", node, advice)
        self.refuse_undescribed_outputs(node)
        self.ever_written.update(holder.name for holder in self.holders.values())
        return ir.FallBack(None, "the steps hand the call over", in_steps=True)

    def refuse_undescribed_outputs(self, node: ast.Return) -> None:
        """An output that the rules do not describe cannot be predicted once other code has taken the call."""
        for output in self.outputs.values():
            if output.from_steps and not output.is_number:
                message = f"`{output.name}` has no shape or no dtype of its own, so the call cannot be handed over"
                raise self.fault("missing-key", message, node, "give it both")

    # Assignments

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        name = target.id
        if name not in self.outputs:
            return super().assign(target, node)
        value = self.typer.infer(node)
        if self.has_targets:
            return [self.copy_into_target(target, value, node)]
        statement = self.bind(target, value, None, node)
        if self.is_input(root := self.views.root(value)) and value.type.holds_tensors:
            advice = "add `.clone()`, or declare the output as an `alias`"
            raise self.fault("bad-value", f"this would return the memory of the input `{root}`", node, advice)
        return [statement]

    def bind(self, target: ast.Name, value: ir.Expr, stated: types.Type | None, node: ast.AST) -> ir.Assign:
        statement = super().bind(target, value, stated, node)
        if target.id in self.outputs:
            self.mark_written(target.id)
        return statement

    def copy_into_target(self, target: ast.Name, value: ir.Expr, node: ast.expr) -> ir.Assign:
        """Lowering makes this a copy into the caller's tensor, so the value must be one that `copy_` takes."""
        holder = self.holders[target.id]
        self.mark_written(holder.name)
        self.typer.builtin(".copy_()", node, [target, node], [holder, value])
        return ir.Assign(target.id, holder.type, value)

    def unpack(self, targets: ast.Tuple, call: ast.Call) -> list[ir.Statement]:
        """A result that goes into the caller's tensor gets a name of its own first."""
        copied: dict[str, ast.Name] = {}  # the outputs, by those names
        names = []
        for target in targets.elts:
            if isinstance(target, ast.Name) and target.id in self.copied_into:
                own = self.fresh(f"new_{target.id.strip('_')}")
                copied[own] = target
                target = ast.copy_location(ast.Name(own), target)
            names.append(target)
        statements = super().unpack(ast.copy_location(ast.Tuple(names), targets), call)
        for own, output in copied.items():
            value = self.typer.infer(ast.copy_location(ast.Name(own), output))
            statements.append(self.copy_into_target(output, value, output))
        return statements

    def append(self, call: ast.Call, items: ast.expr) -> ir.Append:
        statement = super().append(call, items)
        name = statement.target.name
        if name in self.outputs and not self.outputs[name].from_steps:
            message = f"`{name}` starts with the items that its `for` describes"
            raise self.fault(
                "bad-call", message, call, f"write to those, or build another list and assign it to `{name}`"
            )
        return statement

    # Launches

    def likely_role(self, value: ir.Expr) -> Role:
        if not value.type.holds_tensors:
            return Role.IN
        roots = self.holding.names(value) if value.type.is_list else {self.views.root(value)}
        if any(root in self.outputs and root not in self.path.written for root in roots):
            return Role.OUT
        if any(root in self.outputs and self.outputs[root].from_steps for root in roots):
            return Role.INOUT
        if value.type.is_list and self.owner.kind is not FormKind.INPLACE:
            return Role.IN
        return Role.INOUT if self.writable.intersection(roots) else Role.IN

    def check_read(self, kernel: Kernel, argument: LaunchArgument) -> None:
        param, root = argument.param, self.views.root(argument.value)
        if param.role is Role.IN and param.is_tensor and root in self.made and root not in self.ever_written:
            message = f"`{kernel.name}` reads `{root}` as its `{param.name}`, but nothing has written that output yet"
            raise self.fault("bad-launch", message, argument.node, "check the order of the arguments")

    def has_value_size(self, value: ir.Expr) -> bool:
        output = self.outputs.get(self.views.root(value) or "")
        if output is None or output.shape is None or output.name in self.path.written:
            return False
        return any(name in self.owner.value_sizes for name in ir.reads([output.shape.expr]))

    def is_written_in_place(self, argument: LaunchArgument) -> bool:
        return super().is_written_in_place(argument) or self.views.root(argument.value) in self.writable
