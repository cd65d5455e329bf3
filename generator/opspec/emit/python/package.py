"""The torch side of an op: its reference, gradients and registration, and the spec's code for its tests."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.emit.python.contracts import Entry, keywords
from opspec.emit.python.rules import PythonRules, annotation, definition, literal
from opspec.emit.text import INDENT, python_long_string, wrapped
from opspec.lang import ir, types
from opspec.lang.notation import Printed
from opspec.lang.types import Kind, Type
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Form, Input, Op, Overload, schema

_ANNOTATIONS = {"Tensor": "torch.Tensor", "Scalar": "bool | int | float | complex", "dtype": "torch.dtype"}


class _TorchRules(PythonRules):
    """For rules that run on torch's own tensors."""

    def print_const(self, node: ir.Const) -> Printed:
        return Printed(f"torch.{node.value}") if node.type == types.DTYPE else super().print_const(node)

    def print_var(self, node: ir.Var) -> Printed:
        name = node.name.removeprefix("needs.")
        return Printed(f'needs["{name}"]' if name != node.name else name)

    def print_apply(self, node: ir.Apply) -> Printed:
        if node.builtin.name == "promote":
            return Printed(f"torch.promote_types({self.listed(node.args)})")
        return super().print_apply(node)

    def print_call(self, node: ir.Call) -> Printed:
        takes_tensors = any("Tensor" in (arg.type.kind, arg.type.item) for arg in node.args)
        if node.type in (types.INT, types.INTS) and node.args and not takes_tensors:
            return Printed(f"rules_on_sizes({self.called_as(node.function)}, {self.listed(node.args)})")
        return super().print_call(node)


class _GradientRules(_TorchRules):
    """An output that the device left unwritten is None here, and reading it raises."""

    def __init__(self, op: Op, overload: Overload, roots: Sequence[ir.Node]) -> None:
        super().__init__(ir.reads(roots), roots)
        self.op_name = op.name
        self.maybe_unwritten = {output.name for output in overload.outputs if output.written_if}

    def print_var(self, node: ir.Var) -> Printed:
        if node.name in self.maybe_unwritten and not node.type.optional:
            return Printed(f'rules.written({node.name}, "{node.name} of {self.op_name}")')
        return super().print_var(node)

    def argument(self, param: Input, value: ir.Expr) -> str:
        """An op that takes None for the parameter can do without an unwritten output."""
        if param.type.optional and isinstance(value, ir.Var):
            value = replace(value, type=value.type.or_none)
        return f"{param.name}={self.expr(value)}" if param.keyword else self.expr(value)


def torch_annotation(kind: Type) -> str:
    name = f"list[{_ANNOTATIONS.get(kind.item, kind.item)}]" if kind.item else _ANNOTATIONS.get(kind.kind, kind.kind)
    return name + " | None" * kind.optional


def _parameters(inputs: Sequence[Input]) -> list[str]:
    params: list[str] = []
    for input in inputs:
        params += ["*"] * (input.keyword and "*" not in params)
        default = f" = {_TorchRules().expr(input.default)}" if input.default else ""
        params.append(f"{input.name}: {torch_annotation(input.type.rule_type)}{default}")
    return params


def spec_code(code: Code) -> list[str]:
    """A spec's Python as the start of a function's body."""
    # Not `textwrap.indent`, which also takes U+2028 in a string for the end of a line.
    lines = [INDENT + line if line.strip() else line for line in code.text.split("\n")]
    return [f"{INDENT}env = get_env()", *lines] if "env" in code.reads else lines


def _returning(value: str) -> list[str]:
    return wrapped(f"{INDENT}return {value}", inside_brackets=True)


def as_dict(names: Sequence[str]) -> list[str]:
    return _returning(f"{{{', '.join(f'{literal(name)}: {name}' for name in names)}}}")


def reference_name(op: Op, overload: Overload) -> str:
    return f"{op.name}_{overload.name}" if overload.name else op.name


def hidden_name(form: Form) -> str:
    """PyTorch cannot trace an op that returns its inputs, so such an op is a composite over one that does not."""
    return form.name.replace(form.op, form.hidden_op, 1)


def has_aliases(overload: Overload) -> bool:
    return any(output.alias for output in overload.outputs)


