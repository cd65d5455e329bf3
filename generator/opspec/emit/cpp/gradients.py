"""An overload's gradients as a function of the extension, which keeps Python out of the backward pass."""

from __future__ import annotations

from dataclasses import replace

from opspec.emit.backward import BackwardReads, differentiated
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import for_releases, input_type, tuple_type
from opspec.emit.cpp.spelling import parameter_type, value_type
from opspec.emit.cpp.statements import CppStatements
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.notation import Precedence, Printed
from opspec.lang.source_text import INDENT, wrapped
from opspec.lang.types import Type
from opspec.spec.model.op import Form, Gradient, Op, Overload, needs_grad
from opspec.spec.model.tensors import Input


def gradient_function_name(op: Op, overload: Overload) -> str:
    return f"{op.name}_{overload.name or 'default'}"


def gradient_function(op: Op, overload: Overload, needs: Needs) -> str:
    """Its definition, as a `GradientFunction` of the extension's backward_pass.h."""
    lines = _GradientFunction(op, overload, BackwardReads(overload), needs).print_function()
    text = "\n".join([f"bool {gradient_function_name(op, overload)}(opspec::BackwardPass& pass)", "{", *lines, "}"])
    firsts, lasts = zip(*(form.versions for form in overload.forms), strict=True)
    return for_releases(replace(overload.forms[0], versions=(min(firsts), max(lasts))), text)


class _GradientFunction(CppStatements):
    """No value of a spec can be named `pass`, which is a keyword of the rule language."""

    def __init__(self, op: Op, overload: Overload, reads: BackwardReads, needs: Needs) -> None:
        self._inputs = {each.name: position for position, each in enumerate(overload.inputs)}
        self._outputs = {each.name: position for position, each in enumerate(overload.outputs)}
        grads = [f"grad_{name}" for name in reads.needs_zeros]
        super().__init__(needs, [*self._inputs, *self._outputs, *grads], tuple(reads.lets))
        self.taken.update(node.name for node in ir.walk(reads.values) if isinstance(node, ir.Comprehension))
        self._op = op
        self._overload = overload
        self._reads = reads
        self._lists = {each.name for each in overload.inputs if each.type.is_list}
        self._lists |= {each.name for each in overload.outputs if each.type.is_list}
        self._needs_grad = {needs_grad(name).name: position for name, position in self._inputs.items()}

    def print_function(self) -> list[str]:
        inputs = [self._inputs[name] for gradient in self._overload.backward for name in differentiated(gradient)]
        outputs = [self._outputs[name] for name in self._reads.needs_zeros]
        self._leave_to_python(f"!pass.is_within({_braced(inputs)}, {_braced(outputs)})")
        self._read_operands()
        self.print_body()
        start = len(self.lines)
        for name, condition in self._reads.written_if.items():
            unwritten = "!" + self.local("const bool", f"{name}_is_written", self.expr(condition))
            is_read = name in self._reads.saved or name in self._lists  # a list's gradient is never absent
            self._leave_to_python(unwritten if is_read else f"{unwritten} && grad_{name}.defined()")
        for gradient in self._overload.backward:
            self._print_gradient(gradient)
        self.line("return true;")
        self.lines[start:start] = [part for static in self.statics for part in wrapped(INDENT + static)]
        return self.lines

    def _leave_to_python(self, condition: str) -> None:
        with self.scope(f"if ({condition})"):
            self.line("return false;")
        self.line("}")

    def _read_operands(self) -> None:
        aliases = {output.name: output.alias for output in self._overload.outputs if output.alias}
        operands = self._reads.saved | {each.name: each.type.rule_type for each in self._reads.written_inputs}
        for name, kind in operands.items():
            source = aliases.get(name, name)
            method, positions = ("argument", self._inputs) if source in self._inputs else ("result", self._outputs)
            self.line(f"const auto {name} = pass.{method}<{_operand_type(kind)}>({positions[source]});")
        for name in self._reads.needs_zeros:
            if name in self._lists:
                self.line(f"const at::TensorList grad_{name} = pass.grad_list({self._outputs[name]});")
            else:
                self.line(f"const at::Tensor grad_{name} = pass.grad({self._outputs[name]});")

    def _print_gradient(self, gradient: Gradient) -> None:
        needed = " || ".join(f"pass.needs({self._inputs[name]})" for name in differentiated(gradient))
        with self.scope(f"if ({needed})"):
            value = gradient.value
            text = self._call(value) if isinstance(value, ir.OpCall) else self.expr(value)
            if len(gradient.inputs) == 1:
                self._give(gradient.inputs[0], text)
            else:
                results = self.local("const auto", "gradients", text)
                for index, name in enumerate(gradient.inputs):
                    if name in differentiated(gradient):
                        self._give(name, f"std::get<{index}>({results})")
        self.line("}")

    def _give(self, name: str, gradient: str) -> None:
        self.line(f"pass.{'give_list' if name in self._lists else 'give'}({self._inputs[name]}, {gradient});")

    def _call(self, call: ir.OpCall) -> str:
        _, form = self._op.callees[call.op].find(call.form)
        result = tuple_type(["std::vector<at::Tensor>" if kind.is_list else value_type(kind) for kind in call.types])
        signature = f"{result}({', '.join(_callee_type(form, param) for param in form.params)})"
        callee = self.fresh("backward")
        self.line(f'static const opspec::Callee<{signature}> {callee}("{form.name}");')
        pairs = zip(form.params, call.args, strict=True)
        return f"{callee}({', '.join(self.op_argument(param.type.rule_type, arg) for param, arg in pairs)})"

    def print_var(self, node: ir.Var) -> Printed:
        if node.name in self._needs_grad:
            return Printed(f"pass.needs({self._needs_grad[node.name]})")
        return super().print_var(node)

    def print_apply(self, node: ir.Apply) -> Printed:
        """An adapter's cast need not be differentiable. This one must, for second derivatives."""
        if node.builtin.name == BuiltinName.TO:
            tensor, dtype = node.args
            return Printed(f"{self.expr(tensor, Precedence.ATOM)}.to({self.expr(dtype)})")
        return super().print_apply(node)


def _braced(positions: list[int]) -> str:
    return f"{{{', '.join(map(str, positions))}}}"


def _operand_type(kind: Type) -> str:
    return parameter_type(kind).removeprefix("const ").removesuffix("&")


def _callee_type(form: Form, param: Input) -> str:
    """The dispatcher takes a plain int for a symbolic one, and a mask as any list of bools."""
    kind = param.type.rule_type
    if kind in (types.TENSOR.or_none, types.OPTIONAL_TENSORS):
        return input_type(form, param)
    return parameter_type(kind)
