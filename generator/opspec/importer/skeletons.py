"""The parts of a draft that follow from a schema alone."""

from collections.abc import Sequence
from dataclasses import replace

from opspec.importer.signatures import Argument
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import TENSOR_RESULT
from opspec.spec.unparse.drafts import InputDraft, NewTensor, OpDraft, OutputDraft
from opspec.spec.unparse.ops import spec_text

_NUMBER_TODO = "TODO: state its value, or leave `value` out and assign it in the steps"
_REFERENCE_HINT = "# TODO: add `reference:`, torch code that assigns the outputs. Until then only shapes are tested.\n"


def input_draft(argument: Argument) -> InputDraft:
    default = "1" if argument.default == "Mean" else argument.default  # ATen's name for that reduction
    return InputDraft(
        name=argument.name, type=argument.type, alias=argument.alias, default=default or "", keyword=argument.keyword
    )


def output_names(wanted: Sequence[str], inputs: Sequence[Argument]) -> list[str]:
    """The wanted names, with blanks filled and none the same as an input's or another's."""
    taken = {argument.name for argument in inputs}
    names = []
    for position, name in enumerate(wanted):
        if not name:
            name = "out" if len(wanted) == 1 else f"out{position}"
        while name in taken:
            name += "_out"
        taken.add(name)
        names.append(name)
    return names


def like_first_tensor(inputs: Sequence[Argument]) -> NewTensor:
    """The likeliest shape and dtype of a result that nothing describes."""
    for argument in inputs:
        if argument.is_plain_tensor:
            return NewTensor(rule("x.shape", x=argument.var), rule("x.dtype", x=argument.var), argument.name)
    return NewTensor(rule("[1]"), rule("float32"))


def placeholder_output(name: str, inputs: Sequence[Argument], declared: SchemaType = TENSOR_RESULT) -> OutputDraft:
    """An output that passes `check`, marked for the user to replace."""
    if declared.base is not BaseType.TENSOR:
        value = rule("False" if declared.base is BaseType.BOOL else "0")
        return OutputDraft(name=name, tensor=NewTensor(None, None), type=declared, value=value, todo=_NUMBER_TODO)
    draft = OutputDraft(
        name=name, tensor=like_first_tensor(inputs), type=declared, todo="TODO: state its shape and dtype"
    )
    if declared.optional:
        draft.present_if = ir.TRUE
        draft.todo += ", and when it is there"
    if declared.is_list:
        model = next((each for each in inputs if each.type.rule_type == types.TENSORS), None)
        (item,) = output_names(["item" if model else "index"], inputs)
        draft.each = (item, model.var if model else rule("range(1)"))
        draft.todo = "TODO: state how many items it has, and the shape and dtype of each"
        if model:
            draft.tensor = replace(like_first_tensor([Argument(name=item, type=TENSOR_RESULT)]), like=model.name)
    return draft


def skeleton_text(op: OpDraft) -> str:
    return spec_text(op) + _REFERENCE_HINT
