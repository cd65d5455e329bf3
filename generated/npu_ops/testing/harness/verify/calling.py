"""Makes one of `verify`'s calls, of our op or of the vendor's."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import torch

from ...cases.case import Case
from ...cases.variations import Variation
from ..common import graphs, tensors
from ..common.expectations import in_device_terms
from ..common.form import FormUnderTest, Values
from ..results import SetUpError
from .arguments import has_formats
from .schemas import Counterpart
from .traces import CallTrace, Tracer


def values_for(form: FormUnderTest, case: Case) -> Values:
    if isinstance(case, Variation):
        # The spec's own Python is not written for these calls, even where the domain has them.
        return tensors.make(form, replace(case, valid=False))
    return in_device_terms(form, case, tensors.make(form, case))


def key_of(form: FormUnderTest, case: Case) -> str:
    """Tells the call from all others."""
    return f"{form.text(case)} {[tensor.format for tensor in case.tensors]}"


def trace_call(
    form: FormUnderTest, tracer: Tracer, case: Case, values: Values, overload: Counterpart | None, *, models: bool
) -> CallTrace | None:
    """None if torch_npu cannot make a variation's tensors here, as for a format that the SoC lacks."""
    try:
        with tracer.device.record(values=False, refusals=False):
            given = tensors.place(form, case, values, "npu")
    except SetUpError:
        if isinstance(case, Variation):
            return None
        raise
    if isinstance(case, Variation) and not has_formats(case.args, given):
        return None
    number = any(tensor.is_number for tensor in case.tensors)

    def call() -> Values:
        # A kernel in Python would get the bare number, which only ATen's own ops can pass on.
        with torch.no_grad(), torch._C._AutoDispatchBelowADInplaceOrView() if number else contextlib.nullcontext():
            return graphs.call_in(case.env, lambda: form.call(given, overload))

    tracer.device.take_lookups()  # Those of placing the tensors are not the op's.
    key = f"{'vendor' if overload else 'ours'} {'with' if models else 'without'} models {key_of(form, case)}"
    return tracer.run(key, given, call, models=models)
