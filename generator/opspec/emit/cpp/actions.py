"""Launches and calls to other ops as C++. Adapters and shared functions both have them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum, auto

from opspec.emit.cpp.aclnn import launch_aclnn
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.op_command import run_op_command
from opspec.emit.cpp.signatures import is_symbolic, needs_plain_result
from opspec.emit.cpp.statements import CppStatements, Step
from opspec.lang import ir, types
from opspec.lang.source_text import cpp_string, pieces
from opspec.lang.types import Type
from opspec.spec.model.op import Form, Op
from opspec.spec.model.tensors import Input


class Paragraph(Enum):
    CHECKS = auto()
    VALUES = auto()
    LAUNCH = auto()


def paragraph_of(node: ir.Statement) -> Paragraph:
    falls_back = isinstance(node, ir.If) and bool(node.then) and isinstance(node.then[-1], ir.FallBack)
    if falls_back or isinstance(node, ir.Require | ir.CheckOverlap | ir.FallBack):
        return Paragraph.CHECKS
    if isinstance(node, ir.Launch | ir.Finish):
        return Paragraph.LAUNCH
    return Paragraph.VALUES


class CppActions(CppStatements):
    """`op` has the kernels that the body launches and the ops that it calls."""

    def __init__(
        self,
        needs: Needs,
        op: Op,
        params: Sequence[str],
        body: ir.Block,
        *,
        boxed: Iterable[str] = (),
        result: Type = types.VOID,
        comments: Sequence[ir.Comment] = (),
    ) -> None:
        super().__init__(needs, params, body, boxed=boxed, result=result, kernels=op.kernels, comments=comments)
        self.op = op
        self.references: set[str] = set()  # the parameters of type `at::Tensor&`
        self._acts = ir.acts(body)

    def starts_paragraph(self, index: int) -> bool:
        node = self.body[index]
        if index == 0 or isinstance(node, ir.Finish | ir.Return) or not self._acts:
            return False
        before = self.body[index - 1]
        if isinstance(before, ir.Assign) and paragraph_of(node) is Paragraph.CHECKS:
            return False  # a value stays with the check that reads it
        return isinstance(node, ir.Launch) or paragraph_of(node) is not paragraph_of(before)

    def step(self, node: Step) -> None:
        if isinstance(node, ir.Launch):
            kernel = self.op.kernels[node.kernel]
            if kernel.is_aclnn:
                launch_aclnn(self, kernel, node)
            else:
                run_op_command(self, kernel, node)
        elif isinstance(node, ir.OpCall):
            self._call_op(node)
        elif isinstance(node, ir.Warn):
            self.line(f"TORCH_NPU_WARN_ONCE({', '.join(map(cpp_string, pieces(node.text)))});")
        else:
            super().step(node)

    def by_reference(self, tensor: ir.Expr) -> str:
        """A second handle serves as well as the first: both see every write, and every change of size."""
        if not isinstance(tensor, ir.Var):
            return self.local("at::Tensor", "written", self.expr(tensor))
        if tensor.name in self.references or tensor.name in self.owners:
            return self.use(tensor.name)
        return self.local("at::Tensor", f"{tensor.name}_ref", self.expr(tensor))

    def _call_op(self, node: ir.OpCall) -> None:
        assert node.route is not None
        overload, callee = self.op.callees[node.op].find(node.form)
        self.needs.called_routes.add(node.route)
        args = [self._argument(callee, param, arg) for param, arg in zip(callee.params, node.args, strict=True)]
        call = f"{node.route}::{callee.function_name}({', '.join(args)})"
        if node.targets and needs_plain_result(overload, callee):
            call = f"{self.step_helper('plain_result')}({call})"
        self.bind_results(node.targets, node.types, call)

    def _argument(self, callee: Form, param: Input, value: ir.Expr) -> str:
        kind = param.type.rule_type
        if param.type.annotated and kind == types.TENSOR:
            return self.by_reference(value)
        text = self.op_argument(kind, value)
        return self.symbolic(kind, text) if is_symbolic(callee, param) else text
