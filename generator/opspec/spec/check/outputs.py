"""Checks an op's outputs."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from opspec.diagnostics import Fault, fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import syntax
from opspec.lang.check.conversions import built, present_when
from opspec.lang.check.expressions import Typer
from opspec.lang.check.loop_heads import loop_head
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Names
from opspec.lang.check.statements import assigned_names
from opspec.lang.text import Text
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.check.python_code import check_on_device
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import TENSOR_RESULT, Absent, Each, Input, Output
from opspec.spec.read.nodes import Table

_LIST_RESULT = SchemaType.parse("Tensor[]")
_NUMBER_KEYS = ("value",)
_ALIAS_KEYS = ("alias", "present_if", "on_device")
_LIST_KEYS = ("for", "shape", "dtype", "like", "strides", "written_if", "differentiable")
_TENSOR_KEYS = (*_LIST_KEYS[1:], "present_if", "absent", "on_device")
# By each type that an output can have, its keys beside `type` and `doc`.
_KEYS = {
    "Tensor": _TENSOR_KEYS,
    "Tensor?": tuple(key for key in _TENSOR_KEYS if key != "absent"),
    "Tensor[]": _LIST_KEYS,
    **dict.fromkeys(("int", "SymInt", "float", "bool", "Scalar"), _NUMBER_KEYS),
}
RESULT_TYPES = frozenset(_KEYS)


def check_value_sizes(table: Table, scope: Names) -> tuple[str, ...]:
    """Adds each to the scope as a named value, which is its upper bound. Only outputs and steps come after."""
    for name, key in table.keys.items():
        with scope.report:
            check_name(name, key.span)
            if name in scope.variables:
                raise fault("bad-name", f"`{name}` already names an input or a value", key.span, "rename the size")
            scope.define(name, key.span, functools.partial(scope.rule, table.entries[name], types.INT))
            scope.lookup(name)
            if table.keys.keys() & ir.reads([scope.lets[name].expr]):
                raise fault("bad-value", "a bound cannot read another such size", key.span, "use that size's bound")
    return tuple(table.keys)


def check_outputs(overload: Table, inputs: Sequence[Input], value_sizes: Sequence[str], scope: Names) -> list[Output]:
    """One for each key. A faulty one is reported and has a stand-in, so that the steps can still be checked."""
    table = overload.table("outputs")
    checker = _Outputs(overload, inputs, value_sizes, scope)
    for name, key in table.keys.items():
        checker.so_far[name] = None
        with scope.report:
            check_name(name, key.span)
            if name in scope.variables:
                raise fault("bad-name", f"`{name}` already names an input or a value", key.span, "rename the output")
            node = table.entries[name]
            fields = node if isinstance(node, Table) else Table({"type": node}, {}, node.span)
            checker.so_far[name] = checker.output(key, fields)
    return [checker.so_far[name] or _stand_in(key) for name, key in table.keys.items()]


def _stand_in(name: Text) -> Output:
    return Output(
        name=name.value,
        span=name.span,
        shape=ir.Rule(ir.ListOf(types.INTS, ()), "", name.span),
        dtype=ir.Rule(ir.Const(types.DTYPE, "float32"), "", name.span),
        written_if=ir.Rule(ir.Const(types.BOOL, False), "", name.span),  # so that no step has to write it
    )


class _Outputs:
    def __init__(self, overload: Table, inputs: Sequence[Input], value_sizes: Sequence[str], scope: Names) -> None:
        self.overload = overload
        self.inputs = {each.name: each for each in inputs}
        self.value_sizes = frozenset(value_sizes)
        self.scope = scope
        self.so_far: dict[str, Output | None] = {}  # None for a faulty one

    def output(self, name: Text, table: Table) -> Output:
        declared = self.declared_type(table)
        self.refuse_foreign_keys(table, declared)
        if "value" in _KEYS.get(str(declared), ()):
            output = self.number(name, table, declared)
        else:
            output = self.tensors(name, table, declared)
        for rule in (output.dtype, output.strides, output.value, output.present_if, output.written_if):
            self.refuse_value_sizes(rule)
        if output.each:
            self.refuse_value_sizes(output.each.source)
        return output

    def declared_type(self, table: Table) -> SchemaType:
        text = table.text("type")
        if text is None:
            return _LIST_RESULT if "for" in table.keys or self.is_list(table.string("like")) else TENSOR_RESULT
        try:
            declared = SchemaType.parse(text.value.strip())
        except ValueError:
            declared = None
        if declared is None or str(declared) not in _KEYS:
            advice = suggest(text.value, _KEYS)
            raise fault("bad-type", f"an output cannot be of type `{text.value}`", text.span, advice)
        alias = self.inputs.get(table.string("alias"))
        if declared.annotated and not (alias and alias.type.annotated and "present_if" not in table.keys):
            message = "an output of this type is always an `alias` of an input of the same type"
            raise fault("bad-type", message, text.span, "add `alias: an_input`, or write `Tensor`")
        return declared

    def is_list(self, name: str) -> bool:
        model = self.inputs.get(name) or self.so_far.get(name)
        return model is not None and model.type.is_list

    def refuse_foreign_keys(self, table: Table, declared: SchemaType) -> None:
        is_alias = "alias" in table.keys and declared.rule_type.required == types.TENSOR
        allowed = _ALIAS_KEYS if is_alias else _KEYS[str(declared)]
        for key, place in table.keys.items():
            if key in ("type", "doc", *allowed):
                continue
            if is_alias:
                raise fault(
                    "unknown-key", f"an alias has no `{key}`: it is that tensor itself", place.span, "remove it"
                )
            advice = f"it may have {', '.join(f'`{each}`' for each in allowed)}"
            raise fault("unknown-key", f"an output of type {declared} has no `{key}`", place.span, advice)

    def refuse_value_sizes(self, rule: ir.Rule | None) -> None:
        if rule and self.value_sizes.intersection(ir.reads([rule.expr])):
            message = "only a shape can read a size that depends on values"
            raise fault("bad-value", message, rule.span, "let the steps assign this output")

    def number(self, name: Text, table: Table, declared: SchemaType) -> Output:
        value = self.scope.rule(table.entries["value"], declared.rule_type) if "value" in table.entries else None
        return Output(
            name=name.value,
            span=name.span,
            shape=None,
            dtype=None,
            type=declared,
            value=value,
            doc=table.string("doc"),
            differentiable=False,
        )

    def tensors(self, name: Text, table: Table, declared: SchemaType) -> Output:
        """A tensor, or a list of them."""
        alias = table.text("alias")
        if alias:
            self.check_alias(name, alias, table)
        each = self.each(name, table) if declared.is_list else None
        scope = self.scope
        if each:
            item_type = each.source.expr.type.item_type
            scope = scope.extended({each.name: ir.Var(item_type, each.name, item_type)})
        present_if = self.scope.optional_rule(table.entries.get("present_if"), types.BOOL)
        if_present = scope.extended({})
        if present_if:
            if_present.present |= present_when(present_if.expr, True)
        has_placeholder = table.string("absent", Absent.NONE) != Absent.NONE  # which needs the dtype too
        shape = self.stated_or_like("shape", types.INTS, name, table, each, if_present)
        dtype = self.stated_or_like("dtype", types.DTYPE, name, table, each, scope if has_placeholder else if_present)
        from_steps = shape is None or dtype is None
        self.check_presence(name, table, declared, from_steps=from_steps)
        if declared.is_list and len({part is None for part in (each, shape, dtype)}) > 1:
            message = "a list has `for`, `shape` and `dtype`, or none of them"
            raise fault("missing-key", message, name.span, "write `{for: t in xs, shape: t.shape, dtype: t.dtype}`")
        written_if = self.scope.optional_rule(table.entries.get("written_if"), types.BOOL)
        on_device = check_on_device(table, self.scope, [*self.inputs, *self.so_far])
        if "written_if" in table.entries and written_if is None:
            raise Fault
        return Output(
            name=name.value,
            span=name.span,
            shape=shape,
            dtype=dtype,
            type=declared,
            each=each,
            strides=_strides(table, shape, if_present),
            present_if=present_if,
            absent=Absent(table.string("absent", Absent.NONE)),
            left_out_by_steps=from_steps and (declared.optional or "absent" in table.keys),
            written_if=written_if,
            alias=alias.value if alias else None,
            on_device=on_device,
            doc=table.string("doc"),
            differentiable=table.flag("differentiable", default=True),
            like=table.string("like") or None,
        )

    def check_alias(self, name: Text, alias: Text, table: Table) -> None:
        earlier_names = [each for each in self.so_far if each != name.value]
        if alias.value in earlier_names:
            self.check_repeated(alias, table)
            return
        tensors = [each.name for each in self.inputs.values() if each.is_plain_tensor]
        if alias.value not in tensors:
            message = f"no required tensor or earlier output is named `{alias.value}`"
            raise fault("unknown-name", message, alias.span, suggest(alias.value, [*tensors, *earlier_names]))

    def check_repeated(self, alias: Text, table: Table) -> None:
        """An output that is returned a second time is the same on every call and device."""
        earlier = self.so_far[alias.value]
        if earlier is None:
            raise Fault
        has_condition = earlier.present_if or earlier.written_if or earlier.on_device
        if earlier.type != TENSOR_RESULT or earlier.alias or earlier.from_steps or earlier.strides or has_condition:
            message = f"`{alias.value}` cannot be returned twice"
            advice = "an alias can name only an output that has just a shape and a dtype; copy this one in the steps"
            raise fault("bad-value", message, alias.span, advice)
        for key in ("present_if", "on_device"):
            if key in table.keys:
                raise fault("unknown-key", f"an alias of an output has no `{key}`", table.keys[key].span, "remove it")

    def check_presence(self, name: Text, table: Table, declared: SchemaType, *, from_steps: bool) -> None:
        if from_steps:
            if "present_if" in table.keys or table.string("absent", Absent.NONE) != Absent.NONE:
                message = f"the steps give `{name.value}` its shape or dtype, so they also decide whether it is there"
                raise fault("bad-value", message, name.span, "write only `absent: none`, or give a shape and a dtype")
        elif "present_if" not in table.keys:
            if "absent" in table.keys:
                span = table.keys["absent"].span
                raise fault("missing-key", "`absent` needs `present_if`", span, "say when the output exists")
            if declared.optional:
                raise fault("missing-key", "a `Tensor?` needs `present_if`", name.span, "say when the output exists")

    def each(self, name: Text, table: Table) -> Each | None:
        if text := table.text("for"):
            return self.loop(text)
        like = table.text("like")
        if like is None or not self.is_list(like.value):
            return None
        if earlier := self.so_far.get(like.value):
            return earlier.each
        item = "item"
        while item in self.scope.variables or item in self.overload.table("outputs").keys:
            item += "_of_list"
        return Each(item, self.scope.rule(like, types.TENSORS))

    def loop(self, text: Text) -> Each:
        snippet, tree = syntax.expression(text)
        match tree:
            case ast.Compare(left=ast.Name() as target, ops=[ast.In()], comparators=[over]):
                head = loop_head(Typer(self.scope, snippet, self.scope.present), target, over)
                if not head.items and target.id not in self.overload.table("outputs").keys:
                    return Each(target.id, ir.Rule(head.source, rule_text(head.source), text.span))
        raise fault("syntax", "`for` is a new name, `in`, and a list", text.span, "write `i in range(len(xs))`")

    def stated_or_like(
        self, key: str, wanted: types.Type, name: Text, table: Table, each: Each | None, scope: Names
    ) -> ir.Rule | None:
        """The output's rule for `shape` or for `dtype`. None if the steps decide it."""
        if key in table.entries:
            return scope.rule(table.entries[key], wanted)
        like = table.text("alias") or table.text("like")
        if like is None:
            if name.value not in self.assigned and not self.may_be_atens:
                advice = "give one, or `like: an_input`, or assign the output in the steps"
                raise fault("missing-key", f"`{name.value}` needs a `{key}`", name.span, advice)
            return None
        if like.value in self.so_far and like.value != name.value:
            return self.rule_of_earlier(key, like, each)
        if each and "for" not in table.keys:
            tensor = ir.Rule(ir.Var(types.TENSOR, each.name, types.TENSOR, span=like.span), each.name, like.span)
        else:
            tensor = scope.rule(like, types.TENSOR)
        return ir.Rule(built(f".{key}", tensor.expr), f"{tensor.text}.{key}", like.span)

    def rule_of_earlier(self, key: str, like: Text, each: Each | None) -> ir.Rule:
        earlier = self.so_far[like.value]
        if earlier is None:
            raise Fault
        rule = earlier.shape if key == "shape" else earlier.dtype
        if rule is None or (earlier.each and earlier.each != each) or _relies_on_presence(earlier, rule):
            raise fault("bad-value", f"`{like.value}` has no `{key}` to lend", like.span, f"give this output a `{key}`")
        return rule

    @property
    def steps(self) -> list[Text]:
        """Those of all the overload's backends."""
        owners = [self.overload, self.overload.table(FormKind.OUT), self.overload.table(FormKind.INPLACE)]
        return [text for owner in owners for route in Route if (text := owner.table(route).text("steps"))]

    @property
    def may_be_atens(self) -> bool:
        """One of ATen's ops that has only hand-written backends may leave its outputs to ATen's meta."""
        return self.overload.flag("aten") and not self.steps

    @functools.cached_property
    def assigned(self) -> set[str]:
        """The names that any of the steps assign."""
        statements = [statement for text in self.steps for statement in syntax.statements(text)[1]]
        return {name for statement in statements for name in assigned_names(statement)}


