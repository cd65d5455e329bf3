"""Translates one table entry's gen_opapi, with the meaning that the vendor's generator gives it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opspec.importer.effects import Effects
from opspec.importer.expressions import Translator
from opspec.importer.failure import Untranslatable
from opspec.importer.nodes import table_of, text_of, texts_of
from opspec.importer.table import TableEntry
from opspec.importer.templates import rule
from opspec.importer.terms import Term, Translation, as_term, expect
from opspec.lang import ir, types
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.read.nodes import Items, Node, Table

_OPTIONS = ("exec", "new_params", "structured_inherit", "integral_identity_tensor", "cpu_scalar_h2d", "cpu_scalar_op")


@dataclass(frozen=True)
class ResultRules:
    name: str
    shape: ir.Expr | None  # None where an out= tensor is taken as it comes
    dtype: ir.Expr | None


@dataclass(frozen=True)
class Passed:
    """An argument of a kernel."""

    name: str  # the table's
    term: Term


@dataclass(frozen=True)
class KernelCall:
    kernel: str
    arguments: tuple[Passed, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """An entry in the rule language. Rules call the results by `slot`, since an op's entries name them differently."""

    entry: TableEntry
    results: tuple[ResultRules, ...]
    call: KernelCall
    scalar_calls: Mapping[str, KernelCall]  # by the input that is a CPU scalar then; the first that applies runs
    effects: Effects
    cpu_scalars: tuple[str, ...]  # the inputs that may be one
    identity: str | None  # an input that is the result where it holds integers
    through_out: bool = False  # it is in place, and calls the out= function

    @property
    def kind(self) -> FormKind:
        return self.entry.schema.kind

    @property
    def has_own_inplace_kernel(self) -> bool:
        return self.kind is FormKind.INPLACE and not self.through_out


def tensor(name: str) -> ir.Var:
    return ir.Var(types.TENSOR, name, types.TENSOR)


def slot(position: int) -> ir.Var:
    return tensor(f"_out{position}")


def translate(entry: TableEntry, entries: Mapping[str, TableEntry]) -> Recipe:
    if "structured_inherit" not in entry.recipe.entries:
        return _translate(entry, entry.recipe)
    name = text_of(entry.recipe.entries["structured_inherit"], "structured_inherit")
    parent = entries.get(name)
    if parent is None or "structured_inherit" in parent.recipe.entries:
        raise Untranslatable(f"it inherits from `{name}`, which has no usable gen_opapi of its own")
    if entry.schema.kind is not FormKind.INPLACE:
        return _translate(entry, parent.recipe)
    if parent.schema.inputs != entry.schema.inputs or len(parent.schema.targets) != 1:
        raise Untranslatable(f"it calls `{name}`, which is not an out= op with the same arguments")
    return replace(_translate(parent, parent.recipe), entry=entry, through_out=True)


def _translate(entry: TableEntry, recipe: Table) -> Recipe:
    schema, fields = entry.schema, recipe.entries
    translator = Translator({argument.name: Term(argument.var) for argument in schema.inputs})
    described = {key: node for key, node in fields.items() if key not in _OPTIONS}
    slots = {name: Term(slot(position)) for position, name in enumerate(_result_names(entry, described))}
    # Out= tensors exist from the start, and others only once their rules have been evaluated.
    if schema.kind is FormKind.OUT:
        translator.names |= slots
    if "new_params" in fields:
        _define_parameters(table_of(fields["new_params"], "new_params"), translator, slots)
    results = tuple(_result(entry, name, described.get(name), translator) for name in slots)
    translator.names |= slots

    kernel, *passed = texts_of(fields.get("exec"), "exec") or [""]
    if not passed:
        passed = [argument.name for argument in schema.arguments]
        if schema.kind is FormKind.FUNCTIONAL:
            passed += slots
    for name in passed:
        if name not in translator.names:
            raise Untranslatable(f"`exec` passes `{name}`, which is no argument, result or new parameter")

    tensors = [argument.name for argument in schema.inputs if argument.is_plain_tensor]
    copies = _copies_to_device(fields.get("cpu_scalar_h2d"), tensors)
    values = translator.names | copies
    scalar_calls = {}
    for name, other in _scalar_kernels(fields.get("cpu_scalar_op"), tensors).items():
        scalar_calls[name] = _call(other, passed, values | {name: Term(rule("x.item()", x=tensor(name)))})
    return Recipe(
        entry=entry,
        results=results,
        call=_call(kernel, passed, values),
        scalar_calls=scalar_calls,
        effects=translator.effects,
        cpu_scalars=(*copies, *scalar_calls),
        identity=_identity(entry, fields.get("integral_identity_tensor"), tensors),
    )


def _define_parameters(parameters: Table, translator: Translator, slots: Mapping[str, Term]) -> None:
    for name, node in parameters.entries.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in translator.names or name in slots:
            raise Untranslatable(f"`{name}` cannot name a new parameter")
        value = translator.translate(text_of(node, name))
        if isinstance(value, Term) and _is_worth_naming(value):
            value = replace(value, expr=translator.effects.define(name, value.expr))
        translator.names[name] = value