class PackageModule:
    def __init__(self, op: Op, package: str) -> None:
        self.op, self.package = op, package
        self.functions: list[str] = []
        self.reads = {"torch"} if any(isinstance(o.reference, Code) or o.backward for o in op.overloads) else set()
        self.rule_functions: list[str] = []
        gradients = [gradient.value for overload in op.overloads for gradient in overload.backward]
        self._taken = {*_IMPORTED, *ir.functions(gradients)}
        self.entries: list[Entry] = []
        for overload in op.overloads:
            reference, backward = self._reference(overload), self._backward(overload)
            for form in overload.forms:
                fields: dict[str, str | list[str] | None] = {"reference": reference, "backward": backward}
                if declared := [tensor.name for tensor in overload.tensors() if not tensor.differentiable]:
                    fields["non_differentiable"] = literal(declared)
                if has_aliases(overload):
                    made = replace(overload, outputs=tuple(output for output in overload.outputs if not output.alias))
                    hidden = schema(made, form, for_table=False).replace(form.name, hidden_name(form), 1)
                    fields["hidden_schema"] = python_long_string(hidden)
                self.entries.append(Entry(form.name, keywords(fields, 1)))

    def _reference(self, overload: Overload) -> str | None:
        code = overload.reference
        if not isinstance(code, Code):
            main = next((form for form in overload.forms if form.kind is FormKind.FUNCTIONAL), overload.forms[0])
            return code and f'aten_reference(CONTRACTS["{main.name}"])'
        self.reads |= code.reads
        made = [output for output in overload.outputs if not output.alias]
        mutated = [input for input in overload.inputs if input.mutated]
        kinds = [torch_annotation(Type(Kind.TENSOR, optional=output.present_if is not None)) for output in made]
        kinds += [torch_annotation(input.type.rule_type) for input in mutated]
        names = [output.name for output in made] + [input.name for input in mutated]
        absent = [f"{INDENT}{output.name} = None" for output in made if output.present_if or output.written_if]
        returned = ", ".join(names) if len(", ".join(names)) < 100 else f"({', '.join(names)})"
        result = kinds[0] if len(kinds) == 1 else f"tuple[{', '.join(kinds) or '()'}]"
        body = [*absent, *spec_code(code), *_returning(returned or "()")]
        name = self._free_name(reference_name(self.op, overload))
        self.functions.append(definition(name, _parameters(overload.inputs), result, body, overload.doc))
        return name

    def _free_name(self, wanted: str) -> str:
        """An op named `abs` or `dict` must not hide the built-in from its module, nor hide a rule function."""
        name = wanted
        while name in self._taken or name in vars(builtins):
            name += "_reference"
        self._taken.add(name)
        return name

    def _backward(self, overload: Overload) -> str | None:
        if not overload.backward:
            return None
        values = [gradient.value for gradient in overload.backward]
        used = {node.name: node for node in ir.walk(values) if isinstance(node, ir.Var)}
        known = {input.name for input in overload.inputs} | {output.name for output in overload.outputs}
        grads = [f"grad_{name}" for name in overload.outputs_with_gradient()]
        saved = [name for name in used if name in known]
        dense = {node.name for node in ir.walk(values) if isinstance(node, ir.Var) and not node.type.optional}
        self.rule_functions += ir.functions(values)
        printer = _GradientRules(self.op, overload, values)
        printer.line("gradient_of = {}")
        for gradient in overload.backward:
            names = [name for name in gradient.inputs if name != "_"]
            printer.line("if ", " or ".join(f'needs["{name}"]' for name in names), ":")
            printer.depth += 1
            targets = ", ".join("_" if name == "_" else f'gradient_of["{name}"]' for name in gradient.inputs)
            printer.line(f"{targets} = ", self._gradient(printer, gradient.value))
            printer.depth -= 1
        printer.line("return gradient_of")
        kinds = {name: used[name].declared for name in saved} | {
            n: Type(Kind.TENSOR, optional=n not in dense) for n in grads
        }
        kinds |= {name: kinds[name].or_none for name in saved if name in printer.maybe_unwritten}
        params = ["needs: dict[str, bool]", *(f"{name}: {torch_annotation(kind)}" for name, kind in kinds.items())]
        name = f"_{reference_name(self.op, overload)}_gradients"
        self.functions.append(definition(name, params, "dict[str, torch.Tensor | None]", printer.lines))
        inputs = [name for gradient in overload.backward for name in gradient.inputs if name != "_"]
        outputs = {grad[5:]: grad in dense for grad in grads}
        fields = [name, f"inputs={literal(inputs)}", f"outputs={outputs!r}", f"saved={literal(saved)}"]
        if written := self._written(overload, saved):
            fields.append(f"written={written}")
        return f"Backward({', '.join(fields)})".replace("'", '"')

    def _written(self, overload: Overload, saved: Sequence[str]) -> str | None:
        """Defines the `written_if` rules of the outputs that the backward reads, or whose gradient it reads."""
        relevant = {*saved, *overload.outputs_with_gradient()}
        conditions = {o.name: o.written_if.expr for o in overload.outputs if o.written_if and o.name in relevant}
        if not conditions:
            return None
        lets = list(overload.values().needed_by(*conditions.values()))
        roots = [*lets, *conditions.values()]
        self.rule_functions += ir.functions(roots)
        printer = PythonRules(roots=roots)
        printer.block(lets)
        items = [f"{literal(name)}: {printer.expr(condition)}" for name, condition in conditions.items()]
        read = [input for input in overload.inputs if input.name in ir.reads(roots)]
        params = ["env: Env", *(f"{input.name}: {annotation(input.type.rule_type)}" for input in read)]
        name = f"_{reference_name(self.op, overload)}_written"
        body = [*printer.lines, *_returning(f"{{{', '.join(items)}}}")]
        self.functions.append(definition(name, params, "dict[str, bool]", body))
        return f"Written({name}, reads={literal([input.name for input in read])})"

    def _gradient(self, printer: _GradientRules, value: ir.Expr | ir.OpCall) -> str:
        if not isinstance(value, ir.OpCall):
            return printer.expr(value)
        _, form = self.op.callees[value.op].find(value.form)
        args = [printer.argument(param, arg) for param, arg in zip(form.params, value.args, strict=True)]
        return f"torch.ops.{self.package}.{form.op}.{form.overload or 'default'}({', '.join(args)})"


