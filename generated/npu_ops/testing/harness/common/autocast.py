"""Holds an op under `torch.autocast` to the same op, called with the dtypes that its policy promises."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch

from ....runtime.contracts.calls import Sample, samples
from ....runtime.contracts.errors import DomainError, InputAspect
from ....runtime.contracts.kinds import Autocast, FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.device import using_env
from ...cases.case import Case, is_admitted
from ...cases.changes import with_tensors_changed
from ..results import Failure, Outcome, Problem, ProblemKind, Result
from . import tensors
from .checking import run_cases
from .compare import first_line, hold_to_values
from .declared import signature, written
from .form import FormUnderTest, Values

_LOWER = ("float16", "bfloat16")
_ELIGIBLE = (*_LOWER, "float32")  # autocast leaves float64 alone

MAX_CANDIDATES = 20

Call = Callable[[Case, Values], Values]


class _Cast(NamedTuple):
    case: Case  # with the dtypes that the policy gives
    names: list[str]  # the inputs that it casts


def applies(form: FormUnderTest) -> bool:
    return form.autocast is not None and form.contract.kind is FormKind.FUNCTIONAL


def check(
    form: FormUnderTest, cases: Sequence[Case], result: Result, device: str, call: Call, works: Callable[[Plan], bool]
) -> None:
    """One call for each dtype that a region may have. `works` says whether a plan gives values on this device."""
    for region in _LOWER:
        wanted = region if form.autocast == Autocast.LOWER_PRECISION else "float32"
        cast = (_cast(form, case, wanted) for case in cases[:MAX_CANDIDATES])
        usable = [each for each in cast if each and works(form.plan(each.case))]
        # A promotion shows only between two tensors.
        if chosen := max(usable, key=lambda each: min(len(each.names), 2), default=None):
            check_case = partial(_check_case, form, device, region, call, chosen.names)
            run_cases(form, [chosen.case], check_case, result, shrink=False)


def never_applies(form: FormUnderTest) -> Problem:
    message = f"{form.name}: no case is valid once `autocast: {form.autocast}` has cast its floating tensors"
    return Problem(ProblemKind.AUTOCAST, message, "choose another policy, or add such a call to `examples`")


def _check_case(form: FormUnderTest, device: str, region: str, call: Call, names: list[str], case: Case) -> Outcome:
    narrow = getattr(torch, region)
    values = tensors.make(form, case)
    # These values are exact in both dtypes, so a cast in either direction loses nothing.
    values |= tensors.each(
        {name: values[name] for name in names}, lambda x: x.to(narrow).to(x.dtype) if _is_eligible(x) else x
    )
    other = torch.float32 if form.autocast == Autocast.LOWER_PRECISION else narrow
    changed = names[:-1] if form.autocast == Autocast.PROMOTE else names
    uncast = values | tensors.each(
        {name: values[name] for name in changed}, lambda x: x.to(other) if _is_eligible(x) else x
    )

    with using_env(case.env), torch.no_grad():
        plain = written(form, form.plan(case), call(case, tensors.place(form, case, values, device)))
        given = tensors.place(form, case, uncast, device)
        try:
            with region_of(device, narrow):
                results = call(case, given)
        except RuntimeError as error:
            raise Failure(ProblemKind.AUTOCAST, f"under autocast to {region} it raises `{first_line(error)}`") from None
    for name, want in plain.items():
        if signature(results[name]) != signature(want):
            found = f"under autocast to {region} it gives {name} as {signature(results[name])}"
            raise Failure(ProblemKind.AUTOCAST, f"{found}; `autocast: {form.autocast}` says {signature(want)}")
    whose = f"the call under autocast to {region} and that with cast inputs"
    hold_to_values(form, {name: results[name] for name in plain}, plain, values, ProblemKind.AUTOCAST, whose)
    return Outcome.AUTOCAST


@contextlib.contextmanager
def region_of(device: str, dtype: torch.dtype) -> Iterator[None]:
    """`torch.autocast` would switch itself off, with a warning, for a dtype that it thinks the device lacks."""
    was_on, old_dtype = torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)
    torch.set_autocast_enabled(device, True)
    torch.set_autocast_dtype(device, dtype)
    try:
        yield
    finally:
        torch.clear_autocast_cache()
        torch.set_autocast_enabled(device, was_on)
        torch.set_autocast_dtype(device, old_dtype)


def _is_eligible(tensor: torch.Tensor) -> bool:
    return str(tensor.dtype).removeprefix("torch.") in _ELIGIBLE


def _cast(form: FormUnderTest, case: Case, dtype: str) -> _Cast | None:
    """The policy leaves alone an input that the op writes to, and one that its domain wants in another dtype."""

    def retyped(tensor: Sample) -> Sample:
        return tensor.changed(dtype=dtype, layout=None, format="ND") if tensor.dtype in _ELIGIBLE else tensor

    pairs = list(zip(form.contract.inputs, case.args, strict=True))
    names = [
        declared.name
        for declared, arg in pairs
        if not declared.mutated and any(x.dtype in _ELIGIBLE and not x.is_cpu for x in samples([arg]))
    ]
    while names:
        args = tuple(with_tensors_changed(arg, retyped) if declared.name in names else arg for declared, arg in pairs)
        cast = replace(case, args=args, choices={})
        plan = form.plan(cast)
        if is_admitted(plan):
            return _Cast(cast, names)
        subject = plan.error.subject if isinstance(plan.error, DomainError) else None
        if subject is None or subject[1] is not InputAspect.DTYPE or subject[0] not in names:
            break
        names.remove(subject[0])
    return None
