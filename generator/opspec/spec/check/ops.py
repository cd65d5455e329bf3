"""Checks an op's spec and builds its model."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection
from typing import Literal

from opspec.diagnostics import Report, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Functions, Names
from opspec.lang.ir import Rule
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.checks import check_checks
from opspec.spec.check.dimensions import Dimensions
from opspec.spec.check.domain import check_domains
from opspec.spec.check.forms import SharedParts, check_forms
from opspec.spec.check.gradients import check_gradients
from opspec.spec.check.inputs import declare_inputs, input_tables, literal
from opspec.spec.check.linker import Linker
from opspec.spec.check.outputs import check_outputs
from opspec.spec.check.python_code import check_code
from opspec.spec.check.variants import overload_name
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Form, Input, Output, Overload, Tolerance
from opspec.spec.read.nodes import Table, Text

_MERGED_BY_NAME = ("inputs", "keyword_inputs", "let", "outputs")


def check_overloads(op: Text, table: Table, library: Functions, linker: Linker, report: Report) -> tuple[Overload, ...]:
    listed = table.table("overloads")
    syntax.at_most(64, len(listed.keys), "overloads", listed.span)
    bodies = [(key, _inherit(table, listed.table(name))) for name, key in listed.keys.items()]
    overloads: list[Overload] = []
    seen: dict[object, Form] = {}
    for key, body in bodies or [(Text("default", op.span), table)]:
        with report:
            overload = _overload(op.value, overload_name(key), body, Names(library, report), linker, table.flag("aten"))
            if not overload.forms and "functional" in body.keys and not {"out", "inplace"} & body.keys.keys():
                raise fault(
                    "bad-value", "this leaves the op no form", body.keys["functional"].span, "add `out` or `inplace`"
                )
            for form in overload.forms:
                signature = (form.op, form.kind is FormKind.OUT, *(_in_cpp(param) for param in form.params))
                if form.name in seen:
                    raise fault(
                        "duplicate-op", f"`{form.name}` is defined twice", key.span, "give one another overload name"
                    )
                if signature in seen:
                    message = f"`{form.name}` and `{seen[signature].name}` take the same C++ types"
                    raise fault("duplicate-op", message, key.span, "overloads must differ in their inputs' types")
                seen[form.name] = seen[signature] = form
            overloads.append(overload)
    return tuple(overloads)


def _in_cpp(param: Input) -> object:
    return param.type.rule_type, param.type.annotated, param.type.base is BaseType.BOOL and param.type.length


def _inherit(shared: Table, own: Table) -> Table:
    merged = shared.merged(own)
    for key in _MERGED_BY_NAME:
        merged.entries[key] = shared.table(key).merged(own.table(key))
    for key, other in (("inputs", "keyword_inputs"), ("keyword_inputs", "inputs")):
        for name in own.table(other).entries.keys() - own.table(key).entries.keys():
            merged.table(key).entries.pop(name, None)
    return merged


def _overload(op: str, name: str, table: Table, scope: Names, linker: Linker, aten: bool) -> Overload:
    report = scope.report
    tables = input_tables(table)
    # PyTorch takes 64 arguments, and the outputs may become arguments too.
    syntax.at_most(60, len(tables) + len(table.table("outputs").keys), "inputs and outputs", table.span)
    fields = {key.value: each for key, each, _ in tables}
    inputs = declare_inputs(tables, scope)
    lets = table.table("let")
    syntax.at_most(1024, len(lets.keys), "values", lets.span)
    for key in lets.keys.values():
        with report:
            if key.value in scope.variables:
                raise fault("bad-name", f"`{key.value}` already names an input", key.span, "rename the value")
            node = lets.entries[key.value]
            scope.define(key.value, node.span, functools.partial(scope.rule, node, None, guarded=False))
            check_name(key.value, key.span)
    dimensions = Dimensions(inputs, fields, scope)
    for each in scope.definitions:
        with report:
            scope.lookup(each)
    inputs = check_domains(inputs, fields, dimensions, scope)
    checks = check_checks(table, inputs, scope)
    where = [scope.optional_rule(text, types.BOOL) for text in table.texts("where")]
    checked = check_outputs(table.table("outputs"), inputs, scope)
    outputs = [output or _stand_in(key, table) for key, output in checked.items()]
    made = [output.name for output in outputs if not output.alias]
    targets = made if "out" in table.entries else []
    forms = []
    if len(inputs) == len(tables) and not checked.keys() & scope.variables.keys():
        with report:
            _check_signature(table, inputs, outputs)
            forms = check_forms(SharedParts(op, name, table, inputs, outputs, checks.in_order), scope, linker)
    return Overload(
        name,
        table.string("doc").strip(),
        tuple(inputs),
        tuple(outputs),
        table.flag("named_outputs"),
        scope.lets,
        dimensions.hints(table.table("sizes")),
        tuple(filter(None, where)),
        tuple(forms),
        _code_or_aten(table, "reference", fields, made, aten, scope),
        _code_or_aten(table, "oracle", fields, [], aten, scope),
        _code(table.text("prepare"), fields, [], scope),
        _code(table.text("canonical"), [*fields, *checked], [], scope),
        _tolerance(table.table("tolerance"), [*checked, *fields], report),
        tuple(_example(text, [*fields, *targets], report) for text in table.texts("examples")),
        tuple(check_gradients(table.table("backward"), inputs, outputs, scope, linker)),
        checks.unsupported,
    )


def _stand_in(name: str, table: Table) -> Output:
    """Takes a faulty output's place, so that the steps can still be checked."""
    span = table.table("outputs").keys[name].span
    always = Rule(ir.TRUE, "", span)
    return Output(
        name,
        span,
        Rule(ir.ListOf(types.INTS, ()), "", span),
        Rule(ir.Const(types.DTYPE, "float32"), "", span),
        written_if=always,
    )


