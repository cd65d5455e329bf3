"""What a call should do: the reference's values, in the device's terms if need be, or the contract's error."""

from __future__ import annotations

import contextlib
import keyword
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.schema_types import BaseType
from ....runtime.contracts.signature import Output
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.kernels import cpu_kernel
from ...cases.case import Case
from ...cases.changes import names_a_device
from ...cases.outputs import has_untraceable_number
from ..results import Failure, ProblemKind, Result
from . import generators, tensors
from .checking import explain_error
from .compare import first_line
from .foreign_errors import has_no_tensor_argument
from .form import FormUnderTest, Values, find_overload


def expected(form: FormUnderTest, case: Case, values: Values) -> Values | None:
    """The reference's results. None if the op has no reference, or if it is ATen's and ATen too refuses the call."""
    run = run_reference(form, case, values)
    return None if run is None else run.results


class ReferenceRun(NamedTuple):
    given: Values
    results: Values
    drawn_from: list[str]  # the generators that it advanced


def run_reference(form: FormUnderTest, case: Case, values: Values) -> ReferenceRun | None:
    if form.op.reference is None:
        return None
    # A float written to an integer target may round either way, and ATen refuses to do it.
    targets = [values[name] for name in (form.mutated if form.is_open else form.target_names)]
    narrowing = any(not target.is_floating_point() for target in tensors.flat(targets))
    if narrowing and form.contract.vendor == "aten" and aten_results(form, case, values) is None:
        return None
    with using_env(case.env), torch.no_grad():
        try:
            given = tensors.place(form, case, values, "cpu")
            before = generators.states(given, "cpu")
            return ReferenceRun(given, call_on_cpu(form, case, given), generators.advanced(before, given, "cpu"))
        except Exception as error:
            if form.contract.vendor == "aten" and aten_results(form, case, values) is None:
                return None
            raise Failure(ProblemKind.REFERENCE, f"the reference fails with {explain_error(error)}") from error


def may_crash_again(case: Case, result: Result) -> bool:
    """A kernel that divides by an empty size does so for many calls, and each crash costs a process."""
    return result.has_crashed and any(tensor.numel() == 0 for tensor in case.tensors)


def call_on_cpu(form: FormUnderTest, case: Case, given: Values) -> Values:
    if names_a_device(form.contract, case.args):
        return form.call(given)
    kernel = cpu_kernel(form.contract, form.op.reference)
    return form.named(given, kernel(*given.values()))


def aten_results(form: FormUnderTest, case: Case, values: Values) -> Values | None:
    """None if ATen refuses the call."""
    overload = find_overload("aten", form.name)
    if overload is None:
        raise Failure(ProblemKind.ORACLE, f"ATen has no op named {form.name}")
    try:
        return form.call(tensors.place(form, case, values, "cpu", grads=()), overload)
    except (RuntimeError, IndexError, ValueError, TypeError):
        return None


@contextlib.contextmanager
def must_raise(plan: Plan, words: str, who: str) -> Iterator[None]:
    """The block must raise an error that has these words, which are those of the contract's own message."""
    try:
        yield
    except (Failure, ChildProcessError):
        raise
    except Exception as error:
        if words not in str(error) and not has_no_tensor_argument(error):
            raise Failure(
                ProblemKind.ERROR, f"{who} raises `{first_line(error)}`; the contract says `{plan.error}`"
            ) from None
    else:
        raise Failure(ProblemKind.ERROR, f"{who} does not raise; the contract says `{plan.error}`")


def in_device_terms(form: FormUnderTest, case: Case, inputs: Values, results: Values | None = None) -> Values:
    """The inputs, or else the results, with the meaning that the device gives them."""
    values = inputs if results is None else results
    if form.on_device is None or form.contract.on_device is None or not case.valid:
        return values
    differs = form.contract.on_device(case.env, *case.args)
    known = dict.fromkeys(form.contract.output_names) | form.inputs(inputs) | (results or {})
    with using_env(case.env):
        converted = form.on_device(**tensors.widened(known))
    changed = (name for name in values if differs.get(name) and name not in form.unconverted)
    return values | {
        name: tensors.cast_like(converted[name], values[name], f"{name} on the device") for name in changed
    }


def incomparable(form: FormUnderTest, case: Case) -> set[str]:
    """The results that the reference cannot give in the device's terms: all of them, if it is so for an input."""
    contract = form.contract
    if not form.unconverted or contract.on_device is None:
        return set()
    differs = contract.on_device(case.env, *case.args)
    names = {name for name in form.unconverted if differs[name]}
    given = {
        each.name for each, arg in zip(contract.inputs, case.args, strict=True) if arg is not None and not each.target
    }
    return {*contract.output_names, *form.mutated} if names & given else names


def is_traceable(form: FormUnderTest, case: Case) -> bool:
    """Whether PyTorch can trace the call: it neither resizes a target nor passes a tensor twice, and reads no value."""
    targets = form.targets(case)
    if targets and any(name not in form.target_names for name in form.mutated):
        return False  # PyTorch cannot functionalize an out= op that also writes to an input.
    if form.contract.kind is FormKind.INPLACE and len(form.mutated) > 1:
        return False  # Nor an in-place one.
    if form.is_open and _has_names_that_torch_takes(form):
        return False
    if form.contract.steps and not form.has_steps:
        return False  # Its fake is ATen's meta, which may take no symbolic sizes.
    outputs = form.plan(case).outputs
    if has_untraceable_number(form.contract, outputs):
        return False
    for target, output in zip(reversed(targets), reversed(outputs), strict=False):
        if (
            target.same_as is not None
            or not isinstance(output, Output)
            or target.shape != output.shape
            or output.open_axes
        ):
            return False
    if any(
        declared.type.base is BaseType.GENERATOR and arg
        for declared, arg in zip(form.contract.inputs, case.args, strict=True)
    ):
        return False  # A graph cannot hold a generator.
    return not any(tensor.is_cpu_scalar for tensor in case.tensors)


def _has_names_that_torch_takes(form: FormUnderTest) -> bool:
    """Its tracers have a `mode` of their own, call `self` `input`, and write an overload's name into Python.

    An imported op cannot be given other names.
    """
    names = {declared.name for declared in form.contract.inputs}
    is_keyword = keyword.iskeyword(form.name.partition(".")[2])
    return is_keyword or ("mode" in names and bool(form.mutated)) or {"self", "input"} <= names
