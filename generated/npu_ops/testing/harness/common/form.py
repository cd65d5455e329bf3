"""One overload or variant of an op, with the test code that its spec gives."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ....runtime.contracts.calls import Sample, format_call, samples
from ....runtime.contracts.contract import Contract
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.library import OPS
from ....target.env import Env
from ...cases.case import Case
from ...cases.coverage import Coverage
from ...cases.drawing import draw_cases
from ...cases.environments import hideable
from . import opinfo

Values = dict[str, Any]  # torch's values, by the name of an input or an output


@dataclass(frozen=True, eq=False)
class FormUnderTest:
    name: str
    oracle: Callable[..., Values] | str | None = None
    prepare: Callable[..., Values] | None = None
    canonical: Callable[..., Values] | None = None
    on_device: Callable[..., Values] | None = None
    tolerance: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # (rtol, atol) by output, or for "*"

    @property
    def op(self) -> Any:
        return OPS[self.name]

    @property
    def contract(self) -> Contract:
        contract: Contract = self.op.contract
        return contract

    @property
    def spec(self) -> str:
        """The name of the op, which its variants share."""
        return self.contract.outputs.__module__.rpartition(".")[2]

    @property
    def coverage(self) -> Coverage:
        return _coverage(self.contract.outputs.__module__)

    def cases(self, among: Sequence[Env]) -> list[Case]:
        known = opinfo.known_calls(self.contract) if opinfo.applies(self.contract) else ()
        return draw_cases(self.contract, among, coverage=self.coverage, known=known)

    def plan(self, case: Case) -> Plan:
        return self.contract.plan(case.env, *case.args)

    def targets(self, case: Case) -> list[Sample]:
        """The call's out= arguments."""
        return samples(arg for declared, arg in zip(self.contract.inputs, case.args, strict=True) if declared.target)

    def inputs(self, values: Values) -> Values:
        """The values of the spec's own inputs, which the out= targets are not."""
        return {declared.name: values[declared.name] for declared in self.contract.inputs if not declared.target}

    def in_canonical_form(self, values: Values, results: Values) -> Values:
        """The results of a call with these `values`, in the one form that every right answer shares."""
        if self.canonical is None:
            return results
        outputs = {name: results[name].cpu() for name in self.contract.output_names if results.get(name) is not None}
        changed = self.canonical(**self.inputs(values), **outputs)
        return results | {name: changed[name] for name in outputs}

    def call(self, values: Values, overload: Any = None) -> Values:
        """Calls this op, or another with the same arguments, and gives its outputs and the inputs that it mutates."""
        overload = overload or self.op.overload
        inputs = self.contract.inputs
        args = [values[declared.name] for declared in inputs if not declared.keyword and not declared.target]
        kwargs = {
            declared.name: values[declared.name] for declared in inputs if declared.keyword and not declared.target
        }
        targets = [values[declared.name] for declared in inputs if declared.target]
        known = {slot.name for slot in overload._schema.arguments}
        targets += [kwargs.pop(i.name) for i in inputs if i.mutated and i.name in kwargs and i.name not in known]
        if targets:
            # The vendor names its targets otherwise, and registers several as one list.
            slots = [slot for slot in overload._schema.arguments if slot.kwarg_only and slot.name not in kwargs]
            if len(slots) == 1 and str(slots[0].type).startswith("List"):
                targets = [targets]
            kwargs |= {slot.name: target for slot, target in zip(slots[-len(targets) :], targets, strict=True)}
        results = overload(*args, **kwargs)
        names = self.contract.output_names
        results = tuple(results) if isinstance(results, tuple | list) else (results,) if names else ()
        mutated = {
            declared.name: values[declared.name] for declared in inputs if declared.mutated and not declared.target
        }
        return mutated | dict(zip(names, results, strict=True))

    def show(self, case: Case) -> str:
        """The lines of a report that say which call is meant."""
        env = case.env
        where = [str(env.soc), *(["JIT on"] if env.jit else [])]
        if hidden := env.missing & hideable(self.contract):
            where.append(f"without {', '.join(sorted(hidden))}")
        if env.cann != Env().cann:
            where.append(f"CANN {env.cann}")
        return f"\n  call: {format_call(self.contract, case.args)}\n  on: {', '.join(where)}"


@functools.cache
def _coverage(module: str) -> Coverage:
    return Coverage(sys.modules[module])


def find_overload(namespace: str, name: str) -> Any:
    """The overload of this name among `torch.ops`, or None."""
    op, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), op, None), overload or "default", None)
