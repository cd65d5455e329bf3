"""Host time per call of every form in the catalogue, against torch_npu's op. It runs under `opspec sim`.

Name ops to time only those. Kernels return at once, and the extension checks each call's domain.
"""

from __future__ import annotations

import runpy
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch_npu
from measure import per_call, row

import npu_ops
from npu_ops.runtime.contracts.kinds import FormKind
from npu_ops.testing.cases.case import Case
from npu_ops.testing.harness.common import tensors
from npu_ops.testing.harness.common.form import FormUnderTest, find_overload
from opspec.sim import session

CALLS_TRIED = 10
Work = Callable[[FormUnderTest, Case, Any], Callable[[], object]]  # what to time, for a call and an overload


class Call(NamedTuple):
    args: list[Any]
    kwargs: dict[str, Any]

    def of(self, function: Callable[..., Any]) -> Callable[[], Any]:
        return lambda: function(*self.args, **self.kwargs)


def forms(ops: list[str]) -> Iterator[FormUnderTest]:
    for op in ops or npu_ops.ops.NAMES:
        yield from runpy.run_path(str(Path(npu_ops.__file__).parents[1] / "tests" / f"test_{op}.py"))["FORMS"]


def can_be_timed(form: FormUnderTest, case: Case) -> bool:
    plan = form.plan(case)
    waits = plan.waits or any(launch.resized for launch in plan.launches)  # an idle kernel gives nothing to wait for
    return case.valid and not (case.is_empty or plan.hand_written or waits)


def oddness(form: FormUnderTest, case: Case) -> tuple[int, ...]:
    """Least for a call like most of a model's: generated steps take it, with few tensors, all of them dense."""
    plan = form.plan(case)
    odd_tensors = sum(bool(each.layout or each.format != "ND" or each.is_cpu_scalar) for each in case.tensors)
    return plan.error is not None, plan.handed_to_aten, odd_tensors, case.degeneracy, len(case.tensors)


def call_of(form: FormUnderTest, case: Case, overload: Any, grads: tuple[str, ...] = ()) -> Call:
    """The arguments as a user would pass them to this overload: with no default at the end."""
    values = tensors.place(form, case, tensors.make(form, case), "npu", grads)
    recorded: list[Call] = []

    class Recorder:
        _schema = overload._schema

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            recorded.append(Call(list(args), kwargs))
            return overload(*args, **kwargs)

    form.call(values, Recorder())
    args, kwargs = recorded[0]
    inputs = {each.name: (each, arg) for each, arg in zip(form.contract.inputs, case.args, strict=True)}
    at_default = {
        name for name, (each, arg) in inputs.items() if type(arg) is type(each.default) and arg == each.default
    }
    while args and form.positional[len(args) - 1] in at_default:
        args.pop()
    return Call(args, {name: value for name, value in kwargs.items() if name not in at_default})


def kernels_of(work: Callable[[], object]) -> list[str]:
    with session.record(values=False, refusals=False, models=False) as launches:
        work()
    return [launch.kernel for launch in launches]


def forward_only(form: FormUnderTest, case: Case, overload: Any) -> Callable[[], object]:
    return call_of(form, case, overload).of(overload)


def common_case(form: FormUnderTest, vendors: Any, work: Work) -> tuple[Case | None, str]:
    """The least odd call for which both ops launch the same kernels, or else one with how they differ."""
    found: tuple[Case | None, str] = None, "its calls wait for the device, or reach hand-written code"
    cases = [case for case in form.cases([session.env()]) if can_be_timed(form, case)]
    for case in sorted(cases, key=lambda case: oddness(form, case))[:CALLS_TRIED]:
        try:
            with session.record(values=False, refusals=False, models=False):
                calls = [work(form, case, each) for each in (form.op.overload, vendors)]
            ours, theirs = map(kernels_of, calls)
        except RuntimeError as error:
            found = found if found[0] else (None, str(error).splitlines()[0])
            continue
        if not ours:
            continue
        if ours == theirs:
            return case, ""
        found = found if found[0] else (case, f" (it launches {' and '.join(ours)}, against {' and '.join(theirs)})")
    return found


def with_backward(form: FormUnderTest, case: Case, overload: Any) -> Callable[[], object]:
    call = call_of(form, case, overload, form.op.gradients)
    forward = call.of(overload)
    sources = [tensor for tensor in tensors.flat([call.args, call.kwargs]) if tensor.requires_grad]
    position = form.contract.output_names.index(form.op.differentiable[0])
    is_one_of_several = len(form.contract.output_names) > 1

    def output() -> Any:
        return forward()[position] if is_one_of_several else forward()

    grad = tensors.each(output(), torch.ones_like)
    return lambda: torch.autograd.grad(output(), sources, grad, allow_unused=True)


def time_the_backward(form: FormUnderTest, vendors: Any) -> None:
    case, note = common_case(form, vendors, with_backward)
    if case is None:
        print(f"The backward pass of `{form.name}` is not timed: {note}", file=sys.stderr)
        return
    with session.idle():
        times = per_call(*(with_backward(form, case, each) for each in (form.op.overload, vendors)))
    row(f"`{form.name}`, forward and backward{note}", times["ours"], times["other"], 1.05)


def summary(work: str, times: dict[str, dict[str, float]], pick: Callable[[list[float]], float], target: float) -> None:
    ratios = {name: each["ours"] / each["other"] for name, each in times.items()}
    chosen = pick(list(ratios.values()))
    name = next(name for name, ratio in ratios.items() if ratio == chosen)
    row(f"{work} of {len(times)}, which is `{name}`", times[name]["ours"], times[name]["other"], target)


def main(ops: list[str]) -> None:
    # Waking autograd's thread takes longer than either op, and varies more.
    torch.autograd.set_multithreading_enabled(False)
    through_torch_ops, direct = {}, {}
    for form in forms(ops):
        name, ours = form.name, form.op.overload
        vendors = find_overload(form.contract.vendor, name)
        case, note = (None, "torch_npu has no such op") if vendors is None else common_case(form, vendors, forward_only)
        if case is None:
            print(f"`{name}` is not timed: {note}", file=sys.stderr)
            continue
        with session.idle():
            our_call, their_call = call_of(form, case, ours), call_of(form, case, vendors)
            times = through_torch_ops[name] = per_call(our_call.of(ours), their_call.of(vendors))
            row(f"`{name}` through `torch.ops`{note}", times["ours"], times["other"], 1.1)
            op, _, _ = name.partition(".")
            if form.contract.vendor == "npu":
                times = direct[name] = per_call(
                    our_call.of(getattr(npu_ops, op)), their_call.of(getattr(torch_npu, op))
                )
                row(f"`npu_ops.{op}`, against `torch_npu.{op}`", times["ours"], times["other"])
        if form.op.gradients and form.contract.kind is FormKind.FUNCTIONAL:
            time_the_backward(form, vendors)
    summary("Through `torch.ops`, the worst", through_torch_ops, max, 1.1)
    if direct:
        summary("`npu_ops.<op>` against `torch_npu.<op>`, the median", direct, statistics.median_high, 0.7)


if __name__ == "__main__":
    main(sys.argv[1:])
