"""Draws the tensors that a call of an out= form passes to receive its outputs."""

from __future__ import annotations

from collections.abc import Sequence

from ...runtime.backports import assert_never
from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import ContractError
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.signature import Argument, Output
from ...target.env import Env
from .changes import Args, fitting_layout
from .choices import Target, choices_of
from .chooser import Chooser
from .values import COMMON_DTYPES

LIKE_FIRST, _LIKE_LAST = "first", "last"  # stand for the dtypes of those inputs
_TARGET_DTYPES = (LIKE_FIRST,) * 8 + (_LIKE_LAST, "int64", "bool", *COMMON_DTYPES)
_TARGETS = tuple(Target)


def with_targets(contract: Contract, env: Env, args: Sequence[Argument], chooser: Chooser) -> Args:
    """The arguments, followed by the out= targets."""
    names = contract.target_names
    if not names:
        return tuple(args)
    given = [sample.dtype for sample in samples(args)] or ["float32"]
    like = {LIKE_FIRST: given[0], _LIKE_LAST: given[-1]}
    dtypes = [chooser.known_or_among(choices_of(name).dtype, _TARGET_DTYPES) for name in names]
    blanks = [Sample((0,), like.get(dtype, dtype)) for dtype in dtypes]
    try:
        outputs = contract.infer(env, [*args, *blanks])
    except ContractError:
        return (*args, *blanks)
    call = list(args)
    for name, blank, output in zip(names, blanks, outputs[-len(names) :], strict=True):
        fitting = blank.changed(shape=output.shape) if isinstance(output, Output) else blank
        call.append(_target(contract, chooser.among(choices_of(name).target, _TARGETS), fitting, call))
    return tuple(call)


def _target(contract: Contract, target: Target, fitting: Sample, args: Sequence[Argument]) -> Sample:
    match target:
        case Target.FITTING:
            return fitting
        case Target.EMPTY:
            return fitting.changed(shape=(0,))
        case Target.OVERSIZED:
            return fitting.changed(shape=(2, *fitting.shape))
        case Target.STRIDED:
            return fitting.changed(layout=fitting_layout(fitting.shape, Arrangement.STRIDED))
        case Target.INPUT:
            return _input_like(contract, fitting, args) or fitting
        case _:
            assert_never(target)


def _input_like(contract: Contract, fitting: Sample, args: Sequence[Argument]) -> Sample | None:
    """An input that can serve as the target, and that nothing else writes to."""
    taken = {sample.same_as for sample in samples(args)}
    for declared, value in zip(contract.inputs, args, strict=False):
        if not isinstance(value, Sample) or declared.mutated or declared.name in taken:
            continue
        fits = value.shape == fitting.shape and value.dtype == fitting.dtype
        if fits and not value.is_cpu and not value.requires_grad:
            return value.changed(same_as=declared.name)
    return None
