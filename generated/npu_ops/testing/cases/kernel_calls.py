"""Calls of an op whose spec leaves its domain to its kernels, made from what their models are known to compute."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import replace

from ...runtime.contracts.call_syntax import WrittenCall
from ...runtime.contracts.calls import Sample, parse_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import REQUIRED, Argument, Input, items_of
from ...target.env import Env
from .choices import Choice, ChoiceKind, Choices, Target, item_name
from .outputs import tensor_outputs
from .picks import redraw
from .replay import choices_of_tensors
from .targets import LIKE_FIRST


def sampled_choices(contract: Contract, text: str) -> Iterator[Choices]:
    """Choices that give the arguments in the text, with the others first at their defaults and then left open."""
    given = _arguments(contract, text)
    stated: Choices = {}
    defaults: Choices = {}
    for declared in contract.inputs:
        stated[Choice(ChoiceKind.LAYOUT, declared.name)] = None
        if declared.target:
            stated[Choice(ChoiceKind.TARGET, declared.name)] = Target.FITTING
        elif declared.name in given:
            stated |= _choices(declared, given[declared.name])
        elif declared.default is not REQUIRED:
            defaults |= _choices(declared, declared.default)
        elif declared.type.optional:
            defaults |= _choices(declared, None)
    yield defaults | stated
    yield {choice: value for choice, value in defaults.items() if choice.kind is ChoiceKind.ABSENT} | stated
    yield stated


def likely_variations(contract: Contract, choices: Choices) -> Iterator[Choices]:
    """Changes after which a model is likely still to compute the call."""
    layouts = [choice for choice in choices if choice.kind is ChoiceKind.LAYOUT]
    targets = [choice for choice in choices if choice.kind is ChoiceKind.TARGET]
    for layout, target in ((Arrangement.STRIDED, Target.STRIDED), (Arrangement.TRANSPOSED, Target.EMPTY)):
        yield choices | dict.fromkeys(layouts, layout) | dict.fromkeys(targets, target)
    # What a kernel gets for an absent number, such as 0, may not be a valid number for the op.
    optional = [each.name for each in contract.inputs if each.type.optional and each.type.base is not BaseType.TENSOR]
    yield choices | {Choice(ChoiceKind.VALUE, name): None for name in optional}


def with_usual_targets(contract: Contract, env: Env, choices: Choices) -> Iterator[Choices]:
    """An out= form may leave its targets' dtypes to the kernel. They are likeliest those of the functional form."""
    targets = [Choice(ChoiceKind.DTYPE, declared.name) for declared in contract.inputs if declared.target]
    if not targets:
        yield choices
        return
    inputs = contract.inputs[: -len(targets)]
    for other in sys.modules[contract.outputs.__module__].CONTRACTS.values():
        if other.inputs == inputs and (case := redraw(other, env, choices)):
            dtypes = [output.dtype for output in tensor_outputs(other.infer(env, case.args))]
            yield choices | dict(zip(targets, dtypes, strict=False))
            return
    for last in (LIKE_FIRST, "int64", "bool"):
        yield choices | dict.fromkeys(targets, LIKE_FIRST) | {targets[-1]: last}


def _arguments(contract: Contract, text: str) -> dict[str, Argument]:
    """A kernel's argument may not be of the type of the input that it comes from, and is then left out."""
    call = WrittenCall(text)
    inputs = {declared.name: declared for declared in contract.inputs}
    found = {}
    for keyword in call.keywords:
        declared = inputs[keyword.arg or ""]
        with contextlib.suppress(ValueError):
            (found[declared.name],) = parse_call(
                replace(contract, inputs=(declared,)), text[slice(*call.range_of(keyword))]
            )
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