def _relies_on_presence(output: Output, rule: ir.Rule) -> bool:
    """Whether the rule reads an optional that the output's own `present_if` guards."""
    guarded = present_when(output.present_if.expr, True) if output.present_if else frozenset()
    tested = {
        node.value.name
        for node in ir.walk([rule.expr])
        if isinstance(node, ir.IsNone) and isinstance(node.value, ir.Var)
    }
    return bool(guarded.intersection(ir.reads([rule.expr])) - tested)


def _strides(table: Table, shape: ir.Rule | None, scope: Names) -> ir.Rule | None:
    """A tensor stands for its own layout, and a memory format for that format's strides."""
    if "strides" not in table.entries:
        return None
    rule = scope.any_of(table.entries["strides"], (types.INTS, types.TENSOR, types.MEMORY_FORMAT))
    if shape is None or "absent" in table.keys:
        raise fault("missing-key", "`strides` needs a `shape`, and no `absent`", rule.span, "give the shape")
    if rule.expr.type == types.TENSOR:
        return ir.Rule(built(BuiltinName.DENSE_STRIDES, rule.expr), f"{rule.text}.dense_strides()", rule.span)
    if rule.expr.type == types.MEMORY_FORMAT:
        text = f"strides_for({shape.text}, {rule.text})"
        return ir.Rule(built(BuiltinName.STRIDES_FOR, shape.expr, rule.expr), text, rule.span)
    return rule
