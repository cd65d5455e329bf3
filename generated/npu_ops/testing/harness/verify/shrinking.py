"""Finds the simplest call that still shows one of the vendor's bugs."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ....runtime.contracts.calls import Sample, samples
from ....runtime.contracts.contract import Contract
from ....runtime.contracts.signature import REQUIRED
from ...cases import variations
from ...cases.case import Case
from ...cases.changes import Args, reaches_device, replaced, tensor_lists, with_all_on_device_changed
from ...cases.choices import simpler
from ...cases.picks import redraw, states_domain
from ...cases.variations import Alteration, Variation
from ..common.devices import Simulator
from ..common.form import FormUnderTest
from ..common.options import options_of
from ..results import SetUpError, Watch
from ..vendor_bugs import BugKind, Symptom, VendorBug
from .bugs import USUAL_DTYPES, BugFinder, cost_of
from .calling import key_of, trace_call, values_for
from .schemas import Counterpart
from .traces import Tracer

MAX_CALLS = 150
MAX_CRASHES = 8  # Each costs a new process.


def shrink(form: FormUnderTest, theirs: Counterpart, bug: VendorBug, device: Simulator, watch: Watch) -> VendorBug:
    assert bug.case is not None
    with options_of(bug.case.env, form.contract):
        return _Search(form, theirs, Tracer(device, watch), bug).smallest()


@dataclass
class _Search:
    form: FormUnderTest
    theirs: Counterpart
    tracer: Tracer
    bug: VendorBug
    tried: set[str] = field(default_factory=set)
    crashes: int = 0

    def smallest(self) -> VendorBug:
        assert self.bug.case is not None
        best = self._shown_by(self.bug.case)
        if best is None:
            return replace(self.bug, recurs=False)
        while better := self._improved(best):
            best = better
        return replace(best, recurs=True)

    def _improved(self, best: VendorBug) -> VendorBug | None:
        assert best.case is not None
        for case in _simpler_cases(self.form.contract, best.case):
            if len(self.tried) >= MAX_CALLS or self.crashes >= MAX_CRASHES:
                break
            is_promising = cost_of(self.form, case) < best.cost and case.valid >= best.case.valid
            if is_promising and key_of(self.form, case) not in self.tried:
                found = self._shown_by(case)
                if found and found.validity <= best.validity:
                    return found
        return None

    def _shown_by(self, case: Case) -> VendorBug | None:
        form, symptom, theirs = self.form, self.bug.symptom, self.theirs
        self.tried.add(key_of(form, case))
        finder = BugFinder(
            form=form, theirs=theirs, tracer=self.tracer, env=case.env, has_domain=states_domain(form.contract)
        )
        # The spec's own Python may not be written for the simpler call, which then shows nothing.
        with contextlib.suppress(Exception, SetUpError):
            values = values_for(form, case)
            vendor = trace_call(form, self.tracer, case, values, theirs, models=not isinstance(case, Variation))
            if vendor is None:
                return None
            self.crashes += vendor.crashed
            if not symptom.kind.is_of_meta:
                finder.check_run(case, values, vendor)
            elif vendor.error is None:
                finder.check_meta(case, values, vendor)
        found = finder.found.get(symptom.summary)
        return found if found and _has_same_cause(found.symptom, symptom) else None


def _has_same_cause(one: Symptom, other: Symptom) -> bool:
    """A meta may raise for many causes. The messages for one differ in their numbers alone."""
    if one.kind is not BugKind.META_RAISES:
        return True
    return re.sub(r"[\W\d]", "", str(one.facts)) == re.sub(r"[\W\d]", "", str(other.facts))


def _simpler_cases(contract: Contract, case: Case) -> Iterator[Case]:
    """Those that change most come first, since a crash allows few tries."""
    for args in _simpler_args(contract, case.args):
        if reaches_device(contract, args):
            varied = variations.variation(contract, case.env, args, Alteration.OPERAND)
            is_drawn = varied.valid and not isinstance(case, Variation)
            yield Case(case.env, args, valid=True, choices=case.choices) if is_drawn else varied
    # A domain may tie sizes together in ways that only drawing again keeps.
    if case.valid and states_domain(contract):
        yield from filter(None, (redraw(contract, case.env, choices) for choices in simpler(case.choices)))


def _simpler_args(contract: Contract, args: Args) -> Iterator[Args]:
    if not any(map(_has_stated_values, samples(args))):  # Those were worked out for these shapes.
        yield from _smaller_shapes(args)
    yield with_all_on_device_changed(args, lambda x: x.changed(layout=None, format="ND", same_as=None))
    yield with_all_on_device_changed(args, lambda x: x.changed(layout=None, same_as=None))
    yield from (with_all_on_device_changed(args, partial(_in_dtype, dtype)) for dtype in USUAL_DTYPES)

    lists = tensor_lists(args)
    for length in (1, 2):
        yield tuple(lists[position][:length] if position in lists else arg for position, arg in enumerate(args))
    for position, items in lists.items():
        yield replaced(args, position, items[:1])
        yield replaced(args, position, items[: (len(items) + 1) // 2])

    for position, declared in enumerate(contract.inputs):
        if declared.default is not REQUIRED:
            yield replaced(args, position, declared.default)
        elif declared.type.optional:
            yield replaced(args, position, None)
    yield with_all_on_device_changed(args, lambda x: x.changed(requires_grad=False))


def _smaller_shapes(args: Args) -> Iterator[Args]:
    """Each change is made wherever it applies, so that the tensors go on fitting one another."""
    tensors = [tensor for tensor in samples(args) if not tensor.is_cpu]
    sizes = sorted({size for tensor in tensors for size in tensor.shape if size > 1}, reverse=True)
    yield variations.resized(args, dict.fromkeys(sizes, 1))
    yield variations.resized(args, dict.fromkeys(sizes, 2))

    def in_rank(most: int, rank: int, tensor: Sample) -> Sample:
        return tensor.changed(shape=tensor.shape[most - rank :]) if tensor.ndim == most else tensor

    most = max((tensor.ndim for tensor in tensors), default=0)
    if all(tensor.format == "ND" for tensor in tensors):  # Another format needs its axes.
        yield from (with_all_on_device_changed(args, partial(in_rank, most, rank)) for rank in range(1, most))
    for old in sizes:
        yield from (variations.resized(args, {old: new}) for new in (1, 2, 8, old // 2) if new < old)


def _in_dtype(dtype: str, tensor: Sample) -> Sample:
    return tensor if _has_stated_values(tensor) else tensor.changed(dtype=dtype)


def _has_stated_values(tensor: Sample) -> bool:
    is_index = tensor.bounds[1] is not None and "int" in tensor.dtype
    return is_index or tensor.data is not None or isinstance(tensor.value, tuple)
