"""An op's entries in op-plugin's op table and in its derivatives.yaml."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from opspec.emit.cpp import lookups
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.rules import CppRules, is_none
from opspec.emit.cpp.signatures import boxed_names, is_symbolic
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName, Feature, Lookup
from opspec.lang.notation import Precedence, Printed
from opspec.lower.backends import reached_nodes
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import NEWEST, OLDEST, Form, Gradient, Op, Overload, Version, needs_grad, schema

TableEntry = dict[str, str]  # keys of the table, each with its value as YAML


def yaml_scalar(text: str) -> str:
    """The text, quoted only where YAML would read it as something else."""
    return json.dumps(text, ensure_ascii=False) if re.search(r": | #|^[^\w(]|:$", text) else text


def _releases(form: Form) -> str:
    if form.versions == (OLDEST, NEWEST):
        return "all_version"
    first, last = form.versions
    return f"[{_release(first)}, {_release(last)}]"


def _release(version: Version) -> str:
    major, minor = version
    return "newest" if version == NEWEST else f"v{major}.{minor}"


def takes_cpu_scalars(form: Form) -> bool:
    return any(param.cpu_scalar or param.on_host for param in form.params)


def table_entries(op: Op) -> list[TableEntry]:
    return [_table_entry(op, overload, form) for overload, form in op.forms()]


def symint_entries(op: Op) -> list[TableEntry]:
    """The `symint` section repeats an entry's schema and backends, to say that its functions take symbolic ints."""
    entries = [_table_entry(op, overload, form) for overload, form in op.forms() if form.symint]
    return [{key: value for key, value in entry.items() if key in ("func", *Route)} for entry in entries]


def _table_entry(op: Op, overload: Overload, form: Form) -> TableEntry:
    entry = {"func": yaml_scalar(schema(overload, form, for_table=True))}
    releases = _releases(form)
    if form.acl_op is not None:
        entry["acl_op"] = releases
    if form.op_api is not None:
        entry["op_api"] = releases
    if form.exposed:
        entry["exposed"] = releases
    if form.op_api is not None and form.op_api.internal_formats:
        entry["internal_format_opapi"] = releases
    if takes_cpu_scalars(form) and not op.aten:
        entry["device_check"] = "NoCheck"
    if not op.aten and ir.has_feature(reached_nodes(op, overload, form), Feature.RANDOM):
        entry["tags"] = "nondeterministic_seeded"  # ATen's own ops have their tags already
    return entry


def derivative_entries(op: Op) -> list[TableEntry]:
    if op.aten:
        return []  # PyTorch has the derivatives of ATen's ops
    return [
        _derivative_entry(op, overload, form)
        for overload, form in op.forms()
        if form.kind is FormKind.FUNCTIONAL and (overload.backward or _is_constant(overload))
    ]


def _is_constant(overload: Overload) -> bool:
    return any(not output.is_number for output in overload.outputs) and not any(
        output.differentiable for output in overload.outputs
    )


def _derivative_entry(op: Op, overload: Overload, form: Form) -> TableEntry:
    entry = {"name": yaml_scalar(schema(overload, form, for_table=True))}
    differentiable = overload.outputs_with_gradient()
    if len(overload.outputs) > 1 or _is_constant(overload):
        entry["output_differentiability"] = json.dumps([output.name in differentiable for output in overload.outputs])
    in_schema = {each.name: each.schema_name for each in overload.inputs}
    for gradient in overload.backward:
        formula = _Formula(overload, gradient, differentiable).text(op, gradient.value)
        kept = {index: in_schema[name] for index, name in enumerate(gradient.inputs) if name != "_"}
        entry[", ".join(kept.values())] = yaml_scalar(_selecting(formula, list(kept), len(gradient.inputs)))
    entry["version"] = _releases(form)
    return entry


def _selecting(call: str, kept: list[int], count: int) -> str:
    """Some of a call's results. Each line of the table is evaluated by itself, so one line must give them all."""
    if len(kept) == count:
        return call
    if len(kept) == 1:
        return f"std::get<{kept[0]}>({call})"
    selected = ", ".join(f"std::get<{index}>(all_results_)" for index in kept)
    return f"[&] {{ auto all_results_ = {call}; return std::make_tuple({selected}); }}()"


