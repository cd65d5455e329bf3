"""Our backward pass against the vendor's autograd: which gradients there are, and the launches that give them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from ....runtime.contracts.calls import format_call, samples
from ....runtime.contracts.kinds import FormKind
from ...cases.case import Case
from ...cases.choices import ChoiceKind
from ...cases.picks import redraw
from ..common import gradients, tensors
from ..common.declared import signature, written
from ..common.form import FormUnderTest, Values
from ..common.recorded import is_recorded_tensor, names_by_storage
from .differences import FoundDifference, differences
from .schemas import Counterpart
from .traces import CallTrace, Tracer


def has_comparable_backward(form: FormUnderTest) -> bool:
    """PyTorch itself differentiates ATen's ops, so the spec of one need have no `backward`."""
    return form.contract.kind is not FormKind.OUT and (bool(form.op.gradients) or form.contract.vendor != "aten")


def with_one_node(form: FormUnderTest, case: Case) -> Case | None:
    """For a list written in place, autograd has a node for each item and may run them in any order. So it gets one."""
    if form.contract.returns_outputs:
        return case
    lengths = {choice: 1 for choice in case.choices if choice.kind is ChoiceKind.LIST_LENGTH}
    shorter = redraw(form.contract, case.env, case.choices | lengths) if lengths else None
    return shorter if shorter and len(samples(shorter.args[:1])) == 1 else None


@dataclass(frozen=True, kw_only=True)
class BackwardComparison:
    form: FormUnderTest
    theirs: Counterpart
    tracer: Tracer
    case: Case
    values: Values

    def differences(self, *, each_alone: bool) -> Iterator[FoundDifference] | None:
        """None if the vendor's op has no gradient for this call."""
        wanted = self._floating_inputs()
        vendor = self._trace(self.theirs, wanted, every_output=True)
        present = [name for name in wanted if tensors.flat(vendor.results.get(name))]
        return self._compare_all(wanted, present, each_alone=each_alone) if present else None

    def _compare_all(self, wanted: list[str], present: list[str], *, each_alone: bool) -> Iterator[FoundDifference]:
        declared = [name for name in wanted if name in self.form.op.gradients]
        for name in present:
            if name not in declared:
                yield FoundDifference(f"missing gradient of {name}", "the spec has no `backward` for it", "gives one")
        if declared:
            yield from self._compare(declared, every_output=True)
        if each_alone:
            for name in declared:
                yield from self._compare([name], every_output=False)

    def _compare(self, wanted: list[str], *, every_output: bool) -> Iterator[FoundDifference]:
        ours = self._trace(None, wanted, every_output=every_output)
        vendor = self._trace(self.theirs, wanted, every_output=every_output)
        asked = f", for the gradient of {' and '.join(wanted)}"
        for found in differences(ours, vendor, ()):
            yield FoundDifference(f"backward {found.name}", found.ours + asked, found.vendor, cause=found.cause)
        if ours.error or vendor.error:
            return
        for name in wanted:
            mine, theirs = ours.results[name], vendor.results[name]
            if surplus := len(tensors.flat(mine)) - len(tensors.flat(theirs)):
                which = "missing" if surplus < 0 else "extra"
                yield FoundDifference(f"{which} gradient of {name}", signature(mine), signature(theirs))

    def _floating_inputs(self) -> list[str]:
        names = []
        for position, (declared, arg) in enumerate(zip(self.form.contract.inputs, self.case.args, strict=True)):
            is_constant = declared.mutated and not (position == 0 and self.form.contract.kind is FormKind.INPLACE)
            floating = any(gradients.can_require_grad(x) and not x.is_cpu for x in samples([arg]))
            if floating and not is_constant:
                names.append(declared.name)
        return names

    def _trace(self, overload: Counterpart | None, wanted: list[str], *, every_output: bool) -> CallTrace:
        """The backward pass alone. Its results are the gradients, by the name of the input."""
        form = self.form
        key = f"backward {overload is None} {wanted} {every_output} {format_call(form.contract, self.case.args)}"
        given = tensors.place(form, self.case, self.values, "npu", wanted)
        leaves = {name: given[name] for name in wanted}
        if form.contract.kind is FormKind.INPLACE:
            first = form.contract.inputs[0].name
            given[first] = tensors.each(given[first], torch.clone)  # Autograd refuses to write to a leaf.

        def forward() -> Values:
            with torch.enable_grad():
                return form.call(given, overload)

        before = self.tracer.run(f"forward of {key}", given, forward)
        if before.error:
            return before
        results = written(form, form.plan(self.case), before.results)
        names = [
            name for name in form.contract.output_names if any(y.requires_grad for y in tensors.flat(results.get(name)))
        ]
        if not every_output:
            names = [name for name in names if name in form.op.differentiable][:1]
        outputs = {name: results[name] for name in names}
        ones = tensors.each(outputs, lambda y: torch.ones(y.shape, dtype=y.dtype).to("npu"))
        upstream = {f"grad_{name}": grad for name, grad in ones.items()}

        def backward() -> Values:
            return gradients.differentiate(outputs, ones, leaves, wanted)

        trace = self.tracer.run(key, given | before.results | upstream, backward)
        trace.copies = _copies(before)
        trace.result_prefix = "the gradient of "
        return trace


def _copies(forward: CallTrace) -> dict[int, str]:
    """Autograd saves a copy of what the op may overwrite. Each is named after its original."""
    owners = names_by_storage(forward.given, forward.results)
    copies = {}
    for launch in forward.launches:
        if launch.kernel == "aclnnInplaceCopy":
            copy, original = launch.args.values()
            if not is_recorded_tensor(copy) or not is_recorded_tensor(original):
                continue
            if original.address in owners and (copy.shape, copy.dtype) == (original.shape, original.dtype):
                copies[copy.address] = owners[original.address][0]
    return copies
