"""Checks the statements that act on the device, which a backend's steps and shared functions have in common."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.builtins import Builtin, OtherOp, Syntax
from opspec.lang.check import gates, messages
from opspec.lang.check.calls import namespace_of
from opspec.lang.check.expressions import Typer
from opspec.lang.check.names import why_not
from opspec.lang.check.scopes import Names
from opspec.lang.check.statements import Statements
from opspec.lang.check.syntax import Snippet
from opspec.lang.notation import UNCHANGED
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import Role, Route, is_aclnn
from opspec.spec.check.inference import infer_launch
from opspec.spec.check.launches import LaunchArgument, fit_launch
from opspec.spec.check.lifting import is_step, lifted
from opspec.spec.check.linker import Callee, Linker
from opspec.spec.check.views import Holders, Views
from opspec.spec.model.kernel import CType, Kernel

_ACLOP_PREFIX = "aclop."
_WORKSPACE = "workspace"
_UNCACHED = "uncached"


class _ActionTyper(Typer):
    """Adds calls to ATen and to other ops to what an expression can hold."""

    def __init__(self, actions: Actions) -> None:
        super().__init__(actions, actions.snippet, actions.path.present)
        self.actions = actions

    def call(self, node: ast.Call) -> ir.Expr:
        value: ir.Expr
        if namespace_of(self, node.func) == "aten":
            from opspec.spec.check.aten_calls import aten_call  # few specs need torchgen, which is slow to import

            value = aten_call(self, node)
        elif callee := self.actions.linker.callee(self, node):
            value = self.actions.op_call(self, node, callee)
        else:
            value = super().call(node)
        if isinstance(value, ir.Apply | ir.Call):
            self.actions.note_call(value, node)
        return value


class Actions(Statements):
    """Adds launches, calls to ops and writes to the statements that rules have. `route` is None in a function."""

    def __init__(
        self, outer: Names, snippet: Snippet, route: Route | None, linker: Linker, result: Type | None = None
    ) -> None:
        super().__init__(outer, snippet, result)
        self.route = route
        self.linker = linker
        self.views = Views()
        self.holding = Holders(certain=True)
        self._maybe_holding = Holders(certain=False)
        self.launched: set[str] = set()
        self.ever_written: set[str] = set()  # on any path so far
        self.copied_into: set[str] = set()  # the names whose assignment is a copy into the caller's tensor
        self._temporaries: set[str] = set()
        self._may_lift = False

    @property
    def typer(self) -> Typer:
        return _ActionTyper(self)

    def statement(self, node: ast.stmt) -> list[ir.Statement]:
        made = super().statement(node)
        if not self._may_lift:
            return made
        return [each for statement in made for each in lifted(statement, self.fresh, self.copied_into)]

    def fresh(self, wanted: str) -> str:
        """A name that nothing in the spec has."""
        stem = "result" if why_not(wanted) else wanted
        name, number = stem, 1
        while name in self.snippet.words or name in self._temporaries or name in self.outer.variables:
            number += 1
            name = f"{stem}{number}"
        self._temporaries.add(name)
        return name

    # What is written

    def note_holding(self, name: str, value: ir.Expr) -> None:
        self.holding.note_assignment(name, value)
        self._maybe_holding.note_assignment(name, value)

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        value = self.typer.infer(node)
        statement = self.bind(target, value, None, node)
        self.views.note_assignment(target.id, value)
        return [statement]

    def write(self, value: ir.Expr, node: ast.AST) -> None:
        self.ever_written |= self._maybe_holding.names(value)
        for name in self.holding.names(value):
            self.mark_written(name)

    def mark_written(self, name: str) -> None:
        self.ever_written.add(name)
        self.path = replace(self.path, written=self.path.written | {name})

    # Calls

    def note_call(self, call: ir.Apply | ir.Call, node: ast.Call) -> None:
        self._may_lift = self._may_lift or is_step(call)
        for position in ir.written_arguments(call):
            self.write(call.args[position], node)
        if isinstance(call, ir.Call) and call.function.acts:
            launched = self.linker.adopt([call.function])
            self.launched |= launched
            if self.route is Route.ACL_OP and any(map(is_aclnn, launched)):
                message = f"`{call.function.name}` launches an aclnn kernel, which only `op_api` can do"
                raise self.fault("bad-launch", message, node.func, "move the step")

    def op_call(self, typer: Typer, call: ast.Call, callee: Callee) -> ir.Apply:
        """The call as an expression, which `lifted` then makes a statement of."""
        form, route = callee.form, callee.route or self.route
        if route is None:
            message = "a function serves both backends, so it names the one that it calls"
            raise self.fault(
                "unknown-backend", message, call.func, f"write `op_api.{form.name}` or `acl_op.{form.name}`"
            )
        if route not in form.backends:
            raise self.fault("unknown-backend", f"`{form.name}` has no `{route}` backend", call.func, "add one to it")
        args = callee.arguments(typer, call)
        builtin = Builtin(
            name=form.name,
            params=tuple(arg.type for arg in args),
            result=types.of_results(callee.result_types),
            syntax=Syntax.MADE,
            rule=UNCHANGED,
            cpp=UNCHANGED,
            python=UNCHANGED,
            acts=True,
            writes=tuple(index for index, param in enumerate(form.params) if param.written_to),
            origin=OtherOp(callee.op.name, form.name, route),
        )
        return ir.Apply(builtin.result, builtin, args, span=typer.span(call))

    def effect(self, node: ast.expr) -> list[ir.Statement]:
        if isinstance(node, ast.Call):
            name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
            if gates.is_aclnn_name(name) or _is_aclop_name(name):
                return [self.launch(node, name)]
            if name == "warn":
                return [self.warning(node)]
            if isinstance(node.func, ast.Name) and name not in BUILTINS and not self.function(name):
                advice = "write `aclnnName(...)` to launch a kernel, or `aclop.Name(...)` for an OpCommand"
                raise self.fault("unknown-name", f"`{name}` is not a step", node.func, advice)
        return super().effect(node)

    def warning(self, call: ast.Call) -> ir.Warn:
        if len(call.args) == 1 and not call.keywords:
            match messages.in_code(self.typer, call.args[0]):
                case (str(text),):
                    return ir.Warn(text)
        raise self.fault("bad-call", "`warn` takes one plain string", call, 'write `warn("...")`')

    # Launches

    def launch(self, call: ast.Call, spelled: str) -> ir.Launch:
        name = spelled.removeprefix(_ACLOP_PREFIX)
        if is_aclnn(name) and (self.route is Route.ACL_OP or name != spelled):
            message = "aclnn kernels are launched by name, in `op_api`"
            raise self.fault("bad-launch", message, call.func, "move the step")
        kernel = self.linker.declared_kernel(name)
        call, workspace = self._without_workspace(call, name, kernel)
        call, uncached = self._without_uncached(call, name)
        call, marked = self._without_marks(call)
        kernel, arguments = self.fitted(call, name, kernel)
        self.linker.note_launch(kernel)
        self.launched.add(name)
        for argument in arguments:
            self.check_read(kernel, argument)
        in_place, resized = set(), set()
        for index, argument in enumerate(arguments):
            is_written = argument.param.role is not Role.IN and not isinstance(argument.value, ir.Const)
            if argument.node in marked or (is_written and self.has_value_size(argument.value)):
                self._check_resizable(argument, is_written=is_written and workspace is None)
                resized.add(index)
            if is_written:
                self.write(argument.value, argument.node)
                if self.is_written_in_place(argument):
                    in_place.add(index)
        return ir.Launch(
            kernel=name,
            args=tuple(argument.value for argument in arguments),
            in_place=frozenset(in_place),
            resized=frozenset(resized),
            workspace=workspace,
            uncached=uncached,
            span=self.snippet.span(call),
        )

    def fitted(self, call: ast.Call, name: str, kernel: Kernel | None) -> tuple[Kernel, Sequence[LaunchArgument]]:
        if kernel is None:
            return infer_launch(self.typer, call, name, self.likely_role)
        return kernel, fit_launch(self.typer, call, kernel)

    def _without_workspace(self, call: ast.Call, name: str, kernel: Kernel | None) -> tuple[ast.Call, ir.Expr | None]:
        """Takes `workspace=` out of an aclnn launch, unless the kernel has a slot of that name."""
        given = [keyword for keyword in call.keywords if keyword.arg == _WORKSPACE]
        if not given or not is_aclnn(name) or (kernel and any(param.name == _WORKSPACE for param in kernel.params)):
            return call, None
        others = [keyword for keyword in call.keywords if keyword.arg != _WORKSPACE]
        workspace = self.typer.typed(given[0].value, types.TENSOR.or_none)
        is_none = isinstance(workspace, ir.Const)
        return ast.copy_location(ast.Call(call.func, call.args, others), call), None if is_none else workspace

    def _without_uncached(self, call: ast.Call, name: str) -> tuple[ast.Call, bool]:
        """Takes `uncached=True` out of an aclnn launch."""
        others = [keyword for keyword in call.keywords if keyword.arg != _UNCACHED or not is_aclnn(name)]
        given = [keyword.value for keyword in call.keywords if keyword not in others]
        if not given:
            return call, False
        if self.typer.infer(given[0]) != ir.TRUE:
            raise self.fault("bad-launch", "`uncached` can only be `True`", given[0], "choose with an `if`")
        return ast.copy_location(ast.Call(call.func, call.args, others), call), True

    def _without_marks(self, call: ast.Call) -> tuple[ast.Call, list[ast.expr]]:
        """The launch with `t` in place of each `resized(t)`, and those arguments."""
        marked: list[ast.expr] = []

        def unmarked(node: ast.expr) -> ast.expr:
            match node:
                case ast.Call(func=ast.Name(id="resized"), args=[tensor], keywords=[]) if not self.function("resized"):
                    marked.append(tensor)
                    return tensor
                case ast.List() | ast.Tuple():
                    return ast.copy_location(type(node)([unmarked(item) for item in node.elts]), node)
            return node

        if "resized" not in self.snippet.code:
            return call, marked
        args = [unmarked(arg) for arg in call.args]
        keywords = [ast.copy_location(ast.keyword(each.arg, unmarked(each.value)), each) for each in call.keywords]
        return ast.copy_location(ast.Call(call.func, args, keywords), call), marked

    def _check_resizable(self, argument: LaunchArgument, *, is_written: bool) -> None:
        if not is_written or argument.param.type is not CType.TENSOR or self.views.is_indirect(argument.value):
            message = "a kernel can give its size only to a tensor that it writes, passed by name, with no `workspace`"
            raise self.fault("bad-launch", message, argument.node, "allocate the tensor, and pass its name")

    def likely_role(self, value: ir.Expr) -> Role:
        """What an undeclared aclnn kernel does with an argument."""
        return Role.IN

    def check_read(self, kernel: Kernel, argument: LaunchArgument) -> None:
        """Comes before a launch's writes are noted."""

    def has_value_size(self, value: ir.Expr) -> bool:
        """Whether the value is an output, some of whose sizes the kernel that writes it finds out."""
        return False

    def is_written_in_place(self, argument: LaunchArgument) -> bool:
        """Whether the kernel must write to this very memory, and not just give the name a value."""
        return argument.param.role is Role.INOUT or self.views.is_indirect(argument.value)


def _is_aclop_name(name: str) -> bool:
    return name.startswith(_ACLOP_PREFIX) and name.removeprefix(_ACLOP_PREFIX).isidentifier() and name.isascii()
