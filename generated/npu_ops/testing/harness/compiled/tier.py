"""The compile tier: `torch.compile(fullgraph=True, dynamic=True)` against eager, forward and backward."""

from __future__ import annotations

import contextlib
import importlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.device import using_env
from ...cases.case import Case, is_small
from ...cases.choices import without_axes
from ...cases.outputs import has_open_size
from ..common import gradients, tensors
from ..common.backward_plans import backward_plans
from ..common.checking import run_cases
from ..common.compare import hold_to_values
from ..common.declared import signature, written
from ..common.devices import Hardware
from ..common.expectations import expected, in_device_terms, is_traceable
from ..common.form import FormUnderTest, Values
from ..common.options import options_of
from ..results import Failure, Outcome, ProblemKind, Result
from . import sizes

MAX_CANDIDATES = 6  # cases that are weighed for compiling
ENOUGH_AXES = 4  # a case with more is no better
MAX_VALUES = 3  # new values of one size


def check(form: FormUnderTest, cases: list[Case], result: Result, device: Hardware | None) -> None:
    """Runs one case: of those that show wrong arithmetic well and run here, the one with most sizes to vary."""
    if form.op.reference is None and device is None:
        result.skipped = "it has no reference"
        return
    cases = [replace(case, env=device.env) if device else case for case in cases if case.valid]
    cases.sort(
        key=lambda case: (
            not is_small(case.args),
            form.plan(case).handed_to_aten,
            case.degeneracy,
            -case.breadth,
            -_rank(case),
        )
    )
    usable = [case for case in cases if not case.is_empty and _runs(form, case, device)]
    usable = [case for case in usable if _wanted(form, case, device)] or usable
    if not usable:
        resizes_targets = form.target_names and any(has_open_size(form.plan(case).outputs) for case in cases)
        why = "PyTorch cannot trace an out= call whose sizes depend on values"
        result.skipped = why if resizes_targets else "no case gives values here"
        return
    variable = filter(None, (_variable(form, case, device) for case in usable))
    chosen = max(itertools.islice(variable, MAX_CANDIDATES), key=partial(_merit, form, device), default=usable[0])
    with options_of(chosen.env, form.contract) if device else contextlib.nullcontext():
        run_cases(form, [chosen], partial(_check_case, form, device, result), result, shrink=False)


def _rank(case: Case) -> int:
    return min(max((tensor.ndim for tensor in case.tensors), default=0), ENOUGH_AXES)


def _variable(form: FormUnderTest, case: Case, device: Hardware | None) -> Case | None:
    """A call like this one whose sizes can be changed, with as few as possible at 0 or 1."""
    found = sizes.drawn_again(form, case)
    if found is None or found.is_empty or not _runs(form, found, device):
        return None
    for size in sizes.of(form, found):
        if size.value < sizes.LEAST and size in sizes.of(form, found):
            found = next((other for other in sizes.changed(form, found, size) if _runs(form, other, device)), found)
    return found


def _merit(form: FormUnderTest, device: Hardware | None, case: Case) -> tuple[bool, int, int]:
    variable = [size for size in sizes.of(form, case) if any(sizes.alike(form, case, size))]
    return bool(_wanted(form, case, device)), len({size.axis.choice for size in variable}), len(variable)


def _works(plan: Plan, device: Hardware | None) -> bool:
    return device is None or device.gives_values(plan)


def _runs(form: FormUnderTest, case: Case, device: Hardware | None) -> bool:
    if not is_traceable(form, case) or not _works(form.plan(case), device):
        return False
    targets = form.targets(case)
    if form.contract.kind is FormKind.OUT and any(target.layout for target in targets):
        return False  # Dynamo refuses an out= tensor that is not contiguous
    return form.op.reference is None or expected(form, case, tensors.make(form, case)) is not None


def _wanted(form: FormUnderTest, case: Case, device: Hardware | None) -> tuple[str, ...]:
    """The inputs to differentiate, if the backward can run here."""
    traced = form.contract.kind is FormKind.FUNCTIONAL and gradients.applies(form)
    plans = backward_plans(form, case, tensors.make(form, case)) if traced else None
    if plans is None or not all(_works(plan, device) for plan in plans):
        return ()
    return tuple(
        name for name in next(iter(gradients.subsets(form, case)), ()) if name not in form.mutated
    )  # A leaf may not be mutated.


