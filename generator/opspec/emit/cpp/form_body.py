"""What guards and adapters share: both are functions that take a form's arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from opspec.emit.cpp.actions import CppActions
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import boxed_names, input_type, is_symbolic
from opspec.emit.cpp.spelling import parameter_type
from opspec.emit.cpp.statements import declaration, declared_variable
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.notation import Header, Printed
from opspec.lang.source_text import INDENT, wrapped
from opspec.spec.model.op import Form, Op
from opspec.spec.model.tensors import Input


class FormBody(CppActions):
    def __init__(self, needs: Needs, op: Op, form: Form, body: ir.Block, comments: Sequence[ir.Comment] = ()) -> None:
        names = [param.name for param in form.params]
        super().__init__(needs, op, names, body, boxed=boxed_names(form.params), comments=comments)
        self.form = form
        self.plain_tensors = [param for param in form.params if param.is_plain_tensor]
        self.references.update(param.name for param in self.plain_tensors if param.type.annotated)
        self._input_lists: dict[str, str] = {}  # the variables that hold the inputs for tests of overlap, by their text
        self._mask_lengths = {
            param.name: param.type.length or 0 for param in form.params if param.type.rule_type == types.BOOLS
        }
        # The parameters whose type steps cannot work with. Each arrives under another name, and is then converted.
        self._arriving_as = {
            param.name: self.fresh(f"{param.name}_symint" if is_symbolic(form, param) else f"{param.name}_list")
            for param in form.params
            if is_symbolic(form, param) or param.type.optional_items
        }
        self.owners.update(param.name for param in form.params if param.type.optional_items)

    def definition(self, result: str) -> str:
        lines = self.print_body()
        conversions = [line for param in self.form.params for line in self._conversion(param)]
        names = [self._arriving_as.get(param.name, param.name) for param in self.form.params]
        params = [
            declared_variable(input_type(self.form, param), name, is_used=name in self.used)
            for param, name in zip(self.form.params, names, strict=True)
        ]
        return "\n".join([declaration(result, self.form.function_name, params), "{", *conversions, *lines, "}"])

    def _conversion(self, param: Input) -> list[str]:
        if param.name not in self._arriving_as or param.name not in self.used:
            return []
        kind = param.type.rule_type
        c_type = self.value_type(kind) if param.type.optional_items else parameter_type(kind)
        value = f"{self.step_helper('plain')}({self.use(self._arriving_as[param.name])})"
        return wrapped(f"{INDENT}{c_type} {param.name} = {value};")

    def passed(self, params: Iterable[Input]) -> str:
        """Parameters as the arguments of a call, just as they have arrived."""
        return ", ".join(self.use(self._arriving_as.get(param.name, param.name)) for param in params)

    def named_tensors(self, tensors: ir.Var) -> str:
        """Two arguments: the name of a tensor input of any kind, and something that converts to an at::TensorList."""
        name = value = self.use(tensors.name)
        if tensors.declared.optional_items:
            value = f"{self._memory_helper('each_present')}({name})"
        elif name in self.boxed or (tensors.declared.optional and tensors.declared.is_list):
            value = f"{self._memory_helper('present')}({name})"
        return f'"{name}", {value}'

    def _memory_helper(self, name: str) -> str:
        self.needs.headers.update((Header.MEMORY, Header.RULES))
        return f"opspec::memory::{name}"

    def check_overlap(self, node: ir.CheckOverlap) -> None:
        name = self.use(node.target.name)
        shape = f"{name}.sizes()" if node.shape is None else self.braced(node.shape)
        read = ", ".join(f"{{{self.named_tensors(tensors)}}}" for tensors in node.read)
        written = ", ".join(f"{{{self.named_tensors(tensors)}}}" for tensors in node.written)
        inputs = self._input_lists.get(read, f"{{{read}}}")
        has_more_targets = sum(param.target for param in self.form.params) > 1
        outlives_statement = not any(tensors.declared.optional_items for tensors in node.read)
        if read not in self._input_lists and has_more_targets and outlives_statement and self.at_top_level:
            inputs = self._input_lists[read] = self.local(
                "std::initializer_list<opspec::memory::Argument>", "inputs", inputs
            )
        self.line(f'{self._memory_helper("check_overlap")}("{name}", {name}, {shape}, {inputs}, {{{written}}});')

    def print_apply(self, node: ir.Apply) -> Printed:
        """A mask is a std::array, so a constant index into it needs no check at run time."""
        match node.builtin.name, node.args:
            case BuiltinName.ITEM, (ir.Var(name=mask), ir.Const(value=int(index))):
                if 0 <= index < self._mask_lengths.get(mask, 0):
                    return Printed(f"{self.use(mask)}[{index}]")
        return super().print_apply(node)
