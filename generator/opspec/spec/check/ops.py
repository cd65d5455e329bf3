"""Checks an op's overloads, each part in the order that lets it see the names of those before."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

from opspec.diagnostics import Report, Span, fault
from opspec.lang import types
from opspec.lang.check import syntax
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Functions, Names
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import Autocast, FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.checks import check_checks
from opspec.spec.check.dimensions import Dimensions
from opspec.spec.check.domain import check_domains
from opspec.spec.check.forms import SharedParts, check_forms
from opspec.spec.check.gradients import check_gradients
from opspec.spec.check.inputs import declare_inputs, input_entries
from opspec.spec.check.linker import Linker
from opspec.spec.check.outputs import check_outputs, check_value_sizes
from opspec.spec.check.testing import check_example, check_reference, check_tolerance, check_torch_code
from opspec.spec.check.variants import overload_name
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.tensors import Input, Output
from opspec.spec.read.nodes import Table

_MERGED_BY_NAME = ("inputs", "keyword_inputs", "let", "value_sizes", "outputs")
_MAX_OVERLOADS = 64
_MAX_LETS = 1024
_MAX_ARGUMENTS = 60  # PyTorch takes 64, and the outputs may become arguments too
_MAX_WRITTEN = 26  # a schema marks each tensor that is written to with a letter


def check_overloads(op: Text, table: Table, library: Functions, linker: Linker, report: Report) -> tuple[Overload, ...]:
    listed = table.table("overloads")
    syntax.at_most(_MAX_OVERLOADS, len(listed.keys), "overloads", listed.span)
    bodies = [(key, _inherit(table, listed.table(name))) for name, key in listed.keys.items()]
    overloads = []
    signatures = _Signatures()
    for key, body in bodies or [(Text("default", op.span), table)]:
        with report:
            overload = _overload(op.value, overload_name(key), body, Names(library, report), linker)
            if not overload.forms and "functional" in body.keys and not {"out", "inplace"} & body.keys.keys():
                span = body.keys["functional"].span
                raise fault("bad-value", "this leaves the op no form", span, "add `out` or `inplace`")
            for form in overload.forms:
                signatures.add(form, key.span)
            overloads.append(overload)
    return tuple(overloads)


class _Signatures:
    """Refuses a form that PyTorch or C++ could not tell from an earlier one."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._in_cpp: dict[Hashable, Form] = {}

    def add(self, form: Form, span: Span) -> None:
        if form.name in self._names:
            raise fault("duplicate-op", f"`{form.name}` is defined twice", span, "give one another overload name")
        signature = (form.op, form.kind is FormKind.OUT, *map(_cpp_type, form.params))
        if earlier := self._in_cpp.get(signature):
            message = f"`{form.name}` and `{earlier.name}` take the same C++ types"
            raise fault("duplicate-op", message, span, "overloads must differ in their inputs' types")
        self._names.add(form.name)
        self._in_cpp[signature] = form


def _cpp_type(param: Input) -> Hashable:
    """Equal for parameters of the same C++ type. Only a list of bools has its length in that."""
    length = param.type.length if param.type.base is BaseType.BOOL else None
    return param.type.rule_type, param.type.annotated, length


def _inherit(op: Table, own: Table) -> Table:
    """An overload's keys replace the op's, except that inputs, values and outputs are merged by name."""
    merged = op.merged(own)
    for key in _MERGED_BY_NAME:
        merged.entries[key] = op.table(key).merged(own.table(key))
    # An overload may move one of the op's inputs to the other list.
    for key, other in (("inputs", "keyword_inputs"), ("keyword_inputs", "inputs")):
        for name in own.table(other).entries.keys() - own.table(key).entries.keys():
            merged.table(key).entries.pop(name, None)
    return merged


