"""The values that a spec's oracle gives: its own function, or ATen's op of the same name."""

from __future__ import annotations

import torch

from ....runtime.pytorch.device import using_env
from ...cases.case import Case
from ..common import tensors
from ..common.checking import explain_error
from ..common.compare import signature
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
    narrow = aten_results(form, case, values) or {}
    for name, value in truth.items():
        ours, theirs = results[name], narrow.get(name)
        # The vendor rightly keeps statistics and the gradients of weights in float32.
        wider = theirs is not None and theirs.is_floating_point() and ours.dtype == torch.float32
        if ours.shape != value.shape or (theirs is not None and theirs.dtype != ours.dtype and not wider):
            shown = signature(value if theirs is None else theirs)
            raise Failure(ProblemKind.ORACLE, f"the spec gives {name} as {signature(ours)}, and ATen as {shown}")
    return truth


def _has_elements(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() > 0
