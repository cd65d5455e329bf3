"""The compile tier: `torch.compile(fullgraph=True, dynamic=True)` against eager, forward and backward."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from . import cpu, gradients, runner, tensors
from .compare import hold_to_values, signature, written
from .device import in_device_terms
from .devices import Hardware
from .form import Form, Values
from .results import Failure, Result
from .subject import calls, contracts, drawing, package, picks


def check(form: Form, cases: list[drawing.Case], result: Result, device: Hardware | None) -> None:
    """Runs the case with the most tensors, among those that show wrong arithmetic well, run here and can grow."""
    if form.op.reference is None and device is None:
        result.skipped = "it has no reference"
        return
    cases = [replace(case, env=device.env) if device else case for case in cases if case.valid]
    cases.sort(key=lambda case: (case.degeneracy, -len(calls.samples(case.args))))
    usable = [case for case in cases if case.degeneracy < drawing.EMPTY and _runs(form, case, device)]
    usable = [case for case in usable if _wanted(form, case, device)] or usable
    chosen = next((case for case in usable if _resized(form, case, device)), None) or next(iter(usable), None)
    if chosen is None:
        result.skipped = "no case gives values here"
        return
    runner.run(form, [chosen], partial(_check_case, form, device, result), result, shrink=False)


def _works(plan: contracts.Plan, device: Hardware | None) -> bool:
    return device is None or (plan.error is None and not plan.hand_written and not device.without_model(plan))


def _runs(form: Form, case: drawing.Case, device: Hardware | None) -> bool:
    if not cpu.is_plain(form, case) or not _works(form.plan(case), device):
        return False
    targets = [arg for input, arg in zip(form.contract.inputs, case.args, strict=True) if input.target]
    if form.contract.kind == "out" and any(target.layout for target in targets):
        return False  # Dynamo refuses an out= tensor that is not contiguous
    return form.op.reference is None or cpu.expected(form, case, tensors.make(form, case)) is not None


def _wanted(form: Form, case: drawing.Case, device: Hardware | None) -> tuple[str, ...]:
    """The inputs to differentiate, if the backward can run here."""
    traced = form.contract.kind == "functional" and gradients.applies(form)
    plans = gradients.plans(form, case, tensors.make(form, case)) if traced else None
    if plans is None or not all(_works(plan, device) for plan in plans):
        return ()
    return next(iter(gradients.subsets(form, case)), ())


def _check_case(form: Form, device: Hardware | None, result: Result, case: drawing.Case) -> str:
    dynamo = importlib.import_module("torch._dynamo")
    dynamo.reset()
    counter = importlib.import_module("torch._dynamo.testing").CompileCounterWithBackend("aot_eager")
    wanted = _wanted(form, case, device)
    compiled = _compile(form, case, wanted, counter)
    # Otherwise sizes that happen to be equal in the first call are assumed to stay so.
    with importlib.import_module("torch.fx.experimental._config").patch(use_duck_shape=False):
        _compare(form, case, device, wanted, compiled)
        graphs = counter.frame_count  # A float argument makes the first call trace twice.
        other = _resized(form, case, device)
        if other is not None:
            _compare(form, other, device, wanted, compiled)
            if counter.frame_count > graphs:
                call = calls.format_call(form.contract, other.args)
                raise Failure("recompile", f"torch.compile compiles again for other sizes: {call}")
            result.counts["resized"] += 1
    result.counts["gradients"] += bool(wanted)
    return "compiled"


def _compile(form: Form, case: drawing.Case, wanted: tuple[str, ...], backend: Any) -> Callable[[Values], Values]:
    overload, inputs, names = form.op.overload, form.contract.inputs, form.contract.output_names
    positional = [input.name for input in inputs if not input.keyword and not input.target]
    keywords = [input.name for input in inputs if input.name not in positional]
    mutated = [input.name for input in inputs if input.mutated and not input.target]
    fixed = {name: value for name, value in tensors.make(form, case).items() if not tensors.flat(value)}

    @torch.compile(backend=backend, fullgraph=True, dynamic=True)
    def graph(given: Values) -> Values:
        # A tensor computed inside the graph does not require grad when the backward is traced.
        inner = {name: x * 1 if name in wanted and isinstance(x, torch.Tensor) else x for name, x in given.items()}
        values = {**fixed, **inner}
        results = overload(*[values[name] for name in positional], **{name: values[name] for name in keywords})
        results = results if isinstance(results, tuple) else (results,)
        return {**{name: values[name] for name in mutated}, **dict(zip(names, results, strict=False))}

    return lambda given: graph({name: value for name, value in given.items() if name not in fixed})


def _compare(
    form: Form,
    case: drawing.Case,
    device: Hardware | None,
    wanted: tuple[str, ...],
    compiled: Callable[[Values], Values],
) -> None:
    values = tensors.make(form, case)
    values = in_device_terms(form, case, values) if device else values
    runs = []
    for call in (compiled, form.call):
        given = tensors.place(form, case, values, "npu" if device else "cpu", wanted)
        with package.using_env(case.env):
            results = call(given)
            grads = gradients.backward(form, case, given, wanted, results)[0] if wanted else {}
        runs.append(written(form, form.plan(case), results) | grads)
    for name, eager in runs[1].items():
        shown = [tensors.each(value, signature) for value in (runs[0].get(name), eager)]
        if shown[0] != shown[1]:
            raise Failure("compile", f"compiled and eager code give {name} as {shown[0]} and {shown[1]}")
    hold_to_values(form, runs[0], runs[1], values, "compile", "compiled and eager code")


def _resized(form: Form, case: drawing.Case, device: Hardware | None) -> drawing.Case | None:
    """The same call with one size changed, as a new batch size changes it."""

    def outline(call: drawing.Case) -> list[Any]:
        coverage = form.coverage
        coverage.trail.clear()
        coverage.contracts[form.name].infer(call.env, call.args)
        tensors = [(x.dtype, x.layout, [min(size, 2) for size in x.shape]) for x in calls.samples(call.args)]
        return [tensors, [arg for arg in call.args if not calls.samples([arg])], list(coverage.trail)]

    for choices in picks.larger(case.choices):
        other = drawing.redraw(form.contract, case.env, choices)
        if other and other.size > case.size and outline(other) == outline(case) and _runs(form, other, device):
            return other
    return None
