"""The values that a spec's oracle gives: its own function, or ATen's op of the same name."""

from __future__ import annotations

import torch

from ....runtime.contracts.tensor import Number
from ....runtime.pytorch.device import using_env
from ...cases.case import Case
from ...cases.outputs import has_open_size
from ..common import generators, tensors
from ..common.checking import explain_error
from ..common.declared import signature
from ..common.expectations import aten_results
from ..common.form import FormUnderTest, Values
from ..results import Failure, ProblemKind


def oracle_results(form: FormUnderTest, case: Case, values: Values, results: Values) -> Values:
    if form.oracle is None:
        return {}
    if isinstance(form.oracle, str):
        # Some of ATen's CPU kernels divide by an empty size, and that kills the process.
        return _aten_oracle(form, case, values, results) if not case.is_empty else {}
    leaves = tensors.each(tensors.widened(form.inputs(values)), lambda x: x.requires_grad_(x.is_floating_point()))
    generators.rewind(leaves, "cpu")
    try:
        with using_env(case.env), torch.enable_grad():
            return form.oracle(**leaves)
    except Exception as error:
        if case.is_empty:  # Many of torch's functions refuse empty tensors.
            return {}
        raise Failure(ProblemKind.ORACLE, f"the oracle fails with {explain_error(error)}") from error


def _aten_oracle(form: FormUnderTest, case: Case, values: Values, results: Values) -> Values:
    # Where ATen has no value it gives an empty tensor, and the vendor an unused one.
    wide = aten_results(form, case, tensors.widened(values)) or {}
    truth = {name: value for name, value in wide.items() if _has_elements(value) and _has_elements(results.get(name))}
    if has_open_size(form.plan(case).outputs):  # There, an empty tensor is an answer.
        truth = {name: value for name, value in wide.items() if name in results}
    narrow = aten_results(form, case, values) or {}
    for name, value in truth.items():
        theirs = narrow.get(name)
        if not _is_like_atens(results[name], value, theirs):
            shown = signature(value if theirs is None else theirs)
            raise Failure(
                ProblemKind.ORACLE, f"the spec gives {name} as {signature(results[name])}, and ATen as {shown}"
            )
    return truth


def _is_like_atens(ours: object, wide: object, narrow: object) -> bool:
    """ATen's result for widened inputs gives the shapes, and any that it has for the call's own, the dtypes."""
    own = tensors.flat(ours)
    if [tensor.shape for tensor in own] != [tensor.shape for tensor in tensors.flat(wide)]:
        return False
    # The vendor rightly keeps statistics and the gradients of weights in float32.
    return all(
        mine.dtype == theirs.dtype or (theirs.is_floating_point() and mine.dtype == torch.float32)
        for mine, theirs in zip(own, tensors.flat(narrow), strict=False)
    )


def _has_elements(value: object) -> bool:
    return isinstance(value, Number) or any(tensor.numel() for tensor in tensors.flat(value))
