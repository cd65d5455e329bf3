"""An op's entries in op-plugin's op table and in its derivatives.yaml."""

from __future__ import annotations

import json
import re

from opspec.emit.cpp.adapters import call_argument
from opspec.emit.cpp.rules import CppRules
from opspec.lang import ir
from opspec.lang.notation import call, member
from opspec.lang.printer import ATOM, Printed
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import NEWEST, OLDEST, Form, Gradient, Op, Overload, schema

# The code that is generated from derivatives.yaml does not include our helpers.
_IN_ATEN = {
    ".to()": member("{0}.to({1})"),
    "dtype_cast": member("{0}.to({1})"),
    "promote": call("c10::promoteTypes({0}, {1})"),
}


def _scalar(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if re.search(r": | #|^[^\w(]|:$", text) else text


def _versions(form: Form) -> str:
    if form.versions == (OLDEST, NEWEST):
        return "all_version"
    return "[{}, {}]".format(*("newest" if v == NEWEST else "v{}.{}".format(*v) for v in form.versions))


def takes_cpu_scalars(form: Form) -> bool:
    return any(param.cpu_scalar for param in form.params)


def table_entries(op: Op) -> list[dict[str, str]]:
    entries = []
    for overload, form in op.forms():
        keys = ["acl_op"] * bool(form.acl_op) + ["op_api"] * bool(form.op_api) + ["exposed"] * form.exposed
        keys += ["internal_format_opapi"] * bool(form.op_api and form.op_api.internal_formats)
        entry = {"func": _scalar(schema(overload, form, for_table=True))} | dict.fromkeys(keys, _versions(form))
        entries.append(entry | ({"device_check": "NoCheck"} if takes_cpu_scalars(form) and not op.aten else {}))
    return entries


class _Formula(CppRules):
    """A gradient in the names that PyTorch's autograd generator provides."""

    def __init__(self, overload: Overload, gradient: Gradient, differentiable: list[str]) -> None:
        super().__init__(boxed=(i.name for i in overload.inputs if i.type.base is BaseType.TENSOR and i.type.optional))
        outputs = [output.name for output in overload.outputs]
        numbered = {name: f"result{index if len(outputs) > 1 else ''}" for index, name in enumerate(outputs)}
        self.results = {name: name for name in outputs} if overload.named_outputs else numbered
        several = len(differentiable) > 1
        self.grads = {f"grad_{name}": f"grads[{i}]" if several else "grad" for i, name in enumerate(differentiable)}
        masked = len(gradient.inputs) > 1 and "_" not in gradient.inputs
        self.needs = {
            f"needs.{n}": f"grad_input_mask[{i}]" if masked else "true" for i, n in enumerate(gradient.inputs)
        }

    def _Var(self, node: ir.Var) -> Printed:
        grad = self.grads.get(node.name)
        if grad and grad != "grad" and not node.type.optional:
            return f"({grad}.defined() ? {grad} : at::zeros_like({self.results[node.name[5:]]}))", ATOM
        name = grad or self.needs.get(node.name) or self.results.get(node.name)
        return (name, ATOM) if name else super()._Var(node)

    def _Apply(self, node: ir.Apply) -> Printed:
        if template := _IN_ATEN.get(node.builtin.name):
            return template.filled([self.printed(arg) for arg in node.args])
        return super()._Apply(node)


def derivative_entries(op: Op) -> list[dict[str, str]]:
    """ATen's ops have their derivatives in PyTorch, so they get none here."""
    entries = []
    for overload, form in op.forms():
        all_constant = bool(overload.outputs) and not any(output.differentiable for output in overload.outputs)
        if not (overload.backward or all_constant) or form.kind is not FormKind.FUNCTIONAL or op.aten:
            continue
        differentiable = overload.outputs_with_gradient()
        entry = {"name": _scalar(schema(overload, form, for_table=True))}
        if len(overload.outputs) > 1 or all_constant:
            entry["output_differentiability"] = json.dumps(
                [output.name in differentiable for output in overload.outputs]
            )
        for gradient in overload.backward:
            formula = _formula(op, _Formula(overload, gradient, differentiable), gradient.value)
            if "_" in gradient.inputs:
                entry |= {
                    name: _scalar(f"std::get<{i}>({formula})") for i, name in enumerate(gradient.inputs) if name != "_"
                }
            else:
                entry[", ".join(gradient.inputs)] = _scalar(formula)
        entries.append(entry | {"version": _versions(form)})
    return entries


def _formula(op: Op, printer: _Formula, value: ir.Expr | ir.OpCall) -> str:
    if not isinstance(value, ir.OpCall):
        return printer.expr(value)
    _, form = op.callees[value.op].find(value.form)
    args = (
        call_argument(printer, param.type.rule_type, arg) for param, arg in zip(form.params, value.args, strict=True)
    )
    return f"{'at::' * op.callees[value.op].aten}{form.function_name}({', '.join(args)})"