def _check_case(form: FormUnderTest, device: Hardware | None, result: Result, case: Case) -> Outcome:
    dynamo = importlib.import_module("torch._dynamo")
    dynamo.reset()
    counter = importlib.import_module("torch._dynamo.testing").CompileCounterWithBackend("aot_eager")
    wanted = _wanted(form, case, device)
    compiled = _compile(form, case, "npu" if device else "cpu", wanted, counter)
    # Otherwise sizes that happen to be equal in the first call are assumed to stay so.
    no_duck_shapes = importlib.import_module("torch.fx.experimental._config").patch(use_duck_shape=False)
    # The harness keeps the graph after a backward pass, which a backward that reuses its saved tensors forbids.
    no_donation = importlib.import_module("torch._functorch.config").patch(donated_buffer=False)
    # In newer releases of torch, `fullgraph` implies these.
    by_values = dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True)
    with no_duck_shapes, no_donation, by_values, dynamo.config.patch(recompile_limit=256):

        def compiles(call: Case) -> bool:
            graphs = counter.frame_count
            _compare(form, call, device, wanted, compiled)
            return bool(counter.frame_count > graphs)

        if not compiles(case):
            raise Failure(ProblemKind.COMPILE, "torch.compile made no graph, so nothing was compiled")
        _vary_sizes(form, case, device, result, compiles)
    if any(result.sizes.values()):
        result.counts[Outcome.RESIZED] += 1
    if wanted:
        result.counts[Outcome.MATCHED_GRADIENTS] += 1
    return Outcome.COMPILED


def _vary_sizes(
    form: FormUnderTest, case: Case, device: Hardware | None, result: Result, compiles: Callable[[Case], bool]
) -> None:
    """Notes which sizes can change without a new graph. `compiles` checks a call, and says whether it made one."""
    constant: dict[str, set[str]] = {}  # each with the sizes that changed together with it
    result.sizes = dict.fromkeys(without_axes(case.choices), False)
    for size in sizes.of(form, case):
        # A gradient's own branch costs one more graph. A size that was made constant costs one for every value.
        tried = []
        graphs = 0
        for other in itertools.islice(_resized(form, case, size, device), MAX_VALUES):
            tried.append(other)
            if not compiles(other):
                break
            graphs += 1
        result.sizes[size.name] = bool(tried) and graphs == 0
        if graphs > 1 and graphs == len(tried):
            constant[size.name] = sizes.differing(form, case, tried[0])
    if constant:
        # A size that changes only together with a constant one is not to blame.
        blamed = [name for name, own in constant.items() if not any(other < own for other in constant.values())]
        message = f"tracing makes {' and '.join(blamed)} constant, so torch.compile compiles again for every value"
        raise Failure(ProblemKind.RECOMPILE, message)


def _compile(
    form: FormUnderTest, case: Case, device: str, wanted: tuple[str, ...], backend: Any
) -> Callable[[Values], Values]:
    # Dynamo traces `graph`, so that reads only plain values.
    overload, names = form.op.overload, form.contract.output_names
    positional, keywords = form.positional, form.keywords
    mutated = [name for name in form.mutated if name not in form.target_names]
    written_list = None if form.contract.returns_outputs else form.contract.inputs[0].name
    symbolic = sizes.symbolic_inputs(form)
    first = tensors.place(form, case, tensors.make(form, case), device)
    fixed = {name: x for name, x in first.items() if not tensors.flat(x) and name not in symbolic}

    @torch.compile(backend=backend, fullgraph=True, dynamic=True)
    def graph(given: Values) -> Values:
        # A tensor computed inside the graph does not require grad when the backward is traced.
        inner = {name: _computed(x) if name in wanted else x for name, x in given.items()}
        values = {**fixed, **inner}
        results = overload(*[values[name] for name in positional], **{name: values[name] for name in keywords})
        results = results if written_list is None else values[written_list]
        results = results if isinstance(results, tuple) else (results,)
        # Not by `zip`, which torch 2.7 traces as strict even when it is told otherwise.
        outputs = {name: results[position] for position, name in enumerate(names)}
        return {**{name: values[name] for name in mutated}, **outputs}

    return lambda given: graph({name: value for name, value in given.items() if name not in fixed})


def _computed(value: Any) -> Any:
    if isinstance(value, list):
        return [_computed(item) for item in value]
    return None if value is None else value * 1


def _compare(
    form: FormUnderTest,
    case: Case,
    device: Hardware | None,
    wanted: tuple[str, ...],
    compiled: Callable[[Values], Values],
) -> None:
    values = tensors.make(form, case)
    values = in_device_terms(form, case, values) if device else values

    def run(call: Callable[[Values], Values]) -> Values:
        given = tensors.place(form, case, values, "npu" if device else "cpu", wanted)
        with using_env(case.env):
            results = call(given)
            grads = gradients.backward(form, case, given, wanted, results)[0] if wanted else {}
        return written(form, form.plan(case), results) | grads

    traced, eager = run(compiled), run(form.call)
    for name in eager:
        got, want = signature(traced.get(name)), signature(eager[name])
        if got != want:
            raise Failure(ProblemKind.COMPILE, f"compiled and eager code give {name} as {got} and {want}")
    hold_to_values(form, traced, eager, values, ProblemKind.COMPILE, "compiled and eager code")


def _resized(form: FormUnderTest, case: Case, size: sizes.Size, device: Hardware | None) -> Iterator[Case]:
    return (other for other in sizes.alike(form, case, size) if _runs(form, other, device))
