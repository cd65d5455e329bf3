"""Turns entries of a derivatives.yaml into `backward` declarations."""

import ast
from collections.abc import Mapping, Sequence

from opspec.importer.expressions import Translator, expect
from opspec.importer.layout import Remark, Value
from opspec.importer.overloads import Overload
from opspec.importer.signatures import Schema
from opspec.importer.table import known_releases, read_versions, text_of, texts_of
from opspec.importer.terms import Term, Untranslatable, names_in, rule
from opspec.importer.vocabulary import convert
from opspec.lang.text import Text
from opspec.spec.model.op import OLDEST, Version
from opspec.spec.read.nodes import Items, Node, Table

_NOT_FORMULAS = ("name", "version", "output_differentiability")


def read_derivatives(root: Node) -> dict[str, Table]:
    """The entries by op name. Of several, the one for the newest release."""
    section = root.entries.get("backward") if isinstance(root, Table) else None
    if not isinstance(root, Table) or section is None:
        raise Untranslatable("it has no `backward` section")
    releases = known_releases(root)

    def last(entry: Table) -> Version:
        return read_versions(entry.entries["version"], releases).last if "version" in entry.entries else OLDEST

    entries = [item for item in section.items if isinstance(item, Table)] if isinstance(section, Items) else []
    return {text_of(entry.entries.get("name"), "name").partition("(")[0]: entry for entry in sorted(entries, key=last)}


class _Formulas(Translator):
    def __init__(self, names: Mapping[str, Term], ops: Sequence[Schema]) -> None:
        super().__init__(names)
        self.ops = ops

    def function(self, name: str, arguments: list[Term]) -> Term:
        for schema in self.ops:
            if schema.name == name and (call := _call(schema, arguments)):
                return Term(call, "Tensor" if len(schema.returns) == 1 else f"{len(schema.returns)} tensors")
        try:
            return super().function(name, arguments)
        except Untranslatable:
            raise Untranslatable(f"it calls `{name}`, which is not among the imported ops") from None


def _call(schema: Schema, arguments: list[Term]) -> ast.expr | None:
    if len(arguments) > len(schema.arguments) or any(p.default is None for p in schema.arguments[len(arguments) :]):
        return None
    call = ast.Call(rule(f"ops.{schema.full_name}"), [], [])
    for param, argument in zip(schema.arguments, arguments, strict=False):
        term = convert(argument, param.rule_type)
        if term is None:
            return None
        if param.keyword:
            call.keywords.append(ast.keyword(param.name, term.rule))
        else:
            call.args.append(term.rule)
    return call


def _operands(tree: ast.expr) -> list[ast.expr]:
    """The arguments of a call to an op, or else the whole rule."""
    if isinstance(tree, ast.Call) and "(" not in ast.unparse(tree.func):
        return [*tree.args, *(keyword.value for keyword in tree.keywords)]
    return [tree]


def _differentiability(entry: Table, overload: Overload) -> dict[str, bool]:
    flags = entry.entries.get("output_differentiability")
    marks = [word.lower() == "true" for word in texts_of(flags, "output_differentiability")] if flags else []
    return dict.fromkeys(overload.outputs, not marks) | dict(zip(overload.outputs, marks, strict=False))


def _is_non_differentiable(formula: Node) -> bool:
    return isinstance(formula, Text) and formula.value == "non_differentiable"


def mark_non_differentiable(entry: Table, overload: Overload) -> None:
    """Gives `differentiable: false` to the outputs and tensor inputs that the entry says have no gradient."""
    names = {name for name, is_differentiable in _differentiability(entry, overload).items() if not is_differentiable}
    tensors = {each.name for each in overload.forms["functional"].entry.schema.arguments if "Tensor" in each.type}
    for key, formula in entry.entries.items():
        if _is_non_differentiable(formula):
            names |= tensors.intersection(name.strip() for name in key.split(","))
    for section in ("inputs", "keyword_inputs", "outputs"):
        declared = overload.fields.get(section)
        if isinstance(declared, Mapping):
            overload.fields[section] = {
                name: _marked(fields) if name in names else fields for name, fields in declared.items()
            }


def _marked(fields: Value) -> Value:
    if isinstance(fields, Remark):
        return Remark(_marked(fields.value), fields.comment)
    if not isinstance(fields, Mapping):
        return {"type": fields, "differentiable": "false"}
    return fields if "alias" in fields else {**fields, "differentiable": "false"}


def backward(entry: Table, overload: Overload, ops: Sequence[Schema]) -> tuple[dict[str, Value], list[str]]:
    """The declaration, and notes on what it leaves out."""
    schema = overload.forms["functional"].entry.schema
    names = {argument.name: argument.term for argument in schema.arguments}
    inputs = set(names)
    for position, (result, output) in enumerate(zip(schema.returns, overload.outputs, strict=True)):
        for spelling in (result.name, "result" if len(schema.returns) == 1 else f"result{position}"):
            names.setdefault(spelling, Term(ast.Name(output), "Tensor"))
    marks = _differentiability(entry, overload)
    grads: list[ast.expr] = [ast.Name(f"grad_{output}") for output, mark in marks.items() if mark]
    if not grads:
        return {}, []
    names |= {"grad": Term(grads[0], "Tensor"), "grads": Term(ast.Tuple(grads), "tensors")}

    declaration: dict[str, Value] = {}
    notes = []
    for key, node in entry.entries.items():
        targets = [name.strip() for name in key.split(",")]
        if key in _NOT_FORMULAS or _is_non_differentiable(node):
            continue
        if not inputs.issuperset(targets):
            notes.append(f"the forward-mode formula for `{key}` is left out")
            continue
        mask = ast.List([rule("needs_grad(x)", x=ast.Name(name)) for name in targets])
        formulas = _Formulas(names | {"grad_input_mask": Term(mask, "list[bool]")}, ops)
        term = formulas.translate(text_of(node, key))
        nested = any("ops" in names_in(part) for part in _operands(term.rule))
        if nested or formulas.effects.let or formulas.effects.checks or formulas.effects.values:
            raise Untranslatable("it is not a plain call")
        wanted = "Tensor" if len(targets) == 1 else f"{len(targets)} tensors"
        declaration[", ".join(targets)] = ast.unparse(expect(term, wanted).rule)
    return declaration, notes
