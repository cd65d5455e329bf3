"""Translates an entry's gen_opapi, with the meaning that the vendor's generator gives it."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opspec.importer.adapters import Adapter, translate_adapter
from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.conversions import as_term, expect
from opspec.importer.cpp.hand_overs import TO_ACL_OP
from opspec.importer.cpp.hazards import FEWER_COPIES, note_dangling_choice, note_dangling_list
from opspec.importer.cpp.launches import launch_kernel, passed_term
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Home
from opspec.importer.cpp.tensors import require_dtype
from opspec.importer.cpp.translator import Translator
from opspec.importer.cpp.values import Aggregate, Term, Value
from opspec.importer.failure import Untranslatable
from opspec.importer.nodes import table_of, text_of, texts_of
from opspec.importer.signatures import Schema
from opspec.importer.syntax import parse_expression
from opspec.importer.table import TableEntry
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.check.gates import is_aclnn_name
from opspec.lang.types import Type
from opspec.runtime.contracts.kinds import OURS_RAISES_WITH, FormKind, Role, Route
from opspec.spec.read.nodes import Items, Node, Table

_OPTIONS = ("exec", "new_params", "structured_inherit", "integral_identity_tensor", "cpu_scalar_h2d", "cpu_scalar_op")


@dataclass(frozen=True)
class Passed:
    """An argument of a kernel."""

    name: str  # the table's
    term: Term
    role: Role


@dataclass(frozen=True)
class KernelCall:
    kernel: str
    arguments: Sequence[Passed]


def generated(entry: TableEntry, entries: Mapping[str, TableEntry], library: Library) -> Adapter:
    schema, recipe = _inherited(entry, entries)

    def write(translator: Translator) -> None:
        _Recipe(translator, entry, schema, recipe).write()

    def write_with_table_helpers(translator: Translator) -> None:
        translator.prefers_table_helpers = True
        translator.note("a helper's source has no translation, so its meaning is taken from table_helpers.toml")
        write(translator)

    try:
        return translate_adapter(entry, library, write)
    except Untranslatable:
        return translate_adapter(entry, library, write_with_table_helpers)


def kernel_calls(entry: TableEntry, entries: Mapping[str, TableEntry], library: Library) -> list[KernelCall]:
    schema, recipe = _inherited(entry, entries)
    calls: list[KernelCall] = []

    def write(translator: Translator) -> None:
        writer = _Recipe(translator, entry, schema, recipe)
        writer.write()
        calls.extend(writer.calls)

    translate_adapter(entry, library, write)
    return calls


def _inherited(entry: TableEntry, entries: Mapping[str, TableEntry]) -> tuple[Schema, Table]:
    assert entry.recipe is not None
    recipe, schema = entry.recipe, entry.schema
    if "structured_inherit" in recipe.entries:
        name = text_of(recipe.entries["structured_inherit"], "structured_inherit")
        parent = entries.get(name)
        if parent is None or parent.recipe is None or "structured_inherit" in parent.recipe.entries:
            raise Untranslatable(f"it inherits from `{name}`, which has no usable gen_opapi of its own")
        recipe = parent.recipe
        if schema.kind is FormKind.INPLACE:
            if parent.schema.inputs != schema.inputs or len(parent.schema.targets) != 1:
                raise Untranslatable(f"it calls `{name}`, which is not an out= op with the same arguments")
            schema = parent.schema
    return schema, recipe


class _Recipe:
    """`schema` is that of the out= op which an in-place entry calls, and otherwise the entry's own."""

    def __init__(self, translator: Translator, entry: TableEntry, schema: Schema, recipe: Table) -> None:
        self.translator = translator
        self.flow = translator.flow
        self.entry = entry
        self.schema = schema
        self.fields = recipe.entries
        self.tensors = [argument.name for argument in schema.inputs if argument.is_plain_tensor]
        self.results: list[str] = []
        self.calls: list[KernelCall] = []

    def write(self) -> None:
        translator, schema = self.translator, self.schema
        translator.frame.home = Home(namespaces=(Route.OP_API,))
        self.flow.span = self.entry.span
        for argument in schema.inputs:
            translator.declare(argument.name, Term(argument.var))
        for target in schema.targets:
            translator.declare(target.name, Term((target if schema is self.entry.schema else schema.arguments[0]).var))
        kernel, *passed = texts_of(self.fields.get("exec"), "exec") or [""]
        if not is_aclnn_name(kernel):
            raise Untranslatable(f"`{kernel}` is not the name of an aclnn kernel")
        scalar_kernels = self._scalar_kernels()
        if self.entry.acl_op:
            for name in dict.fromkeys((kernel, *scalar_kernels.values())):
                is_missing = rule("not x", x=ir.Gate(types.BOOL, ir.GateSubject.KERNEL, name))
                branch(self.flow, is_missing, functools.partial(self.flow.end, TO_ACL_OP))
        described = {key: node for key, node in self.fields.items() if key not in _OPTIONS}
        results = self.results = _result_names(schema, described, structured=self.entry.structured)
        self._define_parameters(results)
        for name in results:
            self._result(name, described.get(name))
        if not passed:
            passed = [argument.name for argument in schema.arguments]
            passed += results if schema.kind is FormKind.FUNCTIONAL else []
        returned = [self._named(name) for name in results]
        self._copy_integers(kernel, returned)
        self._launch(kernel, passed, scalar_kernels)
        translator.give_back(returned[0] if len(returned) == 1 else Aggregate(tuple(returned)))

    def _named(self, name: str) -> Value:
        if name not in self.translator.scope:
            raise Untranslatable(f"`exec` passes `{name}`, which is no argument, result or new parameter")
        return self.translator.load(self.translator.scope[name])

    def _value(self, node: Node | None, what: str) -> Value:
        return self.translator.value(parse_expression(text_of(node, what)))

    def _define_parameters(self, results: Sequence[str]) -> None:
        parameters = table_of(self.fields["new_params"], "new_params").entries if "new_params" in self.fields else {}
        for name, node in parameters.items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in self.translator.scope or name in results:
                raise Untranslatable(f"`{name}` cannot name a new parameter")
            note_dangling_list(self.translator, "auto", parse_expression(text_of(node, name)))
            self.translator.declare(name, self._value(node, name))

    def _result(self, name: str, node: Node | None) -> None:
        fields = {} if node is None else table_of(node, name).entries
        for key in fields:
            if key not in ("size", "dtype", "name"):
                raise Untranslatable(f"the result `{name}` has the unknown key `{key}`")
        is_target = self.schema.kind is FormKind.OUT

        def formula(key: str, of_tensor: str, wanted: Type) -> ir.Expr:
            """The table may give a tensor to take the shape or dtype from."""
            term = as_term(
                self._named(name) if key not in fields and is_target else self._value(fields.get(key), f"{name}.{key}")
            )
            return rule(of_tensor, x=term.expr) if term.type == types.TENSOR else expect(term, wanted).expr

        shape, dtype = formula("size", "x.shape", types.INTS), formula("dtype", "x.dtype", types.DTYPE)
        if "size" in fields:
            note_dangling_choice(self.translator, Term(shape), parse_expression(text_of(fields["size"], "size")))
        if not is_target:
            self.translator.declare(name, Term(rule("empty(shape, dtype)", shape=shape, dtype=dtype)))
            return
        target = as_term(self._named(name)).expr
        require_dtype(self.flow, target, dtype)
        if shape != rule("x.shape", x=target) and isinstance(target, ir.Var):
            self.flow.emit(ir.Resize(target, shape))

    def _copy_integers(self, kernel: str, results: Sequence[Value]) -> None:
        names = self._tensors_of(self.fields.get("integral_identity_tensor"), "integral_identity_tensor")
        if not names:
            return
        if len(names) != 1 or len(self.schema.returns) != 1:
            raise Untranslatable("`integral_identity_tensor` needs one tensor, and an op with one result")
        source = as_term(self._named(names[0])).expr

        if self.entry.schema.kind is not FormKind.FUNCTIONAL:
            words = "integers are copied more often than they need be"
            self.translator.note(words, differences=FEWER_COPIES, when=rule("is_integer(x.dtype)", x=source))

        if self.entry.acl_op:
            words = "integers are copied before the kernel is looked for, and so even on a 950 that lacks it"
            refusal = f"{OURS_RAISES_WITH}{kernel} is not in the installed CANN"
            self.translator.note(words, differences=(refusal,), when=rule("is_integer(x.dtype)", x=source))

        def copy() -> None:
            if results and as_term(results[0]).expr != source:
                self.flow.emit(ir.Effect(rule("result.copy_(x)", result=as_term(results[0]).expr, x=source)))
            self.translator.give_back(results[0] if results else Term(source))

        branch(self.flow, rule("is_integer(x.dtype)", x=source), copy)

    def _launch(self, kernel: str, passed: Sequence[str], scalar_kernels: Mapping[str, str]) -> None:
        """`scalar_kernels` take a tensor's value where it is a scalar on the CPU. The first that applies runs."""
        copied = self._tensors_of(self.fields.get("cpu_scalar_h2d"), "cpu_scalar_h2d")

        def on_device(name: str) -> Value:
            value = self._named(name)
            # A call whose only tensor is on the CPU never reaches the adapter.
            if name not in copied or len(self.tensors) == 1:
                return value
            copy = rule("device_scalar(x.item(), x.dtype) if x.is_cpu_scalar else x", x=as_term(value).expr)
            return Term(self.flow.named(copy, f"{name}_on_device"))

        def launch(remaining: Sequence[str]) -> None:
            if not remaining:
                self._call(kernel, passed, [on_device(name) for name in passed])
                return
            scalar = as_term(self._named(remaining[0])).expr

            def with_scalar() -> None:
                item = Term(rule("x.item()", x=scalar))
                values = [item if name == remaining[0] else on_device(name) for name in passed]
                self._call(scalar_kernels[remaining[0]], passed, values)

            branch(self.flow, rule("x.is_cpu_scalar", x=scalar), with_scalar, lambda: launch(remaining[1:]))

        launch(list(scalar_kernels))

    def _call(self, kernel: str, names: Sequence[str], values: Sequence[Value]) -> None:
        launch_kernel(self.translator, kernel, values)
        roles = dict.fromkeys(self.results, Role.OUT)
        if self.schema.kind is FormKind.INPLACE:
            roles[self.schema.arguments[0].name] = Role.INOUT
        arguments = [
            Passed(name, passed_term(self.translator, value), roles.get(name, Role.IN))
            for name, value in zip(names, values, strict=True)
        ]
        self.calls.append(KernelCall(kernel, arguments))

    def _scalar_kernels(self) -> dict[str, str]:
        node = self.fields.get("cpu_scalar_op")
        if node is None:
            return {}
        if not isinstance(node, Items):
            raise Untranslatable("`cpu_scalar_op` must be a list")
        kernels: dict[str, str] = {}
        for item in node.items:
            choice = table_of(item, "cpu_scalar_op").entries
            for name in self._tensors_of(choice.get("param", node), "param"):
                kernels.setdefault(name, text_of(choice.get("exec"), "exec"))
        for kernel in kernels.values():
            if not is_aclnn_name(kernel):
                raise Untranslatable(f"`{kernel}` is not the name of an aclnn kernel")
        return kernels

    def _tensors_of(self, node: Node | None, key: str) -> list[str]:
        names = [] if node is None else texts_of(node, key)
        for name in names:
            if name not in self.tensors:
                raise Untranslatable(f"`{key}` names `{name}`, which is not a tensor argument")
        return names


def _result_names(schema: Schema, described: Mapping[str, Node], *, structured: bool) -> list[str]:
    if schema.kind is FormKind.FUNCTIONAL:
        if any(result.alias for result in schema.returns):
            raise Untranslatable("it returns an argument, but is neither an in-place nor an out= op")
        if structured:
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
