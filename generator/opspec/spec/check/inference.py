"""Infers the prototype of a kernel that no library declares from the way that it is launched."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Callable, Collection
from dataclasses import replace

from opspec.diagnostics import fault
from opspec.lang import ir, types
from opspec.lang.check.expressions import Typer
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.launches import LaunchArgument, aclop_keywords, aclop_outputs, fit_argument
from opspec.spec.check.views import viewed
from opspec.spec.model.kernel import ATTRIBUTE_TYPES, NULLABLE, PARAM_TYPES, CType, Kernel, Param

# The C type that a value of each rule type is passed as. Where several take it, it is the first in PARAM_TYPES.
_C_TYPES = {
    **{rule_type: c_type for c_type, rule_type in reversed(PARAM_TYPES.items())},
    **{types.Type(types.Kind(kind)): CType(c_type) for kind, c_type in types.C_TYPES.items()},
    types.NONE: CType.TENSOR,
    types.WRAPPED: CType.TENSOR,
    types.WRAPPED_LIST: CType.TENSORS,
    types.HOST: CType.TENSOR,
    types.EMPTY_LIST: CType.INTS,
    types.ACL_DTYPE: CType.DTYPE,
}
_HOW_TO_PASS = "pass tensors in order, lists as `host(values, dtype)`, and attributes by name"


def inferred_type(rule_type: types.Type) -> CType | None:
    """The C type that an aclnn kernel gets for a value of this type."""
    return _C_TYPES.get(rule_type.required)


def infer_launch(
    typer: Typer, call: ast.Call, name: str, aclnn_role: Callable[[ir.Expr], Role]
) -> tuple[Kernel, list[LaunchArgument]]:
    """The prototype, and the arguments for it. `aclnn_role` guesses what an aclnn kernel does with a value."""
    launch = _Inference(typer, Kernel(name, (), typer.snippet.span(call.func), declared=False))
    if launch.kernel.is_aclnn:
        launch.add_aclnn(call, aclnn_role)
    else:
        launch.add_aclop(call)
    arguments = list(launch.arguments.values())
    return replace(launch.kernel, params=tuple(argument.param for argument in arguments)), arguments


class _Inference:
    def __init__(self, typer: Typer, kernel: Kernel) -> None:
        self.typer = typer
        self.kernel = kernel
        self.arguments: dict[str, LaunchArgument] = {}

    def add_aclnn(self, call: ast.Call, role_of: Callable[[ir.Expr], Role]) -> None:
        if call.keywords:
            message = f"`{self.kernel.name}` has no declared prototype to give its slots names"
            advice = "declare it under `kernels:`, or pass the arguments in order"
            raise self.typer.fault("bad-launch", message, call.keywords[0], advice)
        for node in call.args:
            value = self.typer.infer(node)
            c_type = self.c_type(value, node, PARAM_TYPES, _HOW_TO_PASS)
            self.add(Param(self.free_name(_name_of(value), ()), c_type, role_of(value)), value, node)

    def add_aclop(self, call: ast.Call) -> None:
        attributes = aclop_keywords(call)
        reserved = {attribute.arg or "" for attribute in attributes}
        for role, nodes in ((Role.IN, call.args), (Role.OUT, aclop_outputs(call))):
            for node in nodes:
                value = self.typer.infer(node)
                c_type = self.c_type(value, node, (CType.TENSOR, CType.TENSORS), _HOW_TO_PASS)
                self.add(Param(self.free_name(_name_of(value), reserved), c_type, role), value, node)
        for attribute in attributes:
            self.add_attribute(attribute.arg or "", attribute.value)

    def add_attribute(self, name: str, node: ast.expr) -> None:
        value = self.typer.infer(node)
        advice = _HOW_TO_PASS
        if value.type == types.SCALAR:
            advice = f"an attribute has one C type: write `float({ast.unparse(node)})` or `int(...)`"
        c_type = self.c_type(value, node, ATTRIBUTE_TYPES, advice)
        if not name or not name.isascii() or name in self.arguments:
            raise self.typer.fault("bad-launch", "this attribute needs an ASCII name of its own", node, "rename it")
        self.add(Param(name, c_type), value, node)

    def c_type(self, value: ir.Expr, node: ast.expr, allowed: Collection[CType], advice: str) -> CType:
        c_type = inferred_type(value.type)
        if c_type is CType.DOUBLE and not self.kernel.is_aclnn:
            c_type = CType.FLOAT
        if c_type is None or c_type not in allowed:
            raise self.typer.fault("bad-launch", f"`{self.kernel.name}` cannot take {value.type} here", node, advice)
        return c_type

    def free_name(self, wanted: str, reserved: Collection[str]) -> str:
        if not wanted or wanted in self.arguments or wanted in reserved or keyword.iskeyword(wanted):
            return f"arg{len(self.arguments)}"
        return wanted

    def add(self, param: Param, value: ir.Expr, node: ast.expr) -> None:
        if (value.type.optional or viewed(value).type.optional) and param.type in NULLABLE:
            param = replace(param, optional=True)
        self.arguments[param.name] = LaunchArgument(
            param, fit_argument(self.typer, value, node, param, self.kernel), node
        )


def _name_of(value: ir.Expr) -> str:
    base = viewed(value)
    return base.name if isinstance(base, ir.Var) else ""


def agreed(first: Kernel, second: Kernel) -> Kernel:
    """One inferred prototype that fits the launches of both."""
    before = ", ".join(param.type for param in first.params)
    now = ", ".join(param.type for param in second.params)
    if before != now:
        message = f"`{first.name}` is launched with ({now}) here, but with ({before}) at {first.span}"
        raise fault("bad-launch", message, second.span, "make them agree, or declare the kernel's prototype")
    return replace(first, params=tuple(map(_widened, first.params, second.params)))


def _widened(first: Param, second: Param) -> Param:
    role = second.role if first.role is Role.IN else first.role
    return replace(first, optional=first.optional or second.optional, role=role)
