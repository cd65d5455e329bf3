"""Holds results to expected values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import torch

from ....runtime.contracts.tensor import Number
from ...cases.case import Case
from ..results import Failure, ProblemKind
from .form import FormUnderTest, Values
from .tensors import each, flat, on_host
from .tolerances import exactly, is_inexact, precision, tests_anything, tolerance

# Runs both sides of a comparison on other values of the inputs, and gives the actual and the expected results.
Rerun = Callable[[Values], tuple[Values, Values]]
RERUNS = 6
NOISE_MARGIN = 4
_FLOAT32_STEP = 2.0**-22


def first_line(error: BaseException) -> str:
    error = getattr(error, "inner_exception", error)  # torch.compile's own first line names only the backend
    line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {line}"


def _as_tensors(result: object) -> list[torch.Tensor]:
    """The tensors of a result. A number counts as one with no axes."""
    if isinstance(result, Number):
        return [torch.tensor(result, dtype=torch.float64 if isinstance(result, float) else None)]
    return flat(result)


def defined(case: Case, values: Values) -> Values:
    """Leaves out what has no value for an empty input, such as its mean."""
    if not case.is_empty:
        return values
    return {name: value for name, value in values.items() if not any(exactly(x).isnan().any() for x in flat(value))}


def mismatch(
    form: FormUnderTest,
    name: str,
    actual: torch.Tensor,
    expected: torch.Tensor,
    input_precision: float,
    noise: torch.Tensor | float = 0.0,
) -> str | None:
    """How two tensors of as many elements differ, beyond their precision, that of the inputs, and `noise`."""
    if not actual.numel():
        return None
    got, want = exactly(actual), exactly(expected).reshape(actual.shape)
    is_narrowed = actual.dtype != expected.dtype and actual.itemsize > 1 and not expected.is_complex()
    if is_narrowed and is_inexact(actual) and is_inexact(expected):
        # What overflows the output's dtype is infinite there.
        narrowed = want.to(actual.dtype).to(got.dtype)
        want = torch.where(narrowed.isinf(), narrowed, want)
    if actual.dtype != torch.int64 and torch.equal(got, want):
        return None
    allowed = tolerance(form, name, actual.dtype, want, input_precision)
    excess = (got - want).abs() - (allowed.around(want) + noise)  # NaN where the expected value is not finite
    if actual.dtype != torch.int64 and excess.max().item() <= 0:
        return None
    close = excess <= 0
    same = got == want
    if actual.dtype == expected.dtype == torch.int64 and not allowed.rtol and not allowed.atol:
        close = same = on_host(actual) == on_host(expected).reshape(actual.shape)  # float64 holds only 53 bits
    wrong = ~(close | same | (got.isnan() & want.isnan()))
    if not wrong.any():
        return None
    index = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements, the first at {list(index)}: "
        f"{got[index].item():.6g} and {want[index].item():.6g} (rtol {allowed.rtol:.2g}, atol {allowed.atol:.2g})"
    )


def hold_to_values(
    form: FormUnderTest,
    actual: Values,
    expected: Values,
    inputs: Values,
    rule: ProblemKind,
    whose: str,
    rerun: Rerun | None = None,
) -> bool:
    """Compares what both have, and says whether that tested any element.

    Where terms cancel, rounding may be large beside the result. With `rerun`, a difference is excused if rounding the
    inputs another way moves the results about as far.
    """
    input_precision = precision(flat(inputs))
    other_runs = None  # made only if some result differs
    for name, value in actual.items():
        own, wanted = _as_tensors(value), _as_tensors(expected.get(name))
        if isinstance(value, list) and wanted and len(own) != len(wanted):
            raise Failure(rule, f"{whose} give {name} {len(own)} and {len(wanted)} tensors")
        for index, (got, want) in enumerate(zip(own, wanted, strict=False)):
            label = f"{name}[{index}]" if isinstance(value, list) else name
            if got.shape != want.shape and _long_axes(got) != _long_axes(want):
                raise Failure(rule, f"{whose} give {label} the shapes {list(got.shape)} and {list(want.shape)}")
            how = mismatch(form, name, got, want, input_precision)
            if how and is_inexact(got) and rerun:
                if other_runs is None:
                    other_runs = _runs_on_nearby_inputs(rerun, inputs, input_precision)
                if other_runs:
                    noise = _noise((got, want), other_runs, name, index)
                    how = mismatch(form, name, got, want, input_precision, noise)
            if how:
                raise Failure(rule, f"{whose} differ in {label}: {how}")
    return any(is_tested for _, is_tested in _tested(form, actual, expected))


def _long_axes(tensor: torch.Tensor) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def tested(form: FormUnderTest, actual: Values, expected: Values) -> dict[str, bool]:
    """For each result with elements that both sides have, whether comparing it could have shown a fault."""
    return dict(_tested(form, actual, expected))


def _tested(form: FormUnderTest, actual: Values, expected: Values) -> Iterator[tuple[str, bool]]:
    for name, value in actual.items():
        items = [x for x in _as_tensors(expected.get(name)) if x.numel()]
        if items and value is not None:
            yield name, any(tests_anything(form, name, x) for x in items)


def _runs_on_nearby_inputs(rerun: Rerun, inputs: Values, input_precision: float) -> list[tuple[Values, Values]]:
    generator = torch.Generator().manual_seed(0)
    last_place = input_precision / 8

    def nudged(tensor: torch.Tensor) -> torch.Tensor:
        if not is_inexact(tensor):
            return tensor
        steps = 2 * torch.rand(tensor.shape, generator=generator, dtype=torch.float64) - 1
        return (exactly(tensor) * (1 + last_place * steps)).to(tensor.dtype)

    runs = []
    for run in range(1, RERUNS + 1):
        # A float argument may be all that a result depends on, as the variance of one element does on epsilon.
        numbers = {name: value * (1 + run * _FLOAT32_STEP) for name, value in inputs.items() if type(value) is float}
        # A nudge may take a value out of its range.
        with contextlib.suppress(Failure, RuntimeError):
            runs.append(rerun(each(inputs, nudged) | numbers))
    return runs


def _noise(
    first: tuple[torch.Tensor, torch.Tensor], runs: list[tuple[Values, Values]], name: str, index: int
) -> torch.Tensor:
    """For each element of one result, a bound on the difference that rounding alone can make."""
    shape = first[0].shape
    moved = torch.zeros(shape, dtype=torch.float64)
    for run in runs:
        for before, results in zip(first, run, strict=True):
            for after in _as_tensors(results.get(name))[index : index + 1]:
                if after.numel() != before.numel():  # Its size depends on the values that were nudged.
                    continue
                distance = (exactly(after).reshape(shape) - exactly(before).reshape(shape)).abs()
                moved = torch.maximum(moved, distance.nan_to_num(nan=0.0, posinf=0.0))
    # By chance, a few elements move far less than their neighbours.
    return NOISE_MARGIN * moved.clamp(min=moved.median())
