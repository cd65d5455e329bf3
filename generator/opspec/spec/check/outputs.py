"""Checks an op's outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opspec.diagnostics import Fault, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check.conversions import built
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.spec.check.python_code import check_on_device
from opspec.spec.model.tensors import Absent, Input, Output
from opspec.spec.read.nodes import Table

_NOT_FOR_ALIASES = ("absent", "differentiable", "dtype", "like", "shape", "written_if")


def check_outputs(table: Table, inputs: Sequence[Input], scope: Names) -> list[Output]:
    """One for each key. A faulty one is reported and has a stand-in, so that the steps can still be checked."""
    outputs: dict[str, Output | None] = {}
    for name, key in table.keys.items():
        outputs[name] = None
        with scope.report:
            check_name(name, key.span)
            if name in scope.variables:
                raise fault("bad-name", f"`{name}` already names an input or a value", key.span, "rename the output")
            outputs[name] = _output(key, table.table(name), inputs, outputs, scope)
    return [outputs[name] or _stand_in(key) for name, key in table.keys.items()]


def _stand_in(name: Text) -> Output:
    return Output(
        name=name.value,
        span=name.span,
        shape=ir.Rule(ir.ListOf(types.INTS, ()), "", name.span),
        dtype=ir.Rule(ir.Const(types.DTYPE, "float32"), "", name.span),
        written_if=ir.Rule(ir.TRUE, "", name.span),  # so that no path has to write it
    )


def _output(
    name: Text, table: Table, inputs: Sequence[Input], so_far: Mapping[str, Output | None], scope: Names
) -> Output:
    alias = table.text("alias")
    if alias:
        _check_alias(alias, table, inputs)
    if "absent" in table.keys and "present_if" not in table.keys:
        span = table.keys["absent"].span
        raise fault("missing-key", "`absent` needs `present_if`", span, "say when the output exists")
    shape = _stated_or_like("shape", types.INTS, name, table, so_far, scope)
    dtype = _stated_or_like("dtype", types.DTYPE, name, table, so_far, scope)
    present_if = scope.optional_rule(table.entries.get("present_if"), types.BOOL)
    written_if = scope.optional_rule(table.entries.get("written_if"), types.BOOL)
    on_device = check_on_device(table, scope, [*(each.name for each in inputs), *so_far])
    if shape is None or dtype is None or ("written_if" in table.entries and written_if is None):
        raise Fault
    return Output(
        name=name.value,
        span=name.span,
        shape=shape,
        dtype=dtype,
        present_if=present_if,
        absent=Absent(table.string("absent", Absent.NONE)),
        written_if=written_if,
        alias=alias.value if alias else None,
        on_device=on_device,
        doc=table.string("doc"),
        differentiable=table.flag("differentiable", default=True),
        like=table.string("like") or None,
    )


def _check_alias(alias: Text, table: Table, inputs: Sequence[Input]) -> None:
    tensors = [each.name for each in inputs if each.is_plain_tensor]
    if alias.value not in tensors:
        message = f"no required tensor is named `{alias.value}`"
        raise fault("unknown-name", message, alias.span, suggest(alias.value, tensors))
    for key in _NOT_FOR_ALIASES:
        if key in table.keys:
            message = f"an alias has no `{key}`: it is the input itself"
            raise fault("unknown-key", message, table.keys[key].span, "remove it")


def _stated_or_like(
    key: str, wanted: types.Type, name: Text, table: Table, so_far: Mapping[str, Output | None], scope: Names
) -> ir.Rule | None:
    """The output's rule for `shape` or for `dtype`. None if that has a fault, which has been reported."""
    if key in table.entries:
        return scope.optional_rule(table.entries[key], wanted)
    like = table.text("alias") or table.text("like")
    if like is None:
        raise fault("missing-key", f"`{name.value}` needs a `{key}`", name.span, "give one, or `like: an_input`")
    if like.value in so_far and like.value != name.value:
        earlier = so_far[like.value]
        if earlier is None:
            return None
        return earlier.shape if key == "shape" else earlier.dtype
    tensor = scope.rule(like, types.TENSOR)
    return ir.Rule(built(f".{key}", tensor.expr), f"{tensor.text}.{key}", like.span)