def _check_signature(table: Table, inputs: list[Input], outputs: list[Output]) -> None:
    start = table.span._replace(end=table.span.start)
    if not any(input.type.base is BaseType.TENSOR and not input.type.optional for input in inputs):
        span = table.keys["inputs"].span if "inputs" in table.keys else start
        raise fault(
            "missing-key", "the op needs a required tensor input, to take its device from", span, "add one to `inputs`"
        )
    if not outputs and not any(input.mutated for input in inputs):
        raise fault("missing-key", "the op has no output and mutates no input", start, "add `outputs`")
    if len(outputs) + sum(input.written_to for input in inputs) > 26:
        raise fault("limit", "an op has at most 26 outputs and mutated inputs", start, "split it")


def _code(text: Text | None, given: Collection[str], must_assign: Collection[str], scope: Names) -> Code | None:
    if text is not None:
        with scope.report:
            return check_code(text, given, must_assign, scope.report, scope.variables)
    return None


def _code_or_aten(
    table: Table, key: str, given: Collection[str], must_assign: Collection[str], aten: bool, scope: Names
) -> Code | Literal["aten"] | None:
    text = table.text(key)
    if text is None or text.value.strip().lower() != "aten":
        return _code(text, given, must_assign, scope)
    with scope.report:
        if not aten:
            help = "add `aten: true`, or call the op in code: `y = torch.ops.aten.name(...)`"
            raise fault("bad-value", "this is not marked as one of ATen's ops", text.span, help)
    return "aten"


def _tolerance(table: Table, names: list[str], report: Report) -> dict[str, Tolerance]:
    def pair(fields: Table) -> Tolerance:
        rtol, atol = (
            literal(fields.entries[key], types.FLOAT) if key in fields.entries else 0.0 for key in ("rtol", "atol")
        )
        return Tolerance(rtol, atol)

    tolerance = {}
    for name, key in table.keys.items():
        with report:
            if name in ("rtol", "atol"):
                tolerance["*"] = pair(table)
            elif name in names and isinstance(table.entries[name], Table):
                tolerance[name] = pair(table.table(name))
            else:
                message = f"`{name}` is not `rtol`, `atol`, or an output with those two"
                raise fault("unknown-key", message, key.span, suggest(name, ["rtol", "atol", *names]))
    return tolerance


def _example(text: Text, inputs: Collection[str], report: Report) -> str:
    with report:
        # `f32[]` is not Python. Its stand-in is as long, so that errors keep their columns.
        source = re.sub(r"(?<=\w)\[(\s*)\]", r"(\1)", text.value.replace("\n", " "))
        snippet = syntax.Snippet(text, f"f({source})", -2)
        call = getattr(snippet.parse("eval"), "body", None)
        if not isinstance(call, ast.Call):
            raise fault("syntax", "this is not a list of arguments", text.span, "write `x=f16[2, 8], dim=1`")
        for keyword in call.keywords:
            if keyword.arg not in inputs:
                raise snippet.fault(
                    "unknown-name", f"no input is named `{keyword.arg}`", keyword, suggest(keyword.arg or "", inputs)
                )
    return " ".join(text.value.split("\n")).strip()
