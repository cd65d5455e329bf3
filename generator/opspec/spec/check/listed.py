"""The kernels that no library declares and a table lists: the project's own tables first, then the shipped one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Fault, Finding, Report, Severity, Source, Span, fault
from opspec.kernel_table.facts import KernelFacts, Origin, Topic
from opspec.kernel_table.lines import prototype_text
from opspec.kernel_table.lookup import ADVICE, BadLine, KernelTable, TableFile, shipped_table
from opspec.kernel_table.slots import slot_names, with_slot_names
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Role, is_aclnn
from opspec.spec.check.kernels import TAKEN_NAMES
from opspec.spec.model.kernel import MISMATCH, NULLABLE, CType, Kernel, Param
from opspec.spec.model.op import Overload
from opspec.target.socs import FAMILIES


class ListedKernels:
    def __init__(self, sources: Sequence[Source], report: Report) -> None:
        self._own = KernelTable([])
        self._kernels: dict[str, Kernel] = {}
        try:
            own = KernelTable([TableFile(*source) for source in sources])
            for name in own.names():
                own.find(name)
            self._own = own
        except BadLine as error:
            with report:
                raise _fault(error) from None

    def facts(self, name: str) -> KernelFacts | None:
        return (self._own.find(name) or shipped_table().find(name)) if is_aclnn(name) else None

    def kernel(self, name: str) -> Kernel | None:
        if name not in self._kernels and (facts := self.facts(name)):
            self._kernels[name] = _kernel(with_slot_names(facts, TAKEN_NAMES))
        return self._kernels.get(name)

    def own_kernels(self) -> list[Kernel]:
        """Those of the project's tables."""
        return [kernel for kernel in map(self.kernel, self._own.names()) if kernel]

    def with_socs(self, inferred: Kernel) -> Kernel:
        """Where a kernel runs does not depend on how it is launched."""
        facts = self.facts(inferred.name)
        return inferred if facts is None else replace(inferred, socs=facts.socs, unknown_socs=_unknown_socs(facts))

    def compared(self, declared: Kernel) -> Kernel:
        """With a warning for each way in which the declaration differs from the table."""
        facts = self.facts(declared.name)
        if facts is None:
            return declared
        advice = f"CANN's is {facts.name}({prototype_text(facts.params)}); correct `params`"
        findings = (
            Finding(MISMATCH, f"{declared.name}: {difference}", declared.span, advice, Severity.WARNING)
            for difference in _differences(declared, facts)
        )
        return replace(declared, mismatches=tuple(findings))


def with_probes(kernels: Mapping[str, Kernel], overloads: Sequence[Overload]) -> dict[str, Kernel]:
    """An op that asks `has_kernel` never launches a kernel that its SoC lacks, so no SoC counts as refusing one."""
    found = dict(kernels)
    if any(kernel.listed for kernel in kernels.values()):
        for node in ir.walk_through_calls([root for overload in overloads for root in overload.roots()]):
            kernel = found.get(node.value) if isinstance(node, ir.Gate) else None
            if kernel and kernel.listed and kernel.socs:
                unknown = (family for family in FAMILIES if family in kernel.unknown_socs or family not in kernel.socs)
                found[kernel.name] = replace(kernel, socs=tuple(FAMILIES), unknown_socs=tuple(unknown), probed=True)
    return found


def _fault(error: BadLine) -> Fault:
    return fault("bad-table", error.problem, Span(Source(*error.file), *error.line.span()), ADVICE)


def _unknown_socs(facts: KernelFacts) -> tuple[str, ...]:
    return tuple(FAMILIES) if facts.socs is None else facts.unknown_socs


def _kernel(facts: KernelFacts) -> Kernel:
    # An adapter shows only the nulls that it passes itself.
    knows_nulls = facts.sources.get(Topic.PROTOTYPE) != (Origin.LAUNCH,)
    params = []
    for param in facts.params:
        c_type = CType(param.type)
        optional = c_type in NULLABLE and (param.optional or not knows_nulls)
        params.append(Param(param.name, c_type, param.role, optional))
    return Kernel(
        name=facts.name,
        params=tuple(params),
        span=Span(Source("<the table of kernels>", ""), 0, 0),
        socs=facts.socs,
        unknown_socs=_unknown_socs(facts),
        dtypes=facts.dtypes,
        listed=True,
    )


def _differences(declared: Kernel, facts: KernelFacts) -> Iterator[str]:
    if len(declared.params) != len(facts.params):
        yield f"it has {len(declared.params)} parameters here, but {len(facts.params)} in CANN"
        return
    slots = slot_names(facts)
    own_names = [param.name for param in declared.params]
    for ours, real, slot in zip(declared.params, facts.params, slots, strict=True):
        if ours.type != real.type:
            yield f"`{ours.name}` is {ours.type} here, but `{real.name}` is {real.type} in CANN"
        elif (ours.role is Role.IN) != (real.role is Role.IN):
            here, there = ("read", "writes") if ours.role is Role.IN else ("written", "only reads")
            yield f"`{ours.name}` is {here} here, but CANN {there} `{real.name}`"
        elif ours.name != slot and ours.name in slots and slot in own_names:
            yield f"`{ours.name}` stands where CANN has `{real.name}`"