def _overload(op: str, name: str, table: Table, scope: Names, linker: Linker) -> Overload:
    report = scope.report
    entries = input_entries(table)
    syntax.at_most(_MAX_ARGUMENTS, len(entries) + len(table.table("outputs").keys), "inputs and outputs", table.span)
    fields = {entry.name.value: entry.fields for entry in entries}
    inputs = declare_inputs(entries, scope)
    _define_lets(table.table("let"), scope)
    dimensions = Dimensions(inputs, fields, scope)
    for value in scope.definitions:  # each is typed now, used or not
        with report:
            scope.lookup(value)
    inputs = check_domains(inputs, fields, dimensions, scope)
    checks = check_checks(table, inputs, scope)
    where = [scope.optional_rule(text, types.BOOL) for text in table.texts("where")]
    value_sizes = check_value_sizes(table.table("value_sizes"), scope)
    outputs = check_outputs(table, inputs, value_sizes, scope)
    output_names = [output.name for output in outputs]
    forms = []
    # A signature that lacks an input, or has a name twice, would only cause more errors.
    if len(inputs) == len(entries) and scope.variables.keys().isdisjoint(output_names):
        with report:
            _check_signature(table, inputs, outputs)
            shared = SharedParts(
                op=op,
                name=name,
                table=table,
                inputs=inputs,
                outputs=outputs,
                checks=checks.in_order,
                value_sizes=value_sizes,
            )
            forms = check_forms(shared, scope, linker)
    made = [output.name for output in outputs if not output.alias]
    computed = [output.name for output in outputs if not output.alias and output.value is None]
    in_examples = [*fields, *made] if "out" in table.entries else [*fields]
    reference = table.text("reference")
    follows_kernels = reference is not None and reference.value.strip().lower() == "kernels"
    return Overload(
        name=name,
        doc=table.string("doc").strip(),
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        named_outputs=table.flag("named_outputs"),
        lets=scope.lets,
        dimensions=dimensions.hints(table.table("sizes")),
        where=tuple(rule for rule in where if rule),
        unsupported=checks.unsupported,
        value_sizes=value_sizes,
        autocast=_autocast(table, inputs, report),
        forms=tuple(forms),
        open_domain="domain" in table.entries,
        follows_kernels=follows_kernels,
        reference=check_reference(
            None if follows_kernels else reference, fields, scope, computed, is_aten=table.flag("aten")
        ),
        oracle=check_reference(table.text("oracle"), fields, scope, is_aten=table.flag("aten")),
        prepare=check_torch_code(table.text("prepare"), fields, scope),
        canonical=check_torch_code(table.text("canonical"), [*fields, *output_names], scope),
        tolerance=check_tolerance(table.table("tolerance"), [*output_names, *fields], report),
        examples=tuple(check_example(text, in_examples, report) for text in table.texts("examples")),
        backward=tuple(check_gradients(table.table("backward"), inputs, outputs, scope, linker)),
    )


def _define_lets(lets: Table, scope: Names) -> None:
    syntax.at_most(_MAX_LETS, len(lets.keys), "values", lets.span)
    for name, key in lets.keys.items():
        with scope.report:
            if name in scope.variables:
                raise fault("bad-name", f"`{name}` already names an input", key.span, "rename the value")
            node = lets.entries[name]
            scope.define(name, node.span, functools.partial(scope.rule, node, None, guarded=False))
            check_name(name, key.span)


def _autocast(table: Table, inputs: Sequence[Input], report: Report) -> Autocast | None:
    policy = table.text("autocast")
    if policy is None:
        return None
    if mutated := [each.name for each in inputs if each.mutated]:
        with report:
            message = f"autocast would pass a copy of `{mutated[0]}`, which the op writes to"
            raise fault("bad-value", message, policy.span, "remove `autocast`")
    return Autocast(policy.value)


def _check_signature(table: Table, inputs: Sequence[Input], outputs: Sequence[Output]) -> None:
    if not outputs and not any(each.mutated for each in inputs) and "outputs" not in table.keys:
        advice = "add `outputs`, or write `outputs: {}` if it is called only for what it does on the device"
        raise fault("missing-key", "the op has no output and mutates no input", table.start, advice)
    if len(outputs) + sum(each.written_to for each in inputs) > _MAX_WRITTEN:
        raise fault("limit", f"an op has at most {_MAX_WRITTEN} outputs and mutated inputs", table.start, "split it")
