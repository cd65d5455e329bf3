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
from ....runtime.contracts.errors import RuleError
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.unpredicted import PlanEnds
from ....runtime.pytorch.library import OPS, RegisteredOp
from ....target.env import Env
from ...cases.case import Case
from ...cases.changes import names_a_device, with_tensors_changed
from ...cases.coverage import Coverage
from ...cases.drawing import draw_cases
from ...cases.environments import hideable
from ...cases.outputs import needs_tracing
from . import opinfo
from .case_store import CaseStore

Values = dict[str, Any]  # torch's values, by the name of an input or an output


@dataclass(frozen=True, eq=False)
class FormUnderTest:
    """The generated tests make one for each form. Its functions are those of the spec's keys of the same name."""

    name: str
    oracle: Callable[..., Values] | str | None = None  # a string stands for ATen's op of the same name
    prepare: Callable[..., Values] | None = None
    canonical: Callable[..., Values] | None = None
    on_device: Callable[..., Values] | None = None
    tolerance: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # (rtol, atol) by output, or for "*"
    unused_outputs: tuple[str, ...] = ()  # those whose `present_if` or `written_if` is `false`
    unconverted: tuple[str, ...] = ()  # the tensors whose `on_device` has no `value`
    autocast: str | None = None  # the name of an `Autocast`
    follows_kernels: bool = False  # its reference is its own steps, run on the kernels' models
    store: CaseStore | None = None  # given by the runner

    @functools.cached_property
    def op(self) -> RegisteredOp:
        return OPS[self.name]

    @functools.cached_property
    def contract(self) -> Contract:
        return self.op.contract

    @property
    def is_open(self) -> bool:
        """Whether the spec leaves it to the kernels which calls are valid."""
        return self.contract.open_domain is not None

    @property
    def has_steps(self) -> bool:
        return callable(self.contract.op_api) or callable(self.contract.acl_op)

    @property
    def spec(self) -> str:
        """The name of the op, which its variants share."""
        return self.contract.outputs.__module__.rpartition(".")[2]

    @property
    def coverage(self) -> Coverage:
        return _coverage(self.contract.outputs.__module__)

    def cases(self, among: Sequence[Env]) -> list[Case]:
        """Small ones first. Those for one SoC do not depend on the other SoCs."""
        cases: list[Case] = []
        for soc in dict.fromkeys(env.soc for env in among):
            envs = [env for env in among if env.soc == soc]
            draw = functools.partial(self._draw, envs)
            cases += draw() if self.store is None else self.store.cases(self.name, envs, draw)
        return sorted(cases, key=lambda case: case.order)

    def _draw(self, envs: Sequence[Env]) -> list[Case]:
        known = opinfo.known_calls(self.contract) if opinfo.applies(self.contract) else ()
        return draw_cases(self.contract, envs, coverage=self.coverage, known=known)

    def plan(self, case: Case) -> Plan:
        return _plan(self, case)

    def outputs_need_the_device(self, case: Case) -> bool:
        """Whether the steps give the outputs, and to do so read what a fake does not have."""
        errors = (self.plan(case).error, self.plan_without_values(case).error)
        return any(isinstance(error, RuleError) and isinstance(error.cause, PlanEnds) for error in errors)

    def has_plain_fake(self, case: Case) -> bool:
        """Whether meta tensors give the call's fake. They have no symbols, and cannot choose a device for it."""
        return names_a_device(self.contract, case.args) and not needs_tracing(self.plan_without_values(case).outputs)

    def plan_without_values(self, case: Case) -> Plan:
        """What can be said of the call from its shapes alone, which is all that a fake has."""
        if all(tensor.value is None for tensor in case.tensors):
            return self.plan(case)

        def without_value(tensor: Sample) -> Sample:
            return tensor if tensor.is_number else tensor.changed(value=None)

        return self.contract.plan(case.env, *(with_tensors_changed(arg, without_value) for arg in case.args))

    @functools.cached_property
    def mutated(self) -> list[str]:
        """The arguments that the op writes to, out= targets included."""
        return [declared.name for declared in self.contract.inputs if declared.mutated]

    @functools.cached_property
    def positional(self) -> list[str]:
        return [declared.name for declared in self.contract.inputs if not declared.keyword and not declared.target]

    @functools.cached_property
    def keywords(self) -> list[str]:
        """The arguments that are passed by name, out= targets included."""
        return [declared.name for declared in self.contract.inputs if declared.keyword or declared.target]

    @functools.cached_property
    def target_names(self) -> list[str]:
        return list(self.contract.target_names)

    def targets(self, case: Case) -> list[Sample]:
        """The call's out= arguments."""
        return samples(arg for declared, arg in zip(self.contract.inputs, case.args, strict=True) if declared.target)

    def inputs(self, values: Values) -> Values:
        """The values of the spec's own inputs, which the out= targets are not."""
        return {declared.name: values[declared.name] for declared in self.contract.inputs if not declared.target}

    def in_canonical_form(self, values: Values, results: Values) -> Values:
        """The results of a call with these `values`, in the one form that every right answer shares.

        A result that has no such form for this call becomes None.
        """
        if self.canonical is None:
            return results
        outputs = {name: _on_cpu(results[name]) for name in self.contract.output_names if results.get(name) is not None}
        changed = self.canonical(**self.inputs(values), **outputs)
        return results | {name: changed[name] for name in outputs}

    def call(self, values: Values, overload: Any = None) -> Values:
        """Calls this op, or another with the same arguments, and gives its outputs and the inputs that it mutates."""
        overload = overload or self.op.overload
        args = [values[name] for name in self.positional]
        return self.named(values, overload(*args, **self._keywords_for(overload, values)))

    def named(self, values: Values, results: Any) -> Values:
        """What a call with these `values` has returned and mutated, by name."""
        names, targets = self.contract.output_names, self.target_names
        if not names:
            results = ()
        elif not self.contract.returns_outputs:
            results = (values[self.contract.inputs[0].name],)
        elif results is None and targets:  # Another op may return none of the tensors that it writes.
            results = [values[name] for name in targets]
        elif not isinstance(results, (tuple, list)) or (len(names) == 1 and self.contract.output_types[0].is_list):
            results = (results,)
        mutated = {name: values[name] for name in self.mutated if name not in targets}
        return mutated | dict(zip(names, results, strict=True))

    def _keywords_for(self, overload: Any, values: Values) -> Values:
        """Another op may name the tensors that it writes otherwise, and may take several as one list."""
        if not self.keywords:
            return {}
        slots = overload._schema.arguments
        known = {slot.name for slot in slots}
        target_names = self.target_names
        kwargs = {name: values[name] for name in self.keywords if name not in target_names}
        targets = [values[name] for name in target_names]
        targets += [kwargs.pop(name) for name in self.mutated if name in kwargs and name not in known]
        if not targets:
            return kwargs
        free = [slot for slot in slots if slot.kwarg_only and slot.name not in kwargs]
        if len(free) == 1 and isinstance(free[0].type, torch.ListType):
            return kwargs | {free[0].name: targets}
        return kwargs | {slot.name: target for slot, target in zip(free[-len(targets) :], targets, strict=True)}

    def text(self, case: Case) -> str:
        """The call as a report writes it."""
        return _text(self, case)

    def show(self, case: Case) -> str:
        """The lines of a report that say which call is meant."""
        return f"\n  call: {self.text(case)}\n  on: {self.where(case.env)}"

    def where(self, env: Env) -> str:
        where = [str(env.soc)]
        if env.jit:
            where.append("JIT on")
        if hidden := env.missing & hideable(self.contract):
            where.append(f"without {', '.join(sorted(hidden))}")
        if env.cann != Env().cann:
            where.append(f"CANN {env.cann}")
        for option in sorted(env.options ^ Env().options):
            where.append(f"{option} {'on' if option in env.options else 'off'}")
        return ", ".join(where)


@functools.lru_cache(maxsize=1024)
def _plan(form: FormUnderTest, case: Case) -> Plan:
    """Most checks of a case ask for its plan."""
    return form.contract.plan(case.env, *case.args)


@functools.lru_cache(maxsize=16)
def _text(form: FormUnderTest, case: Case) -> str:
    return format_call(form.contract, case.args)


def _on_cpu(result: Any) -> Any:
    if isinstance(result, list):
        return [_on_cpu(item) for item in result]
    return result.cpu() if isinstance(result, torch.Tensor) else result


@functools.cache
def _coverage(module: str) -> Coverage:
    return Coverage(sys.modules[module])


def find_overload(namespace: str, name: str) -> Any:
    """The overload of this name among `torch.ops`, or None."""
    op, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), op, None), overload or "default", None)


def default_of(slot: Any) -> str:
    """The default of an argument of a schema, in one spelling."""
    if not slot.has_default_value():
        return "required"
    value = slot.default_value
    return repr(float(value) if type(value) is int and "float" in str(slot.type) else value)
