"""A backend as a C++ adapter: its checks, its fallback, its outputs and its steps, in paragraphs."""

from __future__ import annotations

from enum import Enum, auto
from typing import assert_never

from opspec.emit.cpp.aclnn import launch_aclnn
from opspec.emit.cpp.allocation import Allocator, preparation
from opspec.emit.cpp.form_body import FormBody
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.op_command import run_op_command
from opspec.emit.cpp.signatures import result_type, tuple_value
from opspec.emit.cpp.statements import Step
from opspec.lang import ir, types
from opspec.lang.source_text import cpp_string, pieces
from opspec.lower.admission import overlap_checks, requirements
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload


def adapter(op: Op, overload: Overload, form: Form, route: Route, steps: ir.Block, needs: Needs) -> str:
    """The definition of the function that op-plugin's table names for this form and backend."""
    checks = requirements((*form.checks, *form.target_checks))
    if not _check_memory_suffices(form):
        checks += overlap_checks(overload, form)
    body = overload.values().place([*checks, *steps])
    return _Adapter(needs, op, form, route, body).definition(result_type(overload, form))


def _check_memory_suffices(form: Form) -> bool:
    """op-plugin's own check_memory sets one target against plain tensors, and knows no other kind of argument."""
    tensors = [param for param in form.params if param.type.base is BaseType.TENSOR]
    written = [param for param in tensors if param.written_to]
    return len(written) <= 1 and all(param.is_plain_tensor for param in tensors)


class _Paragraph(Enum):
    CHECKS = auto()
    VALUES = auto()
    LAUNCH = auto()


def _paragraph(node: ir.Statement) -> _Paragraph:
    falls_back = isinstance(node, ir.If) and bool(node.then) and isinstance(node.then[-1], ir.FallBack)
    if falls_back or isinstance(node, ir.Require | ir.CheckOverlap | ir.FallBack):
        return _Paragraph.CHECKS
    if isinstance(node, ir.Launch | ir.Finish):
        return _Paragraph.LAUNCH
    return _Paragraph.VALUES


def _first_after_checks(body: ir.Block) -> int | None:
    """The index of the first statement that is neither a check, a fallback nor a named value."""
    for index, node in enumerate(body):
        if _paragraph(node) is not _Paragraph.CHECKS and not isinstance(node, ir.Assign):
            return index
    return None


class _Adapter(FormBody):
    def __init__(self, needs: Needs, op: Op, form: Form, route: Route, body: ir.Block) -> None:
        super().__init__(needs, form, body, op.kernels)
        self._op = op
        self._route = route
        self._allocator = Allocator(self)
        self._check_memory_at = None if form.kind is FormKind.FUNCTIONAL else _first_after_checks(body)

    def starts_paragraph(self, index: int) -> bool:
        node = self.body[index]
        if index == 0 or isinstance(node, ir.Finish):
            return False
        before = self.body[index - 1]
        if isinstance(before, ir.Assign) and _paragraph(node) is _Paragraph.CHECKS:
            return False  # a value stays with the check that reads it
        return isinstance(node, ir.Launch) or _paragraph(node) is not _paragraph(before)

    def lead_in(self, index: int) -> None:
        if index == self._check_memory_at:
            sources = self.passed(param for param in self.plain_tensors if not param.target)
            targets = self.passed(param for param in self.plain_tensors if param.target)
            self.line(f"{preparation(self.needs, 'check_memory')}({{{sources}}}, {{{targets}}});")

    def step(self, node: Step) -> None:
        match node:
            case ir.Allocate():
                self._allocator.allocate(node)
            case ir.Resize():
                self._allocator.resize(node)
            case ir.Launch():
                kernel = self._op.kernels[node.kernel]
                if kernel.is_aclnn:
                    launch_aclnn(self, kernel, node)
                else:
                    run_op_command(self, kernel, node)
            case ir.OpCall():
                self._call_op(node)
            case ir.FallBack():
                self._fall_back(node)
            case ir.Warn():
                self.line(f"TORCH_NPU_WARN_ONCE({', '.join(map(cpp_string, pieces(node.text)))});")
            case ir.Finish():
                self._finish(node)
            case _:
                assert_never(node)

    def _fall_back(self, node: ir.FallBack) -> None:
        self.needs.calls_acl_op = True
        call = f"acl_op::{self.form.function_name}({self.passed(self.form.params)})"
        self.line(f"return {call};" if node.kernel is None else f"DO_COMPATIBILITY({node.kernel}, {call});")

    def _call_op(self, node: ir.OpCall) -> None:
        _, callee = self._op.callees[node.op].find(node.form)
        args = [
            self.op_argument(param.type.rule_type, arg) for param, arg in zip(callee.params, node.args, strict=True)
        ]
        call = f"{self._route}::{callee.function_name}({', '.join(args)})"
        kept = [name for name in node.targets if name != "_"]
        if not kept:
            self.line(f"{call};")
        elif len(node.targets) == 1:
            self.line(f"{self.left_side(kept[0], types.TENSOR)} = {call};")
        else:
            for name in kept:
                if name not in self.declared:
                    self.line(f"{self.left_side(name, types.TENSOR)};")
            targets = ", ".join("std::ignore" if name == "_" else name for name in node.targets)
            self.line(f"std::tie({targets}) = {call};")

    def _finish(self, node: ir.Finish) -> None:
        if node.results:
            maker = "std::make_tuple" if self.form.kind is FormKind.FUNCTIONAL else "std::tie"
            self.line(f"return {tuple_value([self.expr(result) for result in node.results], maker)};")
        elif not self.at_top_level:
            self.line("return;")
