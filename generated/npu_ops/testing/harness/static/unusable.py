"""What a spec offers and no call can use: a default, an example or an output.

Cases are drawn from the domain, so they step around each of these without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....runtime.contracts.errors import DomainError, InputAspect
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.signature import REQUIRED
from ....target.env import Env
from ...cases.case import Case, is_admitted
from ...cases.changes import replaced
from ...cases.drawing import example_arguments
from ...cases.outputs import holds_values
from ..common.form import FormUnderTest
from ..results import Problem, ProblemKind


def problems(form: FormUnderTest, cases: Sequence[Case], envs: Sequence[Env]) -> list[Problem]:
    """`cases` and `envs` are those of every SoC. An overload's variants share all this with its functional form."""
    valid = [case for case in cases if case.valid]
    if form.contract.kind is not FormKind.FUNCTIONAL or not valid:
        return []
    return [*_defaults(form, valid), *_examples(form, envs), *_outputs(form, valid)]


def _defaults(form: FormUnderTest, valid: Sequence[Case]) -> Iterator[Problem]:
    for position, declared in enumerate(form.contract.inputs):
        if declared.default is REQUIRED or declared.default is None:
            continue
        calls = [replace(case, args=replaced(case.args, position, declared.default)) for case in valid]
        if any(is_admitted(form.plan(call)) for call in calls):
            continue
        # With another value there, some of the calls fail an earlier statement of the domain.
        for call in calls:
            error = form.plan(call).error
            if isinstance(error, DomainError) and error.subject == (declared.name, InputAspect.RANGE):
                message = f"{form.name}: no call can leave out {declared.name}: {error}{form.show(call)}"
                remedy = "change the default or its `min` and `max`; if it is meant to raise, refuse it under `checks`"
                yield Problem(ProblemKind.DEFAULT, message, remedy, declared.name)
                break


def _examples(form: FormUnderTest, envs: Sequence[Env]) -> Iterator[Problem]:
    for text in form.contract.examples:
        calls = [Case(env, tuple(example_arguments(form.contract, text)), valid=False) for env in envs]
        plans = (form.plan(call) for call in calls)
        if all(isinstance(plan.error, DomainError) and not is_admitted(plan) for plan in plans):
            message = f"{form.name}: an example is outside the domain on every SoC: {form.plan(calls[0]).error}"
            remedy = "widen the domain, or correct the example; calls outside the domain are tested without one"
            yield Problem(ProblemKind.SPEC, message + form.show(calls[0]), remedy, text)


def _outputs(form: FormUnderTest, valid: Sequence[Case]) -> Iterator[Problem]:
    # A plan may have none: the device's worker may have drawn the case, and torch_npu replaces some of ATen's metas.
    outputs_by_call = [outputs for case in valid if (outputs := form.plan(case).outputs)]
    for name, outputs in zip(form.contract.output_names, zip(*outputs_by_call, strict=True), strict=False):
        if name not in form.unused_outputs and not any(map(holds_values, outputs)):
            message = f"{form.name}: no case has {name} present and written, so its values are untested"
            remedy = (
                "correct its `present_if` or `written_if`, or add such a call to `examples`; write `false` for never"
            )
            yield Problem(ProblemKind.NO_VALUES, message, remedy, name)
