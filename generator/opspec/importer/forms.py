"""Translates one table entry, with the meaning that the vendor's generator gives it."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from opspec.importer.expressions import Effects, Translator, expect
from opspec.importer.table import Entry, table_of, text_of, texts_of
from opspec.importer.terms import Term, Untranslatable, rule
from opspec.spec.read.nodes import Items, Node, Table

_OPTIONS = ("exec", "new_params", "structured_inherit", "integral_identity_tensor", "cpu_scalar_h2d", "cpu_scalar_op")


@dataclass(frozen=True)
class Result:
    name: str
    shape: ast.expr | None  # None where an out= tensor is taken as it comes
    dtype: ast.expr | None


@dataclass(frozen=True)
class Launch:
    kernel: str
    arguments: tuple[tuple[str, Term], ...]  # each with the table's name for it
    when: ast.expr | None = None


@dataclass(frozen=True, eq=False)
class Form:
    """An entry in the rule language. Rules call the results by `slot`, since an op's forms name them differently."""

    entry: Entry
    results: tuple[Result, ...]
    launches: tuple[Launch, ...]  # the first that applies runs
    effects: Effects
    cpu_scalars: tuple[str, ...]
    identity: str | None  # an input that is the result where it holds integers
    through_out: bool = False  # an in-place form that calls the out= form

    @property
    def kind(self) -> str:
        return self.entry.schema.kind


def slot(position: int) -> str:
    return f"_out{position}"


def translate(entry: Entry, entries: Mapping[str, Entry]) -> Form:
    if "structured_inherit" not in entry.recipe.entries:
        return _translate(entry, entry.recipe)
    name = text_of(entry.recipe.entries["structured_inherit"], "structured_inherit")
    parent = entries.get(name)
    if parent is None or "structured_inherit" in parent.recipe.entries:
        raise Untranslatable(f"it inherits from `{name}`, which has no usable gen_opapi of its own")
    if entry.schema.kind != "inplace":
        return _translate(entry, parent.recipe)
    if parent.schema.inputs != entry.schema.inputs or len(parent.schema.targets) != 1:
        raise Untranslatable(f"it calls `{name}`, which is not an out= op with the same arguments")
    return replace(_translate(parent, parent.recipe), entry=entry, through_out=True)


def _translate(entry: Entry, recipe: Table) -> Form:
    schema, fields = entry.schema, recipe.entries
    translator = Translator({argument.name: argument.term for argument in schema.inputs})
    described = {key: node for key, node in fields.items() if key not in _OPTIONS}
    names = _result_names(entry, described)
    slots = {name: Term(ast.Name(slot(position)), "Tensor") for position, name in enumerate(names)}
    if schema.kind == "out":
        translator.names |= slots

    parameters = table_of(fields["new_params"], "new_params").entries if "new_params" in fields else {}
    for name, node in parameters.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in translator.names or name in slots:
            raise Untranslatable(f"`{name}` cannot name a new parameter")
        term = translator.translate(text_of(node, name))
        worth_naming = not isinstance(term.rule, ast.Name | ast.Tuple) and not term.c_type and term.type != "None"
        translator.names[name] = replace(term, rule=translator.define(name, term.rule)) if worth_naming else term

    results = tuple(_result(entry, name, described.get(name), translator) for name in names)
    translator.names |= slots
    kernel, *passed = texts_of(fields.get("exec"), "exec")
    if not passed:
        passed = [argument.name for argument in schema.arguments] + (names if schema.kind == "functional" else [])
    if unknown := [name for name in passed if name not in translator.names]:
        raise Untranslatable(f"`exec` passes `{unknown[0]}`, which is no argument, result or new parameter")

    tensors = [argument.name for argument in schema.inputs if argument.type == "Tensor"]
    copied = _tensors(fields.get("cpu_scalar_h2d"), "cpu_scalar_h2d", tensors)
    # A call whose only tensor is on the CPU never reaches the adapter.
    copied = copied if len(tensors) > 1 else []
    terms = dict(translator.names)
    for name in copied:
        beside = next(other for other in sorted(tensors, key=copied.__contains__) if other != name)
        terms[name] = Term(rule("to_device(x, y)", x=ast.Name(name), y=ast.Name(beside)), "Tensor")

    launches = []
    read = []
    for name, other in _scalar_kernels(fields.get("cpu_scalar_op"), tensors):
        value = Term(rule("x.item()", x=ast.Name(name)), "Scalar")
        arguments = tuple((key, value if key == name else terms[key]) for key in passed)
        launches.append(Launch(_kernel(other), arguments, rule("x.is_cpu_scalar", x=ast.Name(name))))
        read.append(name)
    launches.append(Launch(_kernel(kernel), tuple((key, terms[key]) for key in passed)))

    identity = _tensors(fields.get("integral_identity_tensor"), "integral_identity_tensor", tensors)
    if identity and (len(identity), len(schema.returns)) != (1, 1):
        raise Untranslatable("`integral_identity_tensor` needs one tensor, and an op with one result")
    return Form(entry, results, tuple(launches), translator.effects, (*copied, *read), next(iter(identity), None))


