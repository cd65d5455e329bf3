"""Looks at each run of the vendor's op for a bug of the vendor's. Such a bug is reported, and fails nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import torch

from ....runtime.backports import ignoring_warnings
from ....runtime.contracts.calls import format_call
from ....target.env import Env
from ...cases.case import Case
from ...cases.environments import hideable
from ..common import tensors
from ..common.form import FormUnderTest, Values
from ..vendor_bugs import BugKind, Symptom, Validity, VendorBug
from .calling import key_of
from .metas import meta_symptoms
from .schemas import Counterpart
from .scripts import script
from .traces import CallTrace, Tracer

MAX_META_CASES = 40
USUAL_DTYPES = ("float32", "float16")
_ON_ANY_CALL = (BugKind.CRASH, BugKind.MISFIT)  # The others are the right answer to a wrong call.


@dataclass(kw_only=True)
class BugFinder:
    form: FormUnderTest
    theirs: Counterpart
    tracer: Tracer
    env: Env  # the one that was asked for. The process may hide other ops' kernels too
    has_domain: bool
    found: dict[str, VendorBug] = field(default_factory=dict)  # the best example of each, by its summary
    meta_cases: int = 0

    def check_run(self, case: Case, values: Values, vendor: CallTrace) -> None:
        self._note(self._symptoms(case, vendor), case, values, vendor)

    def check_meta(self, case: Case, values: Values, vendor: CallTrace) -> None:
        """For a call that the adapter has taken."""
        self.meta_cases += 1
        if case.env.jit or case.env.missing or self.meta_cases > MAX_META_CASES:
            return
        known = self.found.values()
        if any(bug.symptom.kind is BugKind.META_MISSING and bug.validity is Validity.VALID for bug in known):
            return
        symptoms = meta_symptoms(self.form, self.theirs, self.tracer, case, values, vendor)
        # On a device, a call that a kernel refuses gives nothing for the meta to agree with.
        shown = [each for each in symptoms if vendor.is_accepted or each.kind is BugKind.META_MISSING]
        self._note(shown, case, values, vendor)

    def _symptoms(self, case: Case, vendor: CallTrace) -> Iterator[Symptom]:
        if vendor.crashed:
            yield Symptom(BugKind.CRASH, vendor.ending.removeprefix(f"{ChildProcessError.__name__}: "))
        for launch in vendor.launches:
            # A team's own kernel may have the name of one of CANN's, and another prototype.
            is_their_own = self.theirs.against is not None and self.tracer.device.is_declared_by_spec(launch.kernel)
            misfits = [] if is_their_own else self.tracer.device.misfits(launch)
            if launch.refused and not misfits and self._takes_ours(launch.kernel, case):
                reason = launch.refused.rpartition(f"{launch.kernel} refuses ")[2].partition(": ")[2]
                facts = (("The kernel's declaration in this project says", reason),)
                yield Symptom(BugKind.REFUSED, f"{launch.kernel} refuses the launch", facts)
            for misfit in misfits:
                facts = ((f"The prototype, from {misfit.source}, is", misfit.prototype),)
                yield Symptom(BugKind.NULL if misfit.is_null else BugKind.MISFIT, misfit.summary, facts)

    def _takes_ours(self, kernel: str, case: Case) -> bool:
        """Whether the spec's steps get the call through this kernel, which shows that an adapter can."""
        plan = self.form.plan(case)
        works = plan.error is None and not plan.unknown_after
        return works and any(launch.kernel.name == kernel for launch in plan.launches)

    def _note(self, symptoms: Iterable[Symptom], case: Case, values: Values, vendor: CallTrace) -> None:
        for symptom in symptoms:
            cost = cost_of(self.form, replace(case, env=self.env))
            known = self.found.get(symptom.summary)
            if known and known.validity is Validity.VALID and known.cost <= cost:
                continue
            validity = self._validity(case, values)
            if validity is Validity.INVALID and symptom.kind not in _ON_ANY_CALL:
                continue
            if validity is Validity.VALID and symptom.kind is BugKind.META_MISSING and not vendor.is_accepted:
                validity = Validity.UNKNOWN
            if known is None or (validity, cost) < (known.validity, known.cost):
                asked = replace(case, env=self.env)
                self.found[symptom.summary] = VendorBug(
                    symptom=symptom,
                    validity=validity,
                    call=format_call(self.form.contract, case.args),
                    where=self._where(),
                    script=script(self.form, self.theirs, asked, values, symptom, vendor),
                    cost=cost,
                    case=asked,
                )

    def _validity(self, case: Case, values: Values) -> Validity:
        """The spec's domain says. Where it states none, PyTorch's CPU kernel does for an ATen op."""
        if not case.valid:
            return Validity.INVALID
        if self.has_domain:
            return Validity.VALID
        if self.form.contract.vendor != "aten":
            return Validity.UNKNOWN
        try:
            with (
                self.tracer.watch(f"cpu {key_of(self.form, case)}"),
                torch.no_grad(),
                ignoring_warnings(),
            ):
                self.form.call(tensors.place(self.form, case, values, "cpu"), self.theirs)
        except NotImplementedError:
            return Validity.UNKNOWN
        except Exception:
            return Validity.INVALID
        return Validity.VALID

    def _where(self) -> str:
        probed = sorted(self.env.missing - hideable(self.form.contract))
        return self.form.where(self.env) + "".join(f", without {kernel}" for kernel in probed)


def cost_of(form: FormUnderTest, case: Case) -> tuple[int, ...]:
    """A maintainer's machine is most likely an A2 with a whole CANN, so that counts first."""
    env, usual = case.env, Env()
    is_other_install = bool(env.missing) or env.cann != usual.cann
    switches = env.jit + len(env.options ^ usual.options)
    is_empty = any(tensor.numel() == 0 for tensor in case.tensors)
    formats = sum(tensor.format != "ND" for tensor in case.tensors)
    unusual = sum(bool(tensor.layout or tensor.same_as or tensor.is_cpu_scalar) for tensor in case.tensors)
    dtypes = {tensor.dtype for tensor in case.tensors}
    text = format_call(form.contract, case.args)
    to_repeat = (is_other_install, formats, switches, env.family != usual.family)
    to_read = (is_empty, len(dtypes - {*USUAL_DTYPES}), len(dtypes), unusual, *case.size, len(text))
    return *to_repeat, *to_read
