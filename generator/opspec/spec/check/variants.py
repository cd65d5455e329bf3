"""What an out= or in-place variant adds to its overload: a name, and the caller's tensors."""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Span, fault
from opspec.lang import types
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import TargetDtype, Variant
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import Input, Output
from opspec.spec.read.fields import VARIANT_FIELDS
from opspec.spec.read.nodes import Table

# What PyTorch's schema parser takes for a keyword, and the attributes that an op has beside its overloads.
_NOT_OVERLOADS = {*keyword.kwlist, "NoneType", "Ellipsis", "op", "overloads"} - {"from"}  # ATen has `random_.from`
_TARGET = SchemaType.parse("Tensor(a!)")
_TARGET_LIST = SchemaType.parse("Tensor(a!)[]")


def overload_name(text: Text) -> str:
    """The name as the model has it, which is empty for `default`."""
    if not re.fullmatch(r"(?!.*__)[A-Za-z][A-Za-z0-9_]{0,59}", text.value) or text.value in _NOT_OVERLOADS:
        advice = "use letters, digits and `_`, and no keyword"
        raise fault("bad-name", f"`{text.value}` cannot be an overload's name", text.span, advice)
    return "" if text.value == "default" else text.value


def variant_name(kind: FormKind, overload: Table, own_name: str) -> str:
    """Unless the spec names it, an out= variant is `out`, and an in-place one is named as its overload is."""
    spelled = overload.text(kind) or overload.table(kind).text("overload")
    if spelled is not None and spelled.value.lower() != "true":
        return overload_name(spelled)
    return "out" if kind is FormKind.OUT else own_name


def read_variant(kind: FormKind, table: Table) -> Variant:
    usual = TargetDtype.SAME if kind is FormKind.OUT else TargetDtype.CASTABLE
    return Variant(TargetDtype(table.string("dtype", usual)), frozenset(table.entries.keys() & VARIANT_FIELDS.keys()))


def with_targets(kind: FormKind, inputs: Sequence[Input], outputs: Sequence[Output], span: Span) -> list[Input]:
    """The variant's parameters."""
    if not outputs or any(output.may_be_none or output.alias or output.is_number for output in outputs):
        advice = "write the variant as an overload of its own"
        message = f"`{kind}` needs outputs that are tensors, are never None and are not aliases"
        raise fault("bad-value", message, span, advice)
    if kind is FormKind.OUT:
        if any(output.type.is_list for output in outputs):
            advice = "write an overload with a keyword input of type `Tensor(a!)[]`"
            raise fault("bad-value", "`out` cannot take a list of tensors", span, advice)
        return [*inputs, *(Input(output.name, _TARGET, output.span, keyword=True, target=True) for output in outputs)]
    if len(outputs) == 1 and inputs and not inputs[0].keyword:
        first, *others = inputs
        if first.is_plain_tensor and not outputs[0].type.is_list:
            return [replace(first, type=_TARGET, target=True, cpu_scalar=False, takes_number=False), *others]
        each = outputs[0].each
        if each and each.source.expr == first.var and first.type.rule_type == types.TENSORS:
            return [replace(first, type=_TARGET_LIST, target=True, cpu_scalar=False), *others]
    message = "`inplace` needs one output, and as the first input a tensor, or the list that the output runs over"
    raise fault("bad-value", message, span, "mark the inputs that it writes as `mutated` instead")
