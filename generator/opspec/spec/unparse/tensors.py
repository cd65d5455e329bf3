"""Writes an op's inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.unparse.expressions import rule_text
from opspec.spec.model.tensors import TENSOR_RESULT, Absent, Datum, Domain, OnDevice, PatternItem
from opspec.spec.unparse.drafts import InputDraft, NewTensor, OutputDraft
from opspec.spec.unparse.layout import Fields, Section, Value, flag, on_one_line, remarked, without_blanks

# Schemas call these dtypes by the names of C types.
_DEFAULT_DTYPES = {"long": "int64", "float": "float32", "complex": "complex64"}


def optional_rule(rule: ir.Expr | ir.Rule | None) -> str:
    if rule is None:
        return ""
    return rule_text(rule.expr if isinstance(rule, ir.Rule) else rule)


def literal(value: Datum) -> Value:
    if isinstance(value, tuple):
        return [literal(item) for item in value]
    return str(value)


def inputs_section(inputs: Sequence[InputDraft]) -> Section:
    return Section({draft.name: remarked(_input(draft), draft.todo) for draft in inputs})


def _input(draft: InputDraft) -> Value:
    declaration = draft.type.spelled(draft.alias)
    if draft.type.rule_type.required == types.DTYPE and draft.default in _DEFAULT_DTYPES:
        declaration += f" = {_DEFAULT_DTYPES[draft.default]}"
    elif draft.default:
        declaration += f" = {draft.default}"
    fields = without_blanks(
        {
            "doc": draft.doc,
            "like": draft.like,
            **_domain(draft.domain),
            "values": _values(draft),
            "samples": [literal(sample) for sample in draft.samples],
            "mutated": _mutated(draft),
            "cpu_scalar": flag(draft.cpu_scalar),
            "takes_number": flag(draft.takes_number),
            "on_host": flag(draft.on_host),
            "on_device": _on_device(draft.on_device),
            "differentiable": "" if draft.differentiable else "false",
        }
    )
    if draft.domain.pattern == ():
        fields = {"shape": [], **fields}  # the pattern of a tensor with no axes is not a blank
    fields |= draft.verbatim
    if not fields:
        return declaration
    return fields if declaration == "Tensor" else {"type": declaration, **fields}


def _mutated(draft: InputDraft) -> str:
    if draft.mutated == ir.TRUE:
        return "" if draft.type.annotated else "true"
    return optional_rule(draft.mutated)


def _values(draft: InputDraft) -> Value:
    if None in draft.values.values():
        return [str(value) for value in draft.values]
    return {str(value): str(number) for value, number in draft.values.items()}


def _domain(domain: Domain) -> Fields:
    shape: Value = optional_rule(domain.shape)
    if domain.pattern is not None:
        shape = [_pattern_item(item) for item in domain.pattern]
    return {
        "shape": shape,
        "broadcasts_to": "" if domain.broadcasts_to is None else _shape(domain.broadcasts_to.expr),
        "dtype": list(domain.dtypes) or optional_rule(domain.dtype),
        "min": optional_rule(domain.min),
        "max": optional_rule(domain.max),
        "length": optional_rule(domain.length),
        "each_like": optional_rule(domain.each_like),
    }


def _pattern_item(item: PatternItem) -> str:
    if item.anonymous:
        return "..." if item.unpacked else "_"
    return f"...{rule_text(item.value)}" if item.unpacked else rule_text(item.value)


def _shape(shape: ir.Expr) -> Value:
    """A YAML list where that needs no quotes."""
    if isinstance(shape, ir.ListOf) and shape.items:
        items = [rule_text(item) for item in shape.items]
        if on_one_line(items):
            return items
    return rule_text(shape)


def _on_device(on_device: OnDevice | None) -> Fields:
    if on_device is None:
        return {}
    value = on_device.value.text if on_device.value else ""
    fields: Fields = {"when": optional_rule(on_device.when), "holds": on_device.holds, "value": value}
    return without_blanks(fields)


def outputs_section(outputs: Sequence[OutputDraft]) -> Section:
    section: Fields = {}
    for position, draft in enumerate(outputs):
        fields: Fields = {
            "type": _output_type(draft),
            "doc": draft.doc,
            "for": ""
            if draft.each is None or _is_like_list(draft)
            else f"{draft.each[0]} in {rule_text(draft.each[1])}",
            **_tensor(draft, outputs[:position]),
            "strides": optional_rule(draft.strides),
            "value": optional_rule(draft.value),
            "present_if": optional_rule(draft.present_if),
            "absent": _absent(draft),
            "written_if": optional_rule(draft.written_if),
            "on_device": _on_device(draft.on_device),
            "differentiable": "" if draft.differentiable else "false",
        }
        fields = without_blanks(fields)
        says_only_type = fields.keys() <= {"type"}
        section[draft.name] = remarked(str(draft.type) if says_only_type else fields, draft.todo)
    return Section(section)


def _output_type(draft: OutputDraft) -> str:
    if draft.type == TENSOR_RESULT or draft.each:
        return ""
    return draft.type.spelled("a" if draft.type.annotated else "")


def _absent(draft: OutputDraft) -> str:
    is_stated = draft.absent is not Absent.NONE or (draft.left_out_by_steps and not draft.type.optional)
    return draft.absent if is_stated else ""


def _is_like_list(draft: OutputDraft) -> bool:
    """Whether its `like` names a list, which then gives it its loop too."""
    if draft.each is None or isinstance(draft.tensor, str):
        return False
    item, source = draft.each
    return bool(draft.tensor.like) and draft.tensor.like != item and rule_text(source) == draft.tensor.like


def _tensor(draft: OutputDraft, earlier: Sequence[OutputDraft]) -> Fields:
    """Leaves out what `like` says already."""
    tensor = draft.tensor
    if isinstance(tensor, str):
        return {"alias": tensor}
    fields: Fields = {"like": tensor.like}
    model = next((other.tensor for other in earlier if other.name == tensor.like), None)
    if isinstance(model, NewTensor):
        same_shape, same_dtype = tensor.shape == model.shape, tensor.dtype == model.dtype
    else:
        owner = draft.each[0] if draft.each and _is_like_list(draft) else tensor.like
        same_shape = _owner(tensor.shape, BuiltinName.SHAPE) == owner
        same_dtype = _owner(tensor.dtype, BuiltinName.DTYPE) == owner
    if not same_shape and tensor.shape is not None:
        fields["shape"] = _shape(tensor.shape)
    if not same_dtype and tensor.dtype is not None:
        fields["dtype"] = rule_text(tensor.dtype)
    return fields


def with_likeness(tensor: NewTensor, earlier: Sequence[OutputDraft]) -> NewTensor:
    """The tensor with the `like` that states it in the fewest words, if any does."""
    shaped_like = _owner(tensor.shape, BuiltinName.SHAPE)
    if shaped_like is not None and shaped_like == _owner(tensor.dtype, BuiltinName.DTYPE):
        return replace(tensor, like=shaped_like)
    for other in earlier:
        if other.tensor == tensor:
            return replace(tensor, like=other.name)
    for other in earlier:
        if shaped_like is None and isinstance(other.tensor, NewTensor) and other.tensor.shape == tensor.shape:
            return replace(tensor, like=other.name)
    return tensor


def _owner(rule: ir.Expr | None, attribute: BuiltinName) -> str | None:
    """The `x` of `x.shape` or `x.dtype`."""
    match rule:
        case ir.Apply(builtin=builtin, args=(ir.Var(name=name),)) if builtin.name == attribute:
            return name
    return None
