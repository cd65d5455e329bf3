"""Turns entries of a derivatives.yaml into `backward` declarations."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opspec.importer.cpp.conversions import as_term, converted, expect
from opspec.importer.cpp.invocation import Invocation
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Program
from opspec.importer.cpp.translator import Translator
from opspec.importer.cpp.values import Aggregate, OpResults, Term, Value, type_name
from opspec.importer.failure import Untranslatable
from opspec.importer.nodes import text_of, texts_of
from opspec.importer.overloads import ImportedOverload
from opspec.importer.passes.body import free_names
from opspec.importer.passes.presence import guarded
from opspec.importer.releases import known_releases, read_releases
from opspec.importer.signatures import Schema
from opspec.importer.simplify import simplified
from opspec.importer.syntax import parse_expression
from opspec.importer.templates import substitute
from opspec.lang import ir, types
from opspec.lang.text import Text
from opspec.spec.model.op import OLDEST, Version, needs_grad
from opspec.spec.read.nodes import Items, Node, Table
from opspec.spec.unparse.drafts import GradientDraft, NewTensor

_NOT_FORMULAS = ("name", "version", "output_differentiability")


@dataclass(frozen=True)
class ImportedBackward:
    gradients: list[GradientDraft]
    notes: list[str]  # on what it leaves out


def read_derivatives(root: Node) -> dict[str, Table]:
    """The entries by op name. Of several, the one for the newest release."""
    if not isinstance(root, Table) or "backward" not in root.entries:
        raise Untranslatable("it has no `backward` section")
    known = known_releases(root)

    def last(entry: Table) -> Version:
        return read_releases(entry.entries["version"], known).last if "version" in entry.entries else OLDEST

    section = root.entries["backward"]
    entries = [item for item in section.items if isinstance(item, Table)] if isinstance(section, Items) else []
    return {text_of(entry.entries.get("name"), "name").partition("(")[0]: entry for entry in sorted(entries, key=last)}


def mark_non_differentiable(entry: Table, overload: ImportedOverload) -> None:
    """Gives `differentiable: false` to the outputs and tensor inputs that the entry says have no gradient."""
    differentiable = _differentiable_outputs(entry, overload)
    for output in overload.draft.outputs:
        if output.name not in differentiable and isinstance(output.tensor, NewTensor):
            output.differentiable = False
    keys = [key for key, formula in entry.entries.items() if _is_non_differentiable(formula)]
    names = {name for key in keys for name in _listed(key)}
    for draft in overload.draft.inputs:
        if draft.name in names and draft.type.rule_type.required in (types.TENSOR, types.TENSORS):
            draft.differentiable = False


def differentiated_inputs(entry: Table, schema: Schema) -> list[str]:
    keys = [key for key, formula in entry.entries.items() if not _is_non_differentiable(formula)]
    names = {name for key in keys for name in _listed(key)}
    return [argument.var.name for argument in schema.arguments if argument.name in names]


def translate_backward(entry: Table, overload: ImportedOverload, library: Formulas) -> ImportedBackward:
    backward = ImportedBackward([], [])
    grads = [Term(_tensor(f"grad_{output}")) for output in _differentiable_outputs(entry, overload)]
    if not grads:
        return backward
    inputs = {argument.name: Term(argument.var) for argument in overload.schema.arguments}
    names: dict[str, Value] = {**_results(overload), **inputs, "grad": grads[0], "grads": Aggregate(tuple(grads))}
    for key, node in entry.entries.items():
        if key in _NOT_FORMULAS or _is_non_differentiable(node):
            continue
        targets = _listed(key)
        if all(target in inputs for target in targets):
            backward.gradients.append(_gradient(targets, text_of(node, key), names, library))
        else:
            backward.notes.append(f"the forward-mode formula for `{key}` is left out")
    return backward


def _listed(key: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in key.split(","))


def _is_non_differentiable(formula: Node) -> bool:
    return isinstance(formula, Text) and formula.value == "non_differentiable"


def _differentiable_outputs(entry: Table, overload: ImportedOverload) -> list[str]:
    names = [output.name for output in overload.draft.outputs]
    flags = entry.entries.get("output_differentiability")
    words = [] if flags is None else texts_of(flags, "output_differentiability")
    if not words:
        # PyTorch's generator takes formulas that read `grad` to be for the first result alone.
        formulas = [each.value for key, each in entry.entries.items() if key != "name" and isinstance(each, Text)]
        return names[:1] if any(re.search(r"\bgrad\b", formula) for formula in formulas) else names
    # A word may also be C++, such as a test of the result's dtype.
    return [name for name, word in zip(names, words, strict=False) if word.lower() != "false"]


def _results(overload: ImportedOverload) -> dict[str, Term]:
    """The outputs, by each name that a formula may have for them."""
    returns = overload.schema.returns
    results: dict[str, Term] = {}
    for position, (result, output) in enumerate(zip(returns, overload.draft.outputs, strict=True)):
        numbered = "result" if len(returns) == 1 else f"result{position}"
        for spelling in (result.name, numbered):
            results.setdefault(spelling, Term(_tensor(output.name)))
    return results


def _tensor(name: str) -> ir.Var:
    return ir.Var(types.TENSOR, name, types.TENSOR)


def _gradient(targets: tuple[str, ...], formula: str, names: Mapping[str, Value], library: Formulas) -> GradientDraft:
    translator = Translator(library)
    mask = Term(ir.ListOf(types.BOOLS, tuple(needs_grad(target) for target in targets)))
    for name, value in {**names, "grad_input_mask": mask}.items():
        translator.declare(name, value)
    result = translator.value(parse_expression(formula))
    body = translator.flow.body

    def in_full(expr: ir.Expr) -> ir.Expr:
        while named := free_names([expr]) & body.values.keys():
            expr = substitute(expr, {name: body.values[name] for name in named})
        return guarded(simplified(expr))

    if not all(isinstance(each, ir.Assign) and each.name in body.values for each in translator.flow.path.block):
        raise Untranslatable("it is not a plain call")
    if isinstance(result, OpResults) and result.count == len(targets):
        return GradientDraft(targets, replace(result.call, targets=targets, args=tuple(map(in_full, result.call.args))))
    if isinstance(result, OpResults) or len(targets) > 1:
        raise Untranslatable(f"it is for {len(targets)} inputs, but gives {type_name(result)}")
    return GradientDraft(targets, in_full(expect(result, types.TENSOR).expr))


class Formulas(Library):
    """A formula calls the imported ops as functions, and nothing else of the sources."""

    def __init__(self, ops: Sequence[Schema], release: Version) -> None:
        super().__init__(Program(), release, lambda name: None)
        self.ops: dict[str, list[Schema]] = {}
        for schema in ops:
            self.ops.setdefault(schema.name, []).append(schema)

    def own_function(self, call: Invocation) -> Value | None:
        for schema in self.ops.get(call.name, ()):
            if op_call := _op_call(schema, [as_term(value) for value in call.values]):
                return OpResults(op_call, len(schema.returns))
        return None


def _op_call(schema: Schema, arguments: Sequence[Term]) -> ir.OpCall | None:
    """None if the arguments do not fit. Those that the formula leaves to their defaults are left out."""
    left_out = schema.arguments[len(arguments) :]
    if len(arguments) > len(schema.arguments) or any(param.default is None for param in left_out):
        return None
    args = []
    for param, argument in zip(schema.arguments, arguments, strict=False):
        term = converted(argument, param.type.rule_type)
        if term is None:
            return None
        args.append(simplified(term.expr))
    return ir.OpCall((), schema.name, schema.full_name, tuple(args))