def _is_worth_naming(term: Term) -> bool:
    """Not if its text is a name already, or if a named value could not have its type."""
    is_name = isinstance(term.expr, ir.Var) or (isinstance(term.expr, ir.Const) and term.type == types.DTYPE)
    return not is_name and str(term.type.required) in types.NAMED and term.passed_as is None


def _result_names(entry: TableEntry, described: Mapping[str, Node]) -> list[str]:
    schema = entry.schema
    if schema.kind is FormKind.FUNCTIONAL:
        if any(result.alias for result in schema.returns):
            raise Untranslatable("it returns an argument, but is neither an in-place nor an out= op")
        if entry.structured:
            raise Untranslatable("`structured` is known only for out= ops")
        if len(described) != len(schema.returns):
            given = ", ".join(described) or "none"
            raise Untranslatable(f"it returns {len(schema.returns)} tensors, but gen_opapi describes: {given}")
        for argument in schema.arguments:
            if argument.name in described:
                raise Untranslatable(f"the result `{argument.name}` has an argument's name")
        return list(described)
    written = [target.name for target in schema.targets or [schema.arguments[0]]]
    for key in described:
        if key not in written:
            raise Untranslatable(f"`{key}` is no key of gen_opapi, and not a tensor that the op writes")
    return written if schema.kind is FormKind.OUT else []


def _result(entry: TableEntry, name: str, node: Node | None, translator: Translator) -> ResultRules:
    fields = {} if node is None else table_of(node, name).entries
    for key in fields:
        if key not in ("size", "dtype", "name"):
            raise Untranslatable(f"the result `{name}` has the unknown key `{key}`")
    if "name" in fields:
        translator.effects.notes.append("dimension names are not propagated")

    def formula(key: str, of_tensor: str, wanted: Type) -> ir.Expr | None:
        """The table may give a tensor to take the shape or dtype from. An out= tensor's own says nothing."""
        if key not in fields and entry.schema.kind is FormKind.OUT:
            return None
        term = as_term(translator.translate(text_of(fields.get(key), f"{name}.{key}")))
        result = rule(of_tensor, x=term.expr) if term.type == types.TENSOR else expect(term, wanted).expr
        own = translator.names.get(name)
        if isinstance(own, Term) and result == rule(of_tensor, x=own.expr):
            return None
        return result

    return ResultRules(name, formula("size", "x.shape", types.INTS), formula("dtype", "x.dtype", types.DTYPE))


def _copies_to_device(node: Node | None, tensors: Sequence[str]) -> dict[str, Term]:
    """What is passed for each tensor that may be a scalar on the CPU."""
    copied = _named_tensors(node, "cpu_scalar_h2d", tensors)
    if len(tensors) == 1:
        return {}  # a call whose only tensor is on the CPU never reaches the adapter
    on_device_first = sorted(tensors, key=lambda name: name in copied)
    copies = {}
    for name in copied:
        beside = next(other for other in on_device_first if other != name)
        copies[name] = Term(rule("to_device(x, y)", x=tensor(name), y=tensor(beside)))
    return copies


def _scalar_kernels(node: Node | None, tensors: Sequence[str]) -> dict[str, str]:
    """For each tensor, the kernel that takes its value where it is a scalar on the CPU."""
    if node is None:
        return {}
    if not isinstance(node, Items):
        raise Untranslatable("`cpu_scalar_op` must be a list")
    kernels: dict[str, str] = {}
    for item in node.items:
        choice = table_of(item, "cpu_scalar_op").entries
        for name in _named_tensors(choice.get("param", node), "param", tensors):
            kernels.setdefault(name, text_of(choice.get("exec"), "exec"))
    return kernels


def _identity(entry: TableEntry, node: Node | None, tensors: Sequence[str]) -> str | None:
    names = _named_tensors(node, "integral_identity_tensor", tensors)
    if not names:
        return None
    if len(names) != 1 or len(entry.schema.returns) != 1:
        raise Untranslatable("`integral_identity_tensor` needs one tensor, and an op with one result")
    return names[0]


def _named_tensors(node: Node | None, key: str, tensors: Sequence[str]) -> list[str]:
    names = [] if node is None else texts_of(node, key)
    for name in names:
        if name not in tensors:
            raise Untranslatable(f"`{key}` names `{name}`, which is not a tensor argument")
    return names


def _call(kernel: str, passed: Sequence[str], values: Mapping[str, Translation]) -> KernelCall:
    if not re.fullmatch(r"aclnn[A-Za-z0-9_]+", kernel):
        raise Untranslatable(f"`{kernel}` is not the name of an aclnn kernel")
    return KernelCall(kernel, tuple(Passed(name, as_term(values[name])) for name in passed))
