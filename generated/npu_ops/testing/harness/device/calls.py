"""Makes one form's calls on the device."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import torch

from ...cases.case import Case
from ..common import graphs, tensors
from ..common.devices import Hardware
from ..common.expectations import in_device_terms
from ..common.form import FormUnderTest, Values
from ..common.recorded import RecordedLaunch
from ..results import Watch


@dataclass(kw_only=True)
class Caller:
    form: FormUnderTest
    device: Hardware
    watch: Watch
    seen: list[RecordedLaunch] | None = None  # the launches of the last call, even if it raised, where they can be seen

    def place(self, case: Case, values: Values) -> Values:
        return tensors.place(self.form, case, in_device_terms(self.form, case, values), "npu")

    def call(
        self,
        case: Case,
        given: Values,
        *,
        values: bool,
        refusals: bool = True,
        models: bool = True,
        overload: Any = None,
    ) -> Values:
        """`overload` is another op to call in the form's place."""
        record = self.device.record(values=values, refusals=refusals, models=models)
        with self.watching(case, "vendor's " if overload else ""), record as self.seen, torch.no_grad():
            return graphs.call_in(case.env, lambda: self.form.call(given, overload))

    def results(self, case: Case, given: Values) -> Values:
        return self.call(case, given, values=True)

    def watching(self, case: Case, part: str = "") -> contextlib.AbstractContextManager[object]:
        return self.watch(f"{part}{self.form.text(case)}")
