"""The extension's stand-in for a hand-written backend: a call of torch_npu's own op."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.emit.cpp.form_body import FormBody
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import output_type, result_type, tuple_type, tuple_value
from opspec.lang import ir, types
from opspec.lower.memory.helpers import as_output
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import Output


def vendor_call(op: Op, overload: Overload, form: Form, route: Route, needs: Needs) -> str:
    """The definition of the function that op-plugin has by hand."""
    return _VendorCall(needs, op, overload, form, route).definition(result_type(overload, form))


def _as_outputs(overload: Overload, form: Form) -> Iterator[ir.Statement]:
    """Lays the results out as the fake describes them, which hand-written code may not."""
    others = [param.var for param in form.params if param.type.base is BaseType.TENSOR]
    for output in overload.outputs:
        if output.alias or output.is_number:
            continue
        kind = types.TENSORS if output.type.is_list else types.TENSOR
        result = ir.Var(kind, output.name, kind)
        strides = output.strides.expr if output.strides else None
        if strides is None:
            yield ir.Assign(output.name, kind, as_output(result, others))
        elif not (
            output.each or output.present_if or overload.value_sizes
        ):  # otherwise the rule may have no value here
            yield ir.Assign(output.name, kind, as_output(result, others, strides))
        others.append(result)


class _VendorCall(FormBody):
    def __init__(self, needs: Needs, op: Op, overload: Overload, form: Form, route: Route) -> None:
        self._outputs = overload.outputs if form.kind is FormKind.FUNCTIONAL else ()
        self._targets = [param.name for param in form.params if param.target and overload.results(form)]
        self._names = f'"{route}::{form.function_name}", "{"aten" if op.aten else "npu"}::{form.name}"'
        body = overload.values().place(list(_as_outputs(overload, form))) if self._outputs else ()
        super().__init__(needs, op, form, body)

    def print_body(self) -> list[str]:
        names = [output.name for output in self._outputs]
        kinds = [self._local_type(output) for output in self._outputs]
        args = ", ".join(filter(None, [self._names, self.passed(self.form.params)]))
        call = f"{self.helper('call_vendor')}<{tuple_type(kinds)}>({args})"
        if len(names) > 1:
            self.line(f"auto [{', '.join(names)}] = {call};")
        else:
            self.line(f"{kinds[0]} {names[0]} = {call};" if names else f"{call};")
        self.declared.update(names)
        super().print_body()
        if self._targets:
            self.line(f"return {tuple_value(self._targets, 'std::tie')};")
        elif names:
            maker = "std::forward_as_tuple" if any(each.type.annotated for each in self._outputs) else "std::make_tuple"
            results = [each.alias if each.alias and each.type.annotated else each.name for each in self._outputs]
            self.line(f"return {tuple_value(results, maker)};")
        return self.lines

    def assign(self, node: ir.Assign) -> None:
        if any(output.name == node.name and output.type.is_list for output in self._outputs):
            self.line(f"{node.name} = {self.step_helper('as_vector')}({self.expr(node.value)});")
        else:
            super().assign(node)

    def _local_type(self, output: Output) -> str:
        if output.type.is_list:
            return "std::vector<at::Tensor>"
        return output_type(self.form, output) if output.is_number else "at::Tensor"
