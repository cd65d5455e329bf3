"""The launch of an aclop kernel, by an OpCommand."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opspec.emit.cpp.kernel_arguments import converted, named_tensor, slot
from opspec.emit.cpp.launch_checks import checks_host_values, unconverted
from opspec.emit.cpp.rules import is_none
from opspec.lang import ir, types
from opspec.lang.records import record
from opspec.lang.source_text import INDENT, WIDTH
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Kernel, Param

if TYPE_CHECKING:
    from opspec.emit.cpp.actions import CppActions

_ONE_LINE = WIDTH - 30  # a longer chain of calls reads better with a line for each
_COMPILED_IN = "at_npu::native::MEMORY_HOST_COMPILE_DEPENDENT"
_NOT_COMPILED_IN = "at_npu::native::MEMORY_HOST_COMPILE_INDEPENDENT"


def run_op_command(body: CppActions, kernel: Kernel, node: ir.Launch) -> None:
    command = _Command(body, kernel)
    for index, (param, value) in enumerate(zip(kernel.params, node.args, strict=True)):
        command.add(param, value, in_place=index in node.in_place, resized=index in node.resized)
    command.run()


@record
class _OptionalInput:
    """OpCommand has another method for an absent tensor, so this one breaks the chain of calls."""

    arguments: str


class _Command:
    """Collects the calls that describe a launch. An OpCommand takes its inputs, its outputs, then its attributes."""

    def __init__(self, body: CppActions, kernel: Kernel) -> None:
        self._body = body
        self._kernel = kernel
        self._inputs: list[str | _OptionalInput] = []
        self._outputs: list[str] = []
        self._attributes: list[str] = []
        self._resized: list[str] = []  # positions among the outputs
        self._write_backs: list[str] = []  # statements for after the launch

    def add(self, param: Param, value: ir.Expr, *, in_place: bool, resized: bool) -> None:
        if not param.is_tensor:
            if not is_none(value):
                self._attributes.append(f'.Attr("{param.name}", {self._attribute(param, value)})')
        elif param.type is CType.TENSORS:
            self._inputs.append(f".Inputs({self._body.expr(value)})")
        elif value.type == types.HOST and isinstance(value, ir.Apply):
            self._inputs.append(f".Input({self._host_input(param, value)})")
        elif not is_none(value):
            self._add_tensor(param, value, in_place=in_place, resized=resized)
        elif param.role is not Role.OUT:
            self._inputs.append(".Input()")

    def _add_tensor(self, param: Param, value: ir.Expr, *, in_place: bool, resized: bool) -> None:
        body = self._body
        tensor = body.expr(value) if param.role is Role.IN else named_tensor(body, param, value)
        if in_place:
            target = tensor
            tensor = body.local("at::Tensor", f"{target}_contiguous", f"{body.helper('contiguous_target')}({target})")
            if resized:
                self._write_backs.append(f"{target}.resize_({tensor}.sizes());")
            self._write_backs.append(f"{body.helper('write_back')}({target}, {tensor});")
        elif param.role is not Role.IN and isinstance(value, ir.Var) and value.name not in body.boxed:
            tensor = body.by_reference(value)  # a loop's item and a function's parameter are const
        if resized:
            self._resized.append(str(len(self._outputs)))
        args = f'{tensor}, "{param.name}"' if self._kernel.named_slots else tensor
        if param.role is not Role.OUT and value.type.optional:
            self._inputs.append(_OptionalInput(args))
        elif param.role is not Role.OUT:
            self._inputs.append(f".Input({args})")
        if param.role is not Role.IN:
            self._outputs.append(f".Output({args})")

    def _host_input(self, param: Param, host: ir.Apply) -> str:
        body = self._body
        values, dtype, *compiled_in = host.args
        values_text, dtype_text = body.expr(values), body.expr(dtype)
        if checks_host_values(values, dtype):
            check = body.helper("fitting" if values.type == types.SCALAR else "each_fitting")
            values_text = f"{check}({values_text}, {dtype_text}, {slot(self._kernel, param)})"
        elif values.type.is_list:
            values_text = f"at::IntArrayRef({values_text})"
        return ", ".join([values_text, dtype_text, *map(self._compile_type, compiled_in)])

    def _compile_type(self, compiled_in: ir.Expr) -> str:
        if isinstance(compiled_in, ir.Const):
            return _COMPILED_IN if compiled_in.value else _NOT_COMPILED_IN
        return f"({self._body.expr(compiled_in)}) ? {_COMPILED_IN} : {_NOT_COMPILED_IN}"

    def _attribute(self, param: Param, value: ir.Expr) -> str:
        """Attr is a template, so the argument's own type decides the attribute's."""
        body, named_slot = self._body, slot(self._kernel, param)
        if param.type is CType.FLOATS:
            return f"at::ArrayRef<float>({body.helper('floats')}({body.expr(value)}, {named_slot}))"
        if param.type is CType.FLOAT:
            return converted(body, CType.FLOAT, unconverted(value), named_slot)
        if param.type is CType.STRING:
            return f"std::string({body.expr(value)})"
        is_int64_variable = value.type == types.INT and isinstance(value, ir.Var)
        if (param.type is CType.INT64 or value.type == types.ACL_DTYPE) and not is_int64_variable:
            return converted(body, CType.INT64, value, named_slot)
        return body.expr(value)

    def run(self) -> None:
        body, name = self._body, self._variable()
        body.line(f"at_npu::native::OpCommand {name};")
        if self._resized:
            positions = body.local(body.step_helper("ResizedOutputs"), "resized", f"{{{', '.join(self._resized)}}}")
            self._attributes.append(f".Sync({positions})")
        calls = [f'.Name("{self._kernel.name}")']
        for each in self._inputs:
            if isinstance(each, _OptionalInput):
                self._chain(name, calls)
                calls = []
                body.line(f"{body.helper('optional_input')}({name}, {each.arguments});")
            else:
                calls.append(each)
        self._chain(name, [*calls, *self._outputs, *self._attributes, ".Run()"])
        for statement in self._write_backs:
            body.line(statement)

    def _chain(self, name: str, calls: Sequence[str]) -> None:
        if not calls:
            return
        lines = [name + calls[0], *calls[1:]]
        lines[-1] += ";"
        if len(self._body.margin + "".join(lines)) <= _ONE_LINE:
            lines = ["".join(lines)]
        for position, line in enumerate(lines):
            self._body.line(INDENT + line if position else line)

    def _variable(self) -> str:
        """`cmd`, or a name after the kernel where the adapter has several."""
        body = self._body
        launches = [node for node in body.nodes if isinstance(node, ir.Launch)]
        if "cmd" not in body.taken and (len(launches) == 1 or not body.at_top_level):
            return body.fresh("cmd")
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self._kernel.name).lower()
        return body.fresh(f"cmd_{words}", "_")
