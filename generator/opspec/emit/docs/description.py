"""What an op promises, as tables of words and code. The terminal, the Markdown pages and the site all lay this out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from opspec.analysis.routes import Route, Routing, Step, soc_names
from opspec.emit.spec_rules import condition_text, message_text, rule_text
from opspec.lang import ir
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.op import NEWEST, OLDEST, Form, Input, OnDevice, Op, Output, Overload, schema


class Mono(str):
    """Code, as opposed to words."""

    __slots__ = ()


Line = tuple[str, ...]  # words and `Mono`s, to be joined with nothing between

_ANONYMOUS = re.compile(r"(\.\.\.)?\b[a-z0-9_]+_sizes?\d+\b")  # the checker's names for `_` and `...`
_ABSENT = {"none": "None", "empty": "an empty tensor", "scalar": "an unwritten 0-dim tensor"}


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[Line, ...]]


class Branch(NamedTuple):
    when: Line
    target: str
    details: list[Line]  # the launches, or why the call fails


class RouteMap(NamedTuple):
    """For each set of SoCs, its routes in the order that they are tried."""

    title: str
    groups: dict[str, list[Branch]]

    def table(self) -> Table:
        rows: list[tuple[Line, ...]] = []
        for socs, branches in self.groups.items():
            for index, (when, target, details) in enumerate(branches):
                rows.append((() if index else (socs,), when, (target,), details[0]))
                rows += [((), (), (), detail) for detail in details[1:]]
        return Table(self.title, ("SoC", "When", "Route", "Launches, or the cause"), rows)


class Part(NamedTuple):
    """One overload, with its variants."""

    title: str
    doc: str
    schemas: list[str]
    tables: list[Table]
    routes: list[RouteMap]
    reference: str


class Description(NamedTuple):
    name: str
    doc: str
    spec: str
    parts: list[Part]
    tables: list[Table]  # for the op as a whole


def describe(op: Op, routings: Mapping[str, Routing]) -> Description:
    tables = [
        Table("Kernels", ("Kernel", "SoCs", "Requires"), [_kernel(kernel) for kernel in op.kernels.values()]),
        Table("Shared rules", ("Function", "Meaning"), _functions(op)),
        Table("Waived warnings", ("Warning", "Reason"), [((Mono(n),), (w.reason,)) for n, w in op.waivers.items()]),
    ]
    parts = [_part(op, overload, routings) for overload in op.overloads]
    return Description(op.name, op.doc, op.span.source.path, parts, _filled(tables))


def _filled(tables: Iterable[Table]) -> list[Table]:
    """Without the tables and columns that hold nothing."""
    kept = []
    for title, header, rows in tables:
        if rows:
            columns = [pair for pair in zip(header, zip(*rows, strict=True), strict=True) if any(pair[1])]
            names, cells = zip(*columns, strict=True)
            kept.append(Table(title, names, list(zip(*cells, strict=True))))
    return kept


def _joined(lines: Iterable[Line], separator: str = "; ") -> Line:
    return tuple(word for line in lines if line for word in (separator, *line))[1:]


def _part(op: Op, overload: Overload, routings: Mapping[str, Routing]) -> Part:
    values = [((Mono(n),), (Mono(rule.text),)) for n, rule in overload.lets.items() if n not in overload.dimensions]
    tables = [
        Table("Inputs", ("Input", "Type", "Shape", "Dtype", "Notes"), [_input(each) for each in overload.inputs]),
        Table("Domain", ("The call must also meet",), [((Mono(rule.text),),) for rule in overload.where]),
        Table("Values", ("Name", "Rule"), list(values)),
        Table("Outputs", ("Output", "Shape", "Dtype", "Notes"), [_output(each) for each in overload.outputs]),
        Table("Checks", ("Requires", "Error", "Only in"), _by_form(overload, map(_checks, overload.forms))),
        Table("Gradients", ("Of", "Rule"), _gradients(overload)),
        Table(
            "Differences from the vendor's op",
            ("What", "When", "Reason", "Only in"),
            _by_form(overload, map(_differences, overload.forms)),
        ),
        Table("Availability", ("Note", "Only in"), _by_form(overload, map(_availability, overload.forms))),
    ]
    maps: list[tuple[list[str], dict[str, list[Branch]]]] = []
    for form in overload.forms:
        groups = {soc_names(socs): branches(routes) for socs, routes in routings[form.name].items()}
        if maps and maps[-1][1] == groups:
            maps[-1][0].append(form.name)
        else:
            maps.append(([form.name], groups))
    reference = overload.reference
    return Part(
        overload.forms[0].name,
        overload.doc if overload.doc != op.doc else "",
        [schema(overload, form, for_table=False) for form in overload.forms],
        _filled(tables),
        [RouteMap(f"Routes of {', '.join(names)}" if maps[1:] else "Routes", groups) for names, groups in maps],
        reference.text if isinstance(reference, Code) else "# ATen's op of the same name" if reference else "",
    )


def _by_form(overload: Overload, rows_of_forms: Iterable[Iterable[tuple[Line, ...]]]) -> list[tuple[Line, ...]]:
    """Each row once, with the forms that have it unless all do."""
    owners: dict[tuple[Line, ...], list[Line]] = {}
    for form, rows in zip(overload.forms, rows_of_forms, strict=True):
        for row in dict.fromkeys(rows):
            owners.setdefault(row, []).append((Mono(form.name),))
    return [(*row, _joined(names, ", ") if len(names) < len(overload.forms) else ()) for row, names in owners.items()]


def shape_text(rule: ir.Rule) -> str:
    return _ANONYMOUS.sub(lambda match: match[1] or "_", rule.text) if "_size" in rule.text else rule.text


def _input(input: Input) -> tuple[Line, ...]:
    domain = input.domain
    shapes: list[Line] = [(Mono(shape_text(domain.shape)),)] if domain.shape else []
    if domain.broadcasts_to:
        shapes.append(("broadcasts to ", Mono(domain.broadcasts_to.text)))
    dtypes: Line = (Mono(domain.dtype.text),) if domain.dtype else (", ".join(domain.dtypes),) * bool(domain.dtypes)
    notes: list[Line] = [("keyword only",) * input.keyword]
    if input.values:
        notes.append(("one of ", *_joined(((Mono(value),) for value in input.values), ", ")))
    notes += [(word, Mono(rule.text)) for word, rule in (("at least ", domain.min), ("at most ", domain.max)) if rule]
    if input.mutated:
        notes.append(("mutated",) if input.mutated.expr == ir.TRUE else ("mutated if ", Mono(input.mutated.text)))
    if not input.differentiable:
        notes.append(("not differentiable",))
    notes += [("may be a CPU scalar",) * input.cpu_scalar, _on_device(input.on_device), (input.doc,) * bool(input.doc)]
    anything: Line = ("any",) * (input.type.base is BaseType.TENSOR)
    kind = f"{input.type} = {input.default_text}" if input.default_text else str(input.type)
    return (Mono(input.name),), (Mono(kind),), _joined(shapes) or anything, dtypes or anything, _joined(notes)


def _on_device(meaning: OnDevice | None) -> Line:
    if meaning is None:
        return ()
    when: Line = (" if ", Mono(meaning.when.text)) if meaning.when else ()
    return ("on the device", *when, f", it holds {meaning.holds}")


def _output(output: Output) -> tuple[Line, ...]:
    notes: list[Line] = [("is the input ", Mono(output.alias))] if output.alias else []
    if output.present_if:
        notes.append((f"{_ABSENT[output.absent]} unless ", Mono(output.present_if.text)))
    if output.written_if:
        notes.append(("unwritten unless ", Mono(output.written_if.text)))
    if not output.differentiable:
        notes.append(("not differentiable",))
    notes += [_on_device(output.on_device), (output.doc,) * bool(output.doc)]
    return (Mono(output.name),), (Mono(output.shape.text),), (Mono(output.dtype.text),), _joined(notes)


def _checks(form: Form) -> Iterator[tuple[Line, ...]]:
    for check in (*form.checks, *form.target_checks):
        text = rule_text(check.rule.expr) if check.unsupported else check.rule.text
        yield (Mono(text),), ("Left out of this spec: " * check.unsupported + message_text(check.message),)


def _gradients(overload: Overload) -> list[tuple[Line, ...]]:
    rows: list[tuple[Line, ...]] = [
        ((Mono(", ".join(gradient.inputs)),), (Mono(" ".join(gradient.text.split())),))
        for gradient in overload.backward
    ]
    covered = {name for gradient in overload.backward for name in gradient.inputs}
    if rest := [
        input.name for input in overload.inputs if input.type.base is BaseType.TENSOR and input.name not in covered
    ]:
        rows.append(((Mono(", ".join(rest)),), ("no gradient",)))
    return rows


def _differences(form: Form) -> Iterator[tuple[Line, ...]]:
    for each in form.differences:
        when: list[Line] = [
            ("on ", Mono(each.route)) if each.route else (),
            (Mono(each.when.text),) if each.when else (),
        ]
        yield (", ".join(each.what),), _joined(when) or ("always",), (each.reason,)


def versions_text(form: Form) -> str:
    first, last = ("{}.{}".format(*version) for version in form.versions)
    return f"torch {first} and later" if form.versions[1] == NEWEST else f"torch {first} to {last}"


def _availability(form: Form) -> Iterator[tuple[Line, ...]]:
    if form.versions != (OLDEST, NEWEST):
        yield ((versions_text(form),),)
    if form.exposed:
        yield (("public API of torch_npu",),)


def _kernel(kernel: Kernel) -> tuple[Line, ...]:
    prototype = Mono(f"{kernel.name}({', '.join(map(str, kernel.params))})")
    return (
        (prototype,) if kernel.declared else (prototype, ", inferred from the launches: its slots are unchecked"),
        ("not known" if kernel.socs is None else ", ".join(kernel.socs) or "none",),
        _joined((Mono(rule.text),) for rule in kernel.requires),
    )


def _functions(op: Op) -> list[tuple[Line, ...]]:
    """Those that the other tables name."""
    roots = [root for overload in op.overloads for root in overload.roots(steps=False)]
    roots += [rule.expr for kernel in op.kernels.values() for rule in kernel.requires]
    called = {node.function.name: node.function for node in ir.walk(roots) if type(node) is ir.Call}
    return [
        ((Mono(f"{name}({', '.join(param.name for param in each.params)})"),), (each.doc,))
        for name, each in sorted(called.items())
        if each.doc
    ]


def branches(routes: tuple[Route, ...]) -> list[Branch]:
    found = []
    for route in routes:
        when = route.when or ("otherwise" if routes[1:] else "always")
        details: list[Line] = [("hand-written",)] if route.steps is None else list(map(_step, route.steps))
        if not details:
            details = [
                ("the spec refuses it" if route.span else "no kernel takes it",)
                if route.target == "error"
                else ("no launch",)
            ]
        found.append(Branch((when if isinstance(when, str) else Mono(condition_text(when)),), route.target, details))
    return found


def _step(step: Step) -> Line:
    name: Line = (Mono(step.name),) * bool(step.name)
    when: Line = (" if ", Mono(condition_text(*step.when))) if step.when else ()
    if not step.refusal:
        return (*name, *when)
    return (*name, " fails" if name else "error", *when, f": {step.refusal}") if name or when else (step.refusal,)
