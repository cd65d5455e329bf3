"""Our backward pass against the vendor's autograd: which gradients there are, and the launches that give them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from ....runtime.contracts.calls import Sample, format_call
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.rules import is_floating
from ...cases.case import Case
from ..common import tensors
from ..common.compare import signature, written
from ..common.form import FormUnderTest, Values
from ..common.recorded import is_recorded_tensor, names_by_storage
from .differences import FoundDifference, differences
from .schemas import Counterpart
from .traces import CallTrace, Tracer


def has_comparable_backward(form: FormUnderTest) -> bool:
    """PyTorch itself differentiates ATen's ops, so the spec of one need have no `backward`."""
    return form.contract.kind is not FormKind.OUT and (bool(form.op.gradients) or form.contract.vendor != "aten")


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
        present = [name for name in wanted if vendor.results.get(name) is not None]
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
            yield FoundDifference(f"backward {found.name}", found.ours + asked, found.vendor)
        if ours.error or vendor.error:
            return
        for name in wanted:
            mine, theirs = ours.results[name], vendor.results[name]
            if (mine is None) != (theirs is None):
                which = "missing" if mine is None else "extra"
                yield FoundDifference(f"{which} gradient of {name}", signature(mine), signature(theirs))

    def _floating_inputs(self) -> list[str]:
        names = []
        for position, (declared, arg) in enumerate(zip(self.form.contract.inputs, self.case.args, strict=True)):
            is_constant = declared.mutated and not (position == 0 and self.form.contract.kind is FormKind.INPLACE)
            floating = isinstance(arg, Sample) and is_floating(arg.dtype) and not arg.is_cpu_scalar
            if floating and not is_constant:
                names.append(declared.name)
        return names

    def _trace(self, overload: Counterpart | None, wanted: list[str], *, every_output: bool) -> CallTrace:
        """The backward pass alone. Its results are the gradients, by the name of the input."""
        form = self.form
        key = f"backward {overload is None} {wanted} {every_output} {format_call(form.contract, self.case.args)}"
        given = tensors.place(form, self.case, self.values, "npu", wanted)
        leaves = [given[name] for name in wanted]
        if form.contract.kind is FormKind.INPLACE:
            first = form.contract.inputs[0].name
            given[first] = given[first].clone()  # Autograd refuses to write to a leaf.

        def forward() -> Values:
            with torch.enable_grad():
                return form.call(given, overload)

        before = self.tracer.run(f"forward of {key}", given, forward)
        if before.error:
            return before
        results = written(form, form.plan(self.case), before.results)
        names = [name for name in form.contract.output_names if name in results and results[name].requires_grad]
        if not every_output:
            names = [name for name in names if name in form.op.differentiable][:1]
        upstream = {
            f"grad_{name}": torch.ones(results[name].shape, dtype=results[name].dtype).to("npu") for name in names
        }

        def backward() -> Values:
            outputs = [results[name] for name in names]
            grads: Sequence[torch.Tensor | None] = [None] * len(leaves)
            if outputs:
                grads = torch.autograd.grad(outputs, leaves, list(upstream.values()), allow_unused=True)
            return dict(zip(wanted, grads, strict=True))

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
