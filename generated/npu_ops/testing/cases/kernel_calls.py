"""Calls of an op whose spec leaves its domain to its kernels, made from what their models are known to compute."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from ...runtime.contracts.call_syntax import WrittenCall
from ...runtime.contracts.calls import Sample, parse_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import REQUIRED, Argument, Input, Signature, items_of
from .choices import Choice, ChoiceKind, Choices, Target, item_name
from .replay import choices_of_tensors
from .targets import LIKE_FIRST


def sampled_choices(contract: Contract, text: str) -> Iterator[Choices]:
    """Choices that give the arguments in the text, with the others first at their defaults and then left open."""
    given = _arguments(Signature(contract.name, contract.schema, contract.inputs), text)
    stated: Choices = {}
    defaults: Choices = {}
    for declared in contract.inputs:
        stated[Choice(ChoiceKind.LAYOUT, declared.name)] = None
        if declared.target:
            stated[Choice(ChoiceKind.TARGET, declared.name)] = Target.FITTING
            for target in samples([given.get(declared.name)]):
                stated[Choice(ChoiceKind.DTYPE, declared.name)] = target.dtype
            stated.setdefault(Choice(ChoiceKind.DTYPE, declared.name), LIKE_FIRST)
        elif declared.name in given:
            stated |= _choices(declared, given[declared.name])
        elif declared.default is not REQUIRED:
            defaults |= _choices(declared, declared.default)
        elif declared.type.optional:
            defaults |= _choices(declared, None)
    yield defaults | stated
    yield {choice: value for choice, value in defaults.items() if choice.kind is ChoiceKind.ABSENT} | stated
    yield stated
    yield {choice: value for choice, value in stated.items() if choice.name not in contract.output_names}


def likely_variations(contract: Contract, choices: Choices) -> Iterator[Choices]:
    """Changes after which a model is likely still to compute the call."""
    layouts = [choice for choice in choices if choice.kind is ChoiceKind.LAYOUT]
    targets = [choice for choice in choices if choice.kind is ChoiceKind.TARGET]
    for layout, target in ((Arrangement.STRIDED, Target.STRIDED), (Arrangement.TRANSPOSED, Target.EMPTY)):
        yield choices | dict.fromkeys(layouts, layout) | dict.fromkeys(targets, target)
    # What a kernel gets for an absent number, such as 0, may not be a valid number for the op.
    optional = [each.name for each in contract.inputs if each.type.optional and each.type.base is not BaseType.TENSOR]
    yield choices | {Choice(ChoiceKind.VALUE, name): None for name in optional}


@functools.lru_cache(maxsize=64)
def _arguments(signature: Signature, text: str) -> dict[str, Argument]:
    """A kernel's argument may not be of the type of the input that it comes from, and is then left out."""
    call = WrittenCall(text)
    found = {}
    for keyword in call.keywords:
        declared = signature.inputs_by_name.get(keyword.arg or "")
        if declared is None:  # It is an output, and this form has no targets.
            continue
        with contextlib.suppress(ValueError):
            alone = Signature(signature.name, signature.schema, (declared,))
            (found[declared.name],) = parse_call(alone, text[slice(*call.range_of(keyword))])
    return found


def _choices(declared: Input, value: Argument) -> Choices:
    name = declared.name
    if declared.type.base is not BaseType.TENSOR:
        return {Choice(ChoiceKind.VALUE, name): value, Choice(ChoiceKind.MODE, name): value}
    choices = choices_of_tensors(name, value, keeps_layouts=False)
    if samples([value]):
        choices[Choice(ChoiceKind.CPU_SCALAR, name)] = False
    for index, item in enumerate(items_of(value)):
        if isinstance(item, Sample) and isinstance(item.value, tuple):
            choices[Choice(ChoiceKind.SAMPLED, item_name(name, index))] = item.value
        if isinstance(item, Sample) and item.format != "ND":
            choices[Choice(ChoiceKind.FORMAT, item_name(name, index))] = item.format
    return choices
