"""Checks an op's outputs."""

from __future__ import annotations

from opspec.diagnostics import Fault, fault, suggest
from opspec.lang import types
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Names
from opspec.lang.ir import Rule
from opspec.spec.check.python_code import check_on_device
from opspec.spec.model.op import Absent, Input, Output
from opspec.spec.read.nodes import Table, Text


def check_outputs(table: Table, inputs: list[Input], scope: Names) -> dict[str, Output | None]:
    """By name; None where the output is faulty."""
    outputs: dict[str, Output | None] = {}
    for name, key in table.keys.items():
        with scope.report:
            outputs[name] = None
            check_name(name, key.span)
            if name in scope.variables:
                raise fault("bad-name", f"`{name}` already names an input or a value", key.span, "rename the output")
            outputs[name] = _output(key, table.table(name), inputs, outputs, scope)
    return outputs


def _output(key: Text, table: Table, inputs: list[Input], earlier: dict[str, Output | None], scope: Names) -> Output:
    alias = table.text("alias")
    tensors = [input.name for input in inputs if input.is_plain_tensor]
    if alias and alias.value not in tensors:
        raise fault(
            "unknown-name", f"no required tensor is named `{alias.value}`", alias.span, suggest(alias.value, tensors)
        )
    for extra in (
        sorted({"shape", "dtype", "like", "written_if", "absent", "differentiable"} & table.keys.keys())
        if alias
        else ()
    ):
        raise fault(
            "unknown-key", f"an alias has no `{extra}`: it is the input itself", table.keys[extra].span, "remove it"
        )
    if "absent" in table.keys and "present_if" not in table.keys:
        raise fault(
            "missing-key", "`absent` needs `present_if`", table.keys["absent"].span, "say when the output exists"
        )
    like = alias or table.text("like")

    def rule(field: str, wanted: types.Type) -> Rule | None:
        if field in table.entries:
            return scope.optional_rule(table.entries[field], wanted)
        if like is None:
            raise fault("missing-key", f"`{key.value}` needs a `{field}`", key.span, "give one, or `like: an_input`")
        if like.value in earlier and like.value != key.value:
            model = earlier[like.value]
            if model is None:
                return None
            return model.shape if field == "shape" else model.dtype
        scope.rule(like, types.TENSOR)
        return scope.rule(Text(f"{like.value}.{field}", like.span), wanted)

    shape, dtype = rule("shape", types.INTS), rule("dtype", types.DTYPE)
    present_if, written_if = (
        scope.optional_rule(table.entries.get(f), types.BOOL) for f in ("present_if", "written_if")
    )
    on_device = check_on_device(table, scope, [*(input.name for input in inputs), *earlier])
    if shape is None or dtype is None or ("written_if" in table.entries and not written_if):
        raise Fault
    absent = Absent(table.string("absent", Absent.NONE))
    return Output(
        key.value,
        key.span,
        shape,
        dtype,
        present_if,
        absent,
        written_if,
        alias and alias.value,
        on_device,
        table.string("doc"),
        table.flag("differentiable", default=True),
        table.string("like") or None,
    )
