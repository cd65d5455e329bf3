"""The vendor's meta function against the vendor's own adapter."""

from __future__ import annotations

from collections.abc import Iterator

import torch

from ....runtime.backports import ignoring_warnings
from ...cases.case import Case
from ...cases.changes import names_a_device
from ...cases.outputs import has_open_size
from ..common import tensors
from ..common.compare import first_line
from ..common.declared import signature
from ..common.foreign_errors import lacks_meta_kernel
from ..common.form import FormUnderTest, Values
from ..vendor_bugs import BugKind, Symptom
from .calling import key_of
from .schemas import Counterpart
from .traces import CallTrace, Tracer


def meta_symptoms(
    form: FormUnderTest, theirs: Counterpart, tracer: Tracer, case: Case, values: Values, vendor: CallTrace
) -> Iterator[Symptom]:
    """For a call that the adapter has taken."""
    if theirs.against and theirs.needs_no_meta():
        return
    if has_open_size(form.plan(case).outputs) or not names_a_device(form.contract, case.args):
        return  # Meta tensors have no values to count, and cannot stand in a call that has no tensor.
    try:
        with (
            tracer.watch(f"meta {key_of(form, case)}"),
            tracer.device.record(values=False, refusals=False, models=False) as launches,
            torch.no_grad(),
            ignoring_warnings(),
        ):
            fakes = form.call(tensors.place(form, case, values, "meta"), theirs)
    except Exception as error:
        if not lacks_meta_kernel(error):
            facts = (("The meta raises", first_line(error)),)
            yield Symptom(BugKind.META_RAISES, "the meta raises where the adapter does not", facts)
        elif form.contract.vendor != "aten":  # PyTorch writes the metas of its own ops.
            yield Symptom(BugKind.META_MISSING, "the meta is missing")
        return
    if launches:  # The adapter is registered for every device, and so ran on the meta tensors.
        yield Symptom(BugKind.META_MISSING, "the meta is missing")
        return
    for name in form.contract.output_names:
        real, fake = vendor.results[name], fakes[name]
        if signature(real) != signature(fake):
            both = (("The adapter gives", signature(real)), ("The meta gives", signature(fake)))
            yield Symptom(BugKind.META_DIFFERS, _summary(name, real, fake), both, output=name)


def _summary(name: str, real: object, fake: object) -> str:
    if real is None or fake is None:
        return f"only the {'adapter' if real is None else 'meta'} gives None for {name}"
    shapes, fake_shapes = ([tensor.shape for tensor in tensors.flat(result)] for result in (real, fake))
    if len(shapes) != len(fake_shapes):
        return f"the meta has the wrong length for {name}"
    return f"the meta has the wrong {'shape' if shapes != fake_shapes else 'dtype'} for {name}"
