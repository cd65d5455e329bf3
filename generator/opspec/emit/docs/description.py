"""What an op promises, as tables of words and code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from opspec.analysis.dtypes import FormDtypes, dtypes_by_soc
from opspec.analysis.support import Cell
from opspec.analysis.table import Routing, by_family
from opspec.emit.docs.behaviour import behaviour
from opspec.emit.docs.conditions import MUTATED, WRITTEN, Wording, condition_line, presence
from opspec.emit.docs.dtypes import dtype_rows, stated_dtypes
from opspec.emit.docs.routes import RouteMap, route_maps
from opspec.emit.docs.tables import Line, Mono, Row, TextTable, code, joined, paragraphs, prose, without_blanks, words
from opspec.kernel_table.lines import limit_text
from opspec.lang import ir
from opspec.lang.unparse.expressions import message_text, rule_text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.op import NEWEST, OLDEST, Form, Op, Overload, schema
from opspec.spec.model.tensors import Absent, Input, OnDevice, Output

_ANONYMOUS = re.compile(r"(\.\.\.)?\b[a-z0-9_]+_sizes?\d+\b")  # the checker's names for `_` and `...`
_ABSENT = {Absent.NONE: "None", Absent.EMPTY: "an empty tensor", Absent.SCALAR: "an unwritten 0-dim tensor"}
_APPLIES = Wording("that applies", "that does not apply", "that applies only if")
_DIFFERS = Wording("always", "never", "if", usually_holds=False)


class OverloadDescription(NamedTuple):
    """One overload, with its variants."""

    title: str
    doc: list[Line]  # its paragraphs
    schemas: dict[str, str]  # by form
    tables: list[TextTable]
    routes: list[RouteMap]
    reference: str


class Description(NamedTuple):
    name: str
    doc: list[Line]
    spec: str
    matrix: dict[str, dict[str, Cell]]  # by form and SoC family
    dtypes: Mapping[str, FormDtypes]  # by form
    parts: list[OverloadDescription]
    tables: list[TextTable]  # for the op as a whole


def describe(op: Op, routings: Mapping[str, Routing]) -> Description:
    waivers: list[Row] = [(code(name), prose(waiver.reason)) for name, waiver in op.waivers.items()]
    kernels = [row for kernel in op.kernels.values() for row in _kernel(kernel)]
    tables = [
        TextTable("Kernels", ("Kernel", "SoCs", "Requires"), kernels),
        TextTable("Shared rules", ("Function", "Meaning"), _functions(op)),
        TextTable("Waived warnings", ("Warning", "Reason"), waivers),
    ]
    dtypes = dtypes_by_soc(op, routings)
    return Description(
        name=op.name,
        doc=paragraphs(op.doc),
        spec=op.span.source.path,
        matrix={form: by_family(routing) for form, routing in routings.items()},
        dtypes=dtypes,
        parts=[_part(op, overload, routings, dtypes) for overload in op.overloads],
        tables=without_blanks(tables),
    )


def shape_text(rule: ir.Rule) -> str:
    """With `_` and `...` as the spec has them."""
    return _ANONYMOUS.sub(lambda match: match[1] or "_", rule.text) if "_size" in rule.text else rule.text


def versions_text(form: Form) -> str:
    first, last = form.versions
    if last == NEWEST:
        return "torch {}.{} and later".format(*first)
    return "torch {}.{} to {}.{}".format(*first, *last)


def _part(
    op: Op, overload: Overload, routings: Mapping[str, Routing], dtypes: Mapping[str, FormDtypes]
) -> OverloadDescription:
    values: list[Row] = [
        (
            code(name),
            ("depends on values; at most ", Mono(rule.text)) if name in overload.value_sizes else code(rule.text),
        )
        for name, rule in overload.lets.items()
        if name not in overload.dimensions
    ]
    differences = _by_form(overload, lambda form: _differences(overload, form))
    inputs = [_input(each, overload, dtypes[overload.forms[0].name]) for each in overload.inputs]
    by_soc = _by_form(overload, lambda form: dtype_rows(routings[form.name], dtypes[form.name]))
    tables = [
        TextTable("Inputs", ("Input", "Type", "Shape", "Dtype", "Notes"), inputs),
        TextTable("Dtypes by SoC", ("Input", "SoC", "Dtypes", "Only in"), by_soc),
        TextTable("Domain", ("The call must also meet",), [(code(rule.text),) for rule in overload.where]),
        TextTable("Values", ("Name", "Rule"), values),
        TextTable(
            "Outputs", ("Output", "Shape", "Dtype", "Notes"), [_output(each, overload) for each in overload.outputs]
        ),
        TextTable("Checks", ("Requires", "Error", "Only in"), _by_form(overload, _checks)),
        TextTable("Behaviour", ("Note", "Only in"), _by_form(overload, lambda form: behaviour(op, overload, form))),
        TextTable("Gradients", ("Of", "Rule"), _gradients(op, overload)),
        TextTable("Differences from the vendor's op", ("What", "When", "Reason", "Only in"), differences),
        TextTable("Availability", ("Note", "Only in"), _by_form(overload, _availability)),
    ]
    return OverloadDescription(
        title=overload.forms[0].name,
        doc=paragraphs(overload.doc) if overload.doc != op.doc else [],
        schemas={form.name: schema(overload, form, for_table=False) for form in overload.forms},
        tables=without_blanks(tables),
        routes=route_maps(overload, routings),
        reference=_reference(overload),
    )


def _reference(overload: Overload) -> str:
    if isinstance(overload.reference, Code):
        return overload.reference.text
    if overload.follows_kernels:
        return "# None of its own, so it does not run on the CPU. Tests run its steps on the kernels' models"
    return "# ATen's op of the same name" if overload.reference else ""


def _by_form(overload: Overload, rows_of: Callable[[Form], Iterable[Row]]) -> list[Row]:
    """Each row once, with a last column that names the forms which have it, unless all do."""
    owners: dict[Row, list[Line]] = {}
    for form in overload.forms:
        for row in dict.fromkeys(rows_of(form)):
            owners.setdefault(row, []).append(code(form.name))
    return [(*row, joined(names, ", ") if len(names) < len(overload.forms) else ()) for row, names in owners.items()]


def _input(declared: Input, overload: Overload, by_soc: FormDtypes) -> Row:
    domain = declared.domain
    shapes = []
    if domain.shape:
        shapes.append(code(shape_text(domain.shape)))
    if domain.broadcasts_to:
        shapes.append(("broadcasts to ", Mono(domain.broadcasts_to.text)))
    dtypes = code(domain.dtype.text) if domain.dtype else words(stated_dtypes(declared, by_soc))
    unrestricted = words("not stated") if declared.type.base is BaseType.TENSOR else ()
    if unrestricted and overload.open_domain:
        dtypes = dtypes or words("left to its kernels")
    spelled = f"{declared.type} = {declared.default_text}" if declared.default_text else str(declared.type)
    notes = joined(_input_notes(declared, overload))
    return code(declared.name), code(spelled), joined(shapes) or unrestricted, dtypes or unrestricted, notes


def _input_notes(declared: Input, overload: Overload) -> Iterator[Line]:
    if declared.keyword:
        yield words("keyword only")
    if declared.values:
        yield "one of ", *joined((code(str(value)) for value in declared.values), ", ")
    if declared.domain.min:
        yield "at least ", Mono(declared.domain.min.text)
    if declared.domain.max:
        yield "at most ", Mono(declared.domain.max.text)
    yield condition_line(declared.mutated, overload, MUTATED)
    if not declared.differentiable:
        yield words("not differentiable")
    if declared.domain.length:
        yield "has ", Mono(declared.domain.length.text), " items"
    if declared.domain.each_like:
        yield "has the length, shapes and dtypes of ", Mono(declared.domain.each_like.text)
    if declared.takes_number:
        yield words("may be a Python number or a CPU scalar")
    elif declared.cpu_scalar:
        yield words("may be a CPU scalar")
    if declared.on_host:
        yield words("a CPU tensor")
    if declared.on_device:
        yield _on_device(declared.on_device, overload)
    yield prose(declared.doc)


def _on_device(meaning: OnDevice, overload: Overload) -> Line:
    holds = ("on the device, it holds ", *prose(meaning.holds))
    return joined([holds, condition_line(meaning.when, overload, _APPLIES)])


def _output(output: Output, overload: Overload) -> Row:
    unstated = () if output.is_number else words("as the steps make it")
    shape, dtype = (code(rule.text) if rule else unstated for rule in (output.shape, output.dtype))
    return (
        code(output.name),
        shape,
        code(str(output.type)) if output.is_number else dtype,
        joined(_output_notes(output, overload)),
    )


def _output_notes(output: Output, overload: Overload) -> Iterator[Line]:
    if output.is_number:
        yield ("is ", Mono(output.value.text)) if output.value else words("the steps give its value")
    elif output.each:
        yield "a list with an item for each ", Mono(f"{output.each.name} in {output.each.source.text}")
    elif output.type.is_list:
        yield words("a list")
    if output.strides:
        yield "has the strides ", Mono(output.strides.text)
    if output.left_out_by_steps:
        yield words("None unless the steps assign it")
    if output.alias:
        is_input = any(each.name == output.alias for each in overload.inputs)
        yield "is the input " if is_input else "is the same tensor as ", Mono(output.alias)
    yield condition_line(output.present_if, overload, presence(_ABSENT[output.absent]))
    yield condition_line(output.written_if, overload, WRITTEN)
    if not output.differentiable and not output.is_number:
        yield words("not differentiable")
    if output.on_device:
        yield _on_device(output.on_device, overload)
    yield prose(output.doc)


def _checks(form: Form) -> Iterator[Row]:
    for check in (*form.checks, *form.target_checks):
        message = message_text(check.message)
        if check.unsupported:
            yield code(rule_text(check.rule.expr)), prose(f"Left out of this spec: {message}")
        elif check.code is not ir.ErrorCode.PARAM:
            yield code(check.rule.text), prose(f"{message} (error code {check.code})")
        else:
            yield code(check.rule.text), prose(message)


def _gradients(op: Op, overload: Overload) -> list[Row]:
    rows: list[Row] = []
    for gradient in overload.backward:
        rows.append((code(", ".join(gradient.inputs)), code(" ".join(gradient.text.split()))))
    covered = {name for gradient in overload.backward for name in gradient.inputs}
    tensors = [declared.name for declared in overload.inputs if declared.type.base is BaseType.TENSOR]
    if uncovered := [name for name in tensors if name not in covered]:
        # Inside torch_npu, autograd records an ATen op before any adapter runs, whatever the spec says.
        left_to_torch = ("as PyTorch defines it for ", Mono(f"aten::{overload.forms[0].name}"))
        rows.append((code(", ".join(uncovered)), left_to_torch if op.aten else words("no gradient")))
    return rows


def _differences(overload: Overload, form: Form) -> Iterator[Row]:
    for difference in form.differences:
        when: list[Line] = []
        if difference.route:
            when.append(("on ", Mono(difference.route)))
        when.append(condition_line(difference.when, overload, _DIFFERS))
        yield words(", ".join(difference.what)), joined(when) or words("always"), prose(difference.reason)


def _availability(form: Form) -> Iterator[Row]:
    if form.versions != (OLDEST, NEWEST):
        yield (words(versions_text(form)),)
    if form.symint:
        yield (("in the table's ", Mono("symint"), " section"),)
    if form.exposed:
        yield (words("public API of torch_npu"),)


def _kernel(kernel: Kernel) -> list[Row]:
    """A row for each of its requirements."""
    prototype = code(f"{kernel.name}({', '.join(map(str, kernel.params))})")
    if not kernel.declared:
        prototype += words(", inferred from the launches: its slots are unchecked")
    limits = [*(rule.text for rule in kernel.requires), *map(limit_text, kernel.dtypes)]
    first, *more = [code(limit) for limit in limits] or [()]
    return [(prototype, words(kernel.socs_text), first), *(((), (), limit) for limit in more)]


def _functions(op: Op) -> list[Row]:
    """Those that the other tables name."""
    roots = [root for overload in op.overloads for root in overload.roots(steps=False)]
    roots += [rule.expr for kernel in op.kernels.values() for rule in kernel.requires]
    called = {node.function.name: node.function for node in ir.walk(roots) if isinstance(node, ir.Call)}
    rows: list[Row] = []
    for name, function in sorted(called.items()):
        if function.doc:
            rows.append((code(f"{name}({', '.join(param.name for param in function.params)})"), prose(function.doc)))
    return rows
