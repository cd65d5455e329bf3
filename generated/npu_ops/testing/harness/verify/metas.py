"""The vendor's meta function against the vendor's own adapter. A fault here is reported, and fails nothing."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import torch

from ...cases.case import Case
from ...cases.changes import names_a_device
from ...cases.outputs import has_open_size
from ..common import tensors
from ..common.compare import first_line
from ..common.declared import signature
from ..common.foreign_errors import lacks_meta_kernel
from ..common.form import FormUnderTest, Values
from ..results import Watch
from .differences import Aspect
from .schemas import Counterpart
from .traces import CallTrace

MAX_CASES = 40
_MISSING = "is missing"


@dataclass(kw_only=True)
class MetaCheck:
    form: FormUnderTest
    theirs: Counterpart
    watch: Watch
    faults: dict[str, str]  # each with a call that shows it
    cases: int = 0

    def check(self, case: Case, values: Values, vendor: CallTrace) -> None:
        self.cases += 1
        if case.env.jit or case.env.missing or self.cases > MAX_CASES or _MISSING in self.faults:
            return
        form = self.form
        if has_open_size(form.plan(case).outputs) or not names_a_device(form.contract, case.args):
            return  # Meta tensors have no values to count, and cannot stand in a call that has no tensor.
        try:
            with self.watch(f"meta {self.cases}"), torch.no_grad(), warnings.catch_warnings(action="ignore"):
                fakes = form.call(tensors.place(form, case, values, "meta"), self.theirs)
        except Exception as error:
            if lacks_meta_kernel(error):
                self.faults[_MISSING] = ""
            else:
                self.faults.setdefault("raises where the adapter does not", f"{first_line(error)}{form.show(case)}")
            return
        for name in form.contract.output_names:
            real, fake = vendor.results[name], fakes[name]
            if signature(real) != signature(fake):
                shown = f"the meta gives {signature(fake)}, the adapter {signature(real)}{form.show(case)}"
                self.faults.setdefault(f"has the wrong {_differing_aspect(real, fake)} for {name}", shown)


def _differing_aspect(real: object, fake: object) -> Aspect:
    if real is None or fake is None:
        return Aspect.PRESENCE
    shapes, fake_shapes = ([tensor.shape for tensor in tensors.flat(result)] for result in (real, fake))
    if len(shapes) != len(fake_shapes):
        return Aspect.LENGTH
    return Aspect.SHAPE if shapes != fake_shapes else Aspect.DTYPE