def _result_names(entry: Entry, described: Mapping[str, Node]) -> list[str]:
    schema = entry.schema
    if schema.kind == "functional":
        if any(result.alias for result in schema.returns):
            raise Untranslatable("it returns an argument, but is neither an in-place nor an out= op")
        if entry.structured:
            raise Untranslatable("`structured` is known only for out= ops")
        if len(described) != len(schema.returns):
            given = ", ".join(described) or "none"
            raise Untranslatable(f"it returns {len(schema.returns)} tensors, but gen_opapi describes: {given}")
        if clash := [item.name for item in schema.arguments if item.name in described]:
            raise Untranslatable(f"the result `{clash[0]}` has an argument's name")
        return list(described)
    names = [target.name for target in schema.targets or schema.arguments[:1]]
    if unknown := [key for key in described if key not in names]:
        raise Untranslatable(f"`{unknown[0]}` is no key of gen_opapi, and not a tensor that the op writes")
    return names if schema.kind == "out" else []


def _result(entry: Entry, name: str, node: Node | None, translator: Translator) -> Result:
    fields = table_of(node, name).entries if node else {}
    if unknown := [key for key in fields if key not in ("size", "dtype", "name")]:
        raise Untranslatable(f"the result `{name}` has the unknown key `{unknown[0]}`")
    if "name" in fields:
        translator.effects.notes.append("dimension names are not propagated")

    def formula(key: str, attribute: str, type: str) -> ast.expr | None:
        if key not in fields and entry.schema.kind == "out":
            return None
        term = translator.translate(text_of(fields.get(key), f"{name}.{key}"))
        result = rule(f"x.{attribute}", x=term.rule) if term.type == "Tensor" else expect(term, type).rule
        own = translator.names.get(name)
        return None if own and ast.unparse(result) == f"{ast.unparse(own.rule)}.{attribute}" else result

    return Result(name, formula("size", "shape", "list[int]"), formula("dtype", "dtype", "dtype"))


def _tensors(node: Node | None, key: str, tensors: list[str]) -> list[str]:
    names = texts_of(node, key) if node else []
    if unknown := [name for name in names if name not in tensors]:
        raise Untranslatable(f"`{key}` names `{unknown[0]}`, which is not a tensor argument")
    return names


def _scalar_kernels(node: Node | None, tensors: list[str]) -> list[tuple[str, str]]:
    if node is not None and not isinstance(node, Items):
        raise Untranslatable("`cpu_scalar_op` must be a list")
    choices = [table_of(item, "cpu_scalar_op").entries for item in node.items] if node else []
    return [
        (name, text_of(choice.get("exec"), "exec"))
        for choice in choices
        for name in _tensors(choice.get("param", node), "param", tensors)
    ]


def _kernel(name: str) -> str:
    if not re.fullmatch(r"aclnn[A-Za-z0-9_]+", name):
        raise Untranslatable(f"`{name}` is not the name of an aclnn kernel")
    return name
