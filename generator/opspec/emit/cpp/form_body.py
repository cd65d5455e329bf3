"""What guards and adapters share: both are functions that take a form's arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import boxed_names, input_type
from opspec.emit.cpp.statements import CppStatements, declaration, declared_variable
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.notation import Header, Printed
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form
from opspec.spec.model.tensors import Input


class FormBody(CppStatements):
    def __init__(self, needs: Needs, form: Form, body: ir.Block, kernels: Mapping[str, Kernel] | None = None) -> None:
        names = [param.name for param in form.params]
        super().__init__(needs, names, body, boxed=boxed_names(form.params), kernels=kernels)
        self.form = form
        self.plain_tensors = [param for param in form.params if param.is_plain_tensor]
        self._mask_lengths = {
            param.name: param.type.length or 0 for param in form.params if param.type.rule_type == types.BOOLS
        }

    def definition(self, result: str) -> str:
        lines = self.print_body()
        params = [
            declared_variable(input_type(param), param.name, is_used=param.name in self.used)
            for param in self.form.params
        ]
        return "\n".join([declaration(result, self.form.function_name, params), "{", *lines, "}"])

    def passed(self, params: Iterable[Input]) -> str:
        """Parameters as the arguments of a call."""
        return ", ".join(self.use(param.name) for param in params)

    def named_tensors(self, tensors: ir.Var) -> str:
        """Two arguments: the name of a tensor input of any kind, and something that converts to an at::TensorList."""
        name = self.use(tensors.name)
        value = f"{self._memory_helper('present')}({name})" if name in self.boxed else name
        return f'"{name}", {value}'

    def _memory_helper(self, name: str) -> str:
        self.needs.headers.update((Header.MEMORY, Header.RULES))
        return f"opspec::memory::{name}"

    def check_overlap(self, node: ir.CheckOverlap) -> None:
        name = self.use(node.target.name)
        shape = f"{name}.sizes()" if node.shape is None else self.braced(node.shape)
        read = ", ".join(f"{{{self.named_tensors(tensors)}}}" for tensors in node.read)
        written = ", ".join(f"{{{self.named_tensors(tensors)}}}" for tensors in node.written)
        self.line(f'{self._memory_helper("check_overlap")}("{name}", {name}, {shape}, {{{read}}}, {{{written}}});')

    def print_apply(self, node: ir.Apply) -> Printed:
        """A mask is a std::array, so a constant index into it needs no check at run time."""
        match node.builtin.name, node.args:
            case BuiltinName.ITEM, (ir.Var(name=mask), ir.Const(value=int(index))):
                if 0 <= index < self._mask_lengths.get(mask, 0):
                    return Printed(f"{self.use(mask)}[{index}]")
        return super().print_apply(node)
