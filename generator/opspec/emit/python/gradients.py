"""An overload's gradients as Python, and the `Backward` that registers them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.emit.backward import BackwardReads, differentiated, is_recorded_in_cpp
from opspec.emit.python.torch_rules import TorchRules, returning, torch_annotation
from opspec.lang import ir, types
from opspec.lang.notation import Printed
from opspec.lang.python_rules import PythonRules, annotation
from opspec.lang.python_text import definition, dict_of, literal
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Gradient, Op, Overload, needs_grad
from opspec.spec.model.tensors import Input


class _GradientRules(TorchRules):
    """An output that the device left unwritten is None here, and reading it raises."""

    def __init__(self, uses: set[str], op: Op, overload: Overload, roots: Sequence[ir.Node]) -> None:
        super().__init__(uses, ir.reads(roots), roots)
        self._op_name = op.name
        self._needs = {needs_grad(each.name).name: each.name for each in overload.inputs}
        self.maybe_unwritten = {output.name for output in overload.outputs if output.written_if}

    def print_var(self, node: ir.Var) -> Printed:
        if node.name in self._needs:
            return Printed(f'needs["{self._needs[node.name]}"]')
        if node.name in self.maybe_unwritten and not node.type.optional:
            return Printed(f'{self.runtime("written")}({node.name}, "{node.name} of {self._op_name}")')
        return super().print_var(node)

    def argument(self, param: Input, value: ir.Expr) -> str:
        """An op that takes None for the parameter can do without an unwritten output."""
        if param.type.optional and isinstance(value, ir.Var):
            value = replace(value, type=value.type.or_none)
        return f"{param.name}={self.expr(value)}" if param.keyword else self.expr(value)


class BackwardCode:
    """`functions` are the definitions that `entry` names, and `rule_functions` the shared ones that they may call."""

    def __init__(self, uses: set[str], op: Op, overload: Overload, stem: str) -> None:
        self._uses = uses
        self._op = op
        self._overload = overload
        self._stem = stem
        self.functions: list[str] = []
        self.rule_functions: list[str] = []
        self._given_symbols: list[str] = []
        self.entry = self._backward()

    def _backward(self) -> str:
        overload = self._overload
        reads = BackwardReads(overload)
        self.rule_functions += ir.functions(reads.values)
        printer = _GradientRules(self._uses, self._op, overload, reads.values)
        printer.line("gradient_of = {}")
        for gradient in overload.backward:
            self._print_gradient(printer, gradient)
        printer.line("return gradient_of")

        saved, needs_zeros = reads.saved, reads.needs_zeros
        params = ["needs: dict[str, bool]"]
        for name, kind in saved.items():
            params.append(f"{name}: {torch_annotation(kind.or_none if name in printer.maybe_unwritten else kind)}")
        kinds = {output.name: output.rule_type.required for output in overload.outputs}
        for output, is_required in needs_zeros.items():
            params.append(f"grad_{output}: {torch_annotation(kinds[output] if is_required else kinds[output].or_none)}")
        function = f"_{self._stem}_gradients"
        inputs = [name for gradient in overload.backward for name in differentiated(gradient)]
        has_list = any(each.type.is_list for each in overload.inputs if each.name in inputs)
        result = "torch.Tensor | list[torch.Tensor] | None" if has_list else "torch.Tensor | None"
        self.functions.append(definition(function, params, f"dict[str, {result}]", printer.lines))

        args = [function, f"inputs={literal(inputs)}", f"outputs={literal(needs_zeros)}"]
        args.append(f"saved={literal(list(saved))}")
        if written := self._written(reads):
            args.append(f"written={written}")
        if self._given_symbols:
            args.append(f"given_symbols={literal(list(dict.fromkeys(self._given_symbols)))}")
        if not is_recorded_in_cpp(overload):
            args.append("in_cpp=False")
        self._uses.add("Backward")
        return f"Backward({', '.join(args)})"

    def _print_gradient(self, printer: _GradientRules, gradient: Gradient) -> None:
        printer.line("if ", " or ".join(f'needs["{name}"]' for name in differentiated(gradient)), ":")
        printer.depth += 1
        targets = ", ".join("_" if name == "_" else f'gradient_of["{name}"]' for name in gradient.inputs)
        printer.line(f"{targets} = ", self._value(printer, gradient.value))
        printer.depth -= 1

    def _value(self, printer: _GradientRules, value: ir.Expr | ir.OpCall) -> str:
        if not isinstance(value, ir.OpCall):
            return printer.expr(value)
        _, form = self._op.callees[value.op].find(value.form)
        args = [printer.argument(param, arg) for param, arg in zip(form.params, value.args, strict=True)]
        self._uses.add("TORCH_OPS")
        callee = f"TORCH_OPS.{form.op}.{form.overload or 'default'}"
        if numbers := self._outputs_passed_as_ints(form, value):
            self._given_symbols.append(form.name)
            self._uses.add("overload_for")
            callee = f"overload_for({', '.join([callee, *numbers])})"
        return f"{callee}({', '.join(args)})"

    def _outputs_passed_as_ints(self, callee: Form, call: ir.OpCall) -> list[str]:
        """A trace has these as symbols, which an `int` parameter would refuse or make constant."""
        pairs = zip(callee.params, call.args, strict=True)
        read = set(ir.reads([arg for param, arg in pairs if param.type.base is BaseType.INT]))
        return [
            output.name for output in self._overload.outputs if output.name in read and output.rule_type == types.INT
        ]

    def _written(self, reads: BackwardReads) -> str | None:
        """Defines the `written_if` rules of the outputs that the backward reads, or whose gradient it reads."""
        if not reads.written_if:
            return None
        self.rule_functions += ir.functions(reads.written_roots)
        printer = PythonRules(self._uses, roots=reads.written_roots)
        printer.block(reads.lets)
        result = dict_of({name: printer.expr(condition) for name, condition in reads.written_if.items()})
        inputs = reads.written_inputs
        params = ["env: Env", *(f"{each.name}: {annotation(each.type.rule_type, self._uses)}" for each in inputs)]
        function = f"_{self._stem}_written"
        self.functions.append(definition(function, params, "dict[str, bool]", [*printer.lines, *returning(result)]))
        self._uses.update(("Env", "Written"))
        return f"Written({function}, reads={literal([each.name for each in inputs])})"