class _Formula(CppRules):
    """Prints a gradient in the names that PyTorch's autograd generator provides."""

    def __init__(self, overload: Overload, gradient: Gradient, differentiable: list[str]) -> None:
        super().__init__(Needs(), boxed=boxed_names(overload.inputs))
        self._symbolic_inputs = {each.name for each in overload.inputs if each.type.base is BaseType.SYM_INT}
        results = _result_names(overload)
        self._renamed = results | {each.name: each.respelled for each in overload.inputs if each.respelled}
        self._results_by_grad: dict[str, str] = {}  # of the gradients that may arrive undefined

        kept = [name for name in gradient.inputs if name != "_"]
        has_mask = len(kept) > 1
        for index, name in enumerate(kept):
            self._renamed[needs_grad(name).name] = f"grad_input_mask[{index}]" if has_mask else "true"

        lists = [output.name for output in overload.outputs if output.type.is_list]
        for index, name in enumerate(differentiable):
            if len(differentiable) == 1 and name in lists:
                self._renamed[f"grad_{name}"] = "grads"
            elif len(differentiable) == 1:
                self._renamed[f"grad_{name}"] = "grad"
            else:
                self._renamed[f"grad_{name}"] = f"grads[{index}]"
                self._results_by_grad[f"grad_{name}"] = results[name]

    def text(self, op: Op, value: ir.Expr | ir.OpCall) -> str:
        if not isinstance(value, ir.OpCall):
            return self.expr(value)
        callee = op.callees[value.op]
        _, form = callee.find(value.form)
        # A formula goes through the dispatcher, which takes symbolic ints whatever the adapter does.
        form = replace(form, symint=any(param.type.base is BaseType.SYM_INT for param in form.params))
        args = []
        for param, arg in zip(form.params, value.args, strict=True):
            text = self.op_argument(param.type.rule_type, arg)
            is_saved_as_symbolic = isinstance(arg, ir.Var) and arg.name in self._symbolic_inputs
            if is_symbolic(form, param) and (sizes := self._symbolic_sizes(arg)):
                text = sizes
            elif is_symbolic(form, param) and not is_saved_as_symbolic and not is_none(arg):
                text = self.symbolic(param.type.rule_type.required, text)
            args.append("c10::nullopt" if is_symbolic(form, param) and is_none(arg) else text)
        # torch_npu's functions for its own ops have no `_symint` in their names.
        name = f"at::{form.function_name}" if callee.aten else replace(form, symint=False).function_name
        return f"{name}({', '.join(args)})"

    def _symbolic_sizes(self, node: ir.Expr) -> str | None:
        """A tensor's shape, or one of its sizes. PyTorch's generator takes only these spellings of them."""
        if not isinstance(node, ir.Apply) or node.builtin.name not in (BuiltinName.SHAPE, BuiltinName.SIZE):
            return None
        tensor, *axis = node.args
        return f"{self.expr(tensor, Precedence.ATOM)}.{f'sym_size({self.listed(axis)})' if axis else 'sym_sizes()'}"

    def is_given(self, tensor: str) -> Printed:
        return Printed(f"({tensor}.has_value() && {tensor}->defined())")

    def print_const(self, node: ir.Const) -> Printed:
        """A formula is one expression, with no place to declare a constant."""
        return super().print_const(replace(node, name=""))

    def print_lookup(self, node: ir.Apply, lookup: Lookup) -> Printed:
        key = self.expr(node.args[0], Precedence.SUM)
        *others, (_, last) = pairs = lookups.entries(node.builtin, lookup)
        if len(node.args) == 2:
            others, last = pairs, self.expr(node.args[1])
        choices = "".join(f"{key} == {option} ? {value} : " for option, value in others)
        return Printed(choices + last, Precedence.CONDITIONAL)

    def print_var(self, node: ir.Var) -> Printed:
        name = self._renamed.get(node.name)
        if name is None:
            return super().print_var(node)
        if node.name in self._results_by_grad and not node.type.optional:
            return Printed(f"({name}.defined() ? {name} : at::zeros_like({self._results_by_grad[node.name]}))")
        return Printed(name)

    def print_apply(self, node: ir.Apply) -> Printed:
        """The code that is generated from derivatives.yaml does not include our helpers, so ATen's own stand in."""
        if sizes := self._symbolic_sizes(node):
            return Printed(f"C10_AS_INTARRAYREF_SLOW({sizes})" if node.type.is_list else f"{sizes}.expect_int()")
        match node.builtin.name, node.args:
            case BuiltinName.TO | BuiltinName.DTYPE_CAST, (tensor, dtype):
                return Printed(f"{self.expr(tensor, Precedence.ATOM)}.to({self.expr(dtype)})")
            case BuiltinName.PROMOTE, dtypes:
                return Printed(f"c10::promoteTypes({self.listed(dtypes)})")
        return super().print_apply(node)


def _result_names(overload: Overload) -> dict[str, str]:
    """What a formula calls each output."""
    names = [output.name for output in overload.outputs]
    if overload.named_outputs:
        return {name: name for name in names}
    if len(names) == 1:
        return {names[0]: "result"}
    return {name: f"result{index}" for index, name in enumerate(names)}