_IMPORTED = ("register", "Backward", "Written", "aten_reference", "get_env")


class FormTests(NamedTuple):
    name: str
    oracle: str
    prepare: str
    canonical: str
    on_device: str
    tolerance: str


class TestModule:
    def __init__(self, op: Op) -> None:
        self.functions: list[str] = []
        self.reads: set[str] = set()
        self.forms: list[FormTests] = []
        for overload in op.overloads:
            suffix = f"_{overload.name}" * bool(overload.name)
            inputs = [input.name for input in overload.inputs]
            oracle = prepare = canonical = on_device = "None"
            if isinstance(code := overload.oracle, Code):
                changed = [o.name for o in overload.outputs] + [i.name for i in overload.inputs if i.mutated]
                results = [name for name in changed if name in code.assigns]
                unset = [
                    f"{INDENT}{o.name} = None"
                    for o in overload.outputs
                    if o.name in results and (o.present_if or o.written_if)
                ]
                oracle = self._define(f"oracle{suffix}", inputs, code, [*unset, *spec_code(code), *as_dict(results)])
            elif code:
                oracle = '"aten"'
            if code := overload.prepare:
                prepare = self._define(f"prepare{suffix}", inputs, code, [*spec_code(code), *as_dict(inputs)])
            if code := overload.canonical:
                outputs = [output.name for output in overload.outputs]
                params = inputs + [f"{name}=None" for name in outputs]
                canonical = self._define(f"canonical{suffix}", params, code, [*spec_code(code), *as_dict(outputs)])
            if meanings := {tensor.name: tensor.on_device.value for tensor in overload.tensors() if tensor.on_device}:
                items = [
                    f'{INDENT}"{name}": None if {name} is None else (\n{INDENT * 2}{value.text}\n{INDENT}),'
                    for name, value in meanings.items()
                ]
                reads = frozenset().union(*(value.reads for value in meanings.values()))
                code = replace(next(iter(meanings.values())), text="\n".join(["return {", *items, "}"]), reads=reads)
                on_device = self._define(
                    f"on_device{suffix}", inputs + [f"{o.name}=None" for o in overload.outputs], code, spec_code(code)
                )
            tolerance = repr({name: (each.rtol, each.atol) for name, each in overload.tolerance.items()}).replace(
                "'", '"'
            )
            self.forms += [FormTests(f.name, oracle, prepare, canonical, on_device, tolerance) for f in overload.forms]

    def _define(self, name: str, params: list[str], code: Code, body: list[str]) -> str:
        self.reads |= code.reads
        self.functions.append(definition(name, params, "dict", body))
        return name
