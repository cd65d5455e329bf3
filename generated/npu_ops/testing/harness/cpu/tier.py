"""The CPU tier: the reference against its oracle, the fake against the reference, errors, and opcheck."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from functools import partial

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.rules import is_floating, itemsize
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import describe_with_values
from ....target.env import Env
from ...cases.case import Case
from ..common import gradients, tensors
from ..common.checking import explain_error, run_cases
from ..common.compare import defined, first_line, hold_to_contract, hold_to_values, signature, tested, written
from ..common.form import FormUnderTest, Values, find_overload
from ..common.tolerances import exactly
from ..results import Failure, Outcome, Problem, Result, Rule, Watch, no_values
from ..static import narrowness, reach


def check(form: FormUnderTest, cases: list[Case], result: Result, watch: Watch) -> None:
    computed: list[Case] = []  # the calls that the reference gave values for

    def check_case(case: Case) -> Outcome:
        with watch(form.name + form.show(case)):
            return _check_case(form, case, result, computed)

    result.limit = "no reference" if form.op.reference is None else "no oracle" if form.oracle is None else ""
    reach.check_steps(form, cases, result)
    narrowness.check(form, cases, result)
    cases = distinct(cases)
    run_cases(form, cases, check_case, result)
    if not any(case.valid for case in cases):
        message = f"{form.name}: no call that was drawn passes the checks and the domain"
        result.failures.append(
            Problem(Rule.NO_CASE, message, "give the spec `examples`, or `sizes` for its dimensions")
        )
    if result.failures or form.op.reference is None:
        return
    if result.uncompared:
        result.failures.append(no_values(form.name, result.uncompared))
    elif form.oracle is not None and not result.counts[Outcome.MATCHED_ORACLE]:
        result.failures.append(Problem(Rule.NO_CASE, f"{form.name}: the oracle gives a value for no case"))
    good = sorted((case for case in computed if not case.is_empty), key=lambda case: case.degeneracy)
    if gradients.applies(form):
        gradients.on_cpu(form, good, result)
    good.sort(key=lambda case: (_has_float8(case), _leaves_unwritten(form, case)))
    plain = (case for case in good if is_plain(form, case) and not _gives_nan(form, case))
    run_cases(form, itertools.islice(plain, 1), partial(_opcheck, form), result, shrink=False)


def distinct(cases: list[Case]) -> list[Case]:
    """All cases of the default SoC, and those of others that add something."""
    default = Env().soc
    kept: list[Case] = []
    seen: set[object] = set()
    for case in sorted(cases, key=lambda case: (case.env.soc != default, case.degeneracy)):
        marks = {*case.traits, (case.env.soc, case.valid)}
        if case.env.soc == default or not marks <= seen:
            kept.append(case)
            seen |= marks
    return sorted(kept, key=lambda case: case.order)


def is_plain(form: FormUnderTest, case: Case) -> bool:
    """Whether PyTorch can trace the call: it neither resizes a target nor passes a tensor twice, and reads no value."""
    targets = form.targets(case)
    shapes = [output and output.shape for output in form.contract.infer(case.env, case.args)]
    fitting = all(t.same_as is None and t.shape == shape for t, shape in zip(targets[::-1], shapes[::-1], strict=False))
    if targets and any(declared.mutated and not declared.target for declared in form.contract.inputs):
        return False  # PyTorch cannot functionalize an out= op that also writes to an input.
    return fitting and not any(getattr(arg, "is_cpu_scalar", False) for arg in case.args)


def expected(form: FormUnderTest, case: Case, values: Values) -> Values | None:
    """The reference's results. None if the op has no reference, or if it is ATen's and ATen too refuses the call."""
    if form.op.reference is None:
        return None
    # A float written to an integer target may round either way, and ATen refuses to do it.
    narrowing = any(i.target and not values[i.name].is_floating_point() for i in form.contract.inputs)
    if narrowing and form.contract.vendor == "aten" and _aten(form, case, values) is None:
        return None
    with using_env(case.env), torch.no_grad():
        try:
            return form.call(tensors.place(form, case, values, "cpu"))
        except Exception as error:
            if form.contract.vendor == "aten" and _aten(form, case, values) is None:
                return None
            raise Failure(Rule.REFERENCE, f"the reference fails with {explain_error(error)}") from error


def _check_refusal(form: FormUnderTest, case: Case, values: Values) -> None:
    plan = form.plan(case)
    given = tensors.place(form, case, values, "meta")
    with must_raise(plan, str(plan.error), "the fake"), using_env(case.env), torch.no_grad():
        form.call(given)
    if form.op.reference is None:
        return
    # The reference sees the tensors' values too, and one that is out of range may be the first fault.
    given = tensors.place(form, case, values, "cpu")
    plan = form.contract.plan(case.env, *map(describe_with_values, given.values()))
    with must_raise(plan, str(plan.error), "the reference"), using_env(case.env), torch.no_grad():
        form.call(given)


def _check_case(form: FormUnderTest, case: Case, result: Result, computed: list[Case]) -> Outcome:
    values = tensors.make(form, case)
    plan = form.plan(case)
    if not case.valid:
        _check_refusal(form, case, values)
        return Outcome.RAISED

    given = tensors.place(form, case, values, "meta")
    with using_env(case.env), torch.no_grad():
        fakes = form.call(given)
    hold_to_contract(form, plan, given, fakes, "the fake")
    results = expected(form, case, values)
    if results is None:
        return Outcome.SHAPES_ONLY
    computed.append(case)
    for name in form.contract.output_names:
        real, fake = results[name], fakes[name]
        if signature(real) != signature(fake) or (real is not None and _strides(real) != _strides(fake)):
            found = " and ".join(f"{signature(x)} with strides {_strides(x)}" for x in (real, fake))
            raise Failure(Rule.FAKE, f"the reference and the fake give {name} as {found}")

    def with_oracle(values: Values, results: Values | None = None) -> tuple[Values, Values]:
        results = defined(case, written(form, plan, results or expected(form, case, values) or {}))
        truth = defined(case, _oracle(form, case, values, results))
        return form.in_canonical_form(values, results), form.in_canonical_form(values, truth)

    results, truth = with_oracle(values, results)
    compared = hold_to_values(form, results, truth, values, Rule.ORACLE, "the reference and the oracle", with_oracle)
    result.note_compared({f"{name} with the oracle's": done for name, done in tested(form, results, truth).items()})
    return Outcome.MATCHED_ORACLE if compared else Outcome.SHAPES_ONLY


def _strides(tensor: torch.Tensor | None) -> list[int]:
    """Those that have any effect."""
    if tensor is None or not tensor.numel():
        return []
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


@contextlib.contextmanager
def must_raise(plan: Plan, words: str, who: str) -> Iterator[None]:
    try:
        yield
    except (Failure, ChildProcessError):
        raise
    except Exception as error:
        # With only empty lists of tensors, the dispatcher refuses the call before the op sees it.
        if words not in str(error) and "There were no tensor arguments" not in str(error):
            raise Failure(Rule.ERROR, f"{who} raises `{first_line(error)}`; the contract says `{plan.error}`") from None
    else:
        raise Failure(Rule.ERROR, f"{who} does not raise; the contract says `{plan.error}`")


def _oracle(form: FormUnderTest, case: Case, values: Values, results: Values) -> Values:
    if form.oracle is None:
        return {}
    if isinstance(form.oracle, str):
        # Some of ATen's CPU kernels divide by an empty size, and that kills the process.
        return _aten_oracle(form, case, values, results) if not case.is_empty else {}
    leaves = tensors.each(tensors.widened(form.inputs(values)), lambda x: x.requires_grad_(x.is_floating_point()))
    try:
        with using_env(case.env), torch.enable_grad():
            return form.oracle(**leaves)
    except Exception as error:
        if case.is_empty:  # Many of torch's functions refuse empty tensors.
            return {}
        raise Failure(Rule.ORACLE, f"the oracle fails with {explain_error(error)}") from error


def _aten_oracle(form: FormUnderTest, case: Case, values: Values, results: Values) -> Values:
    # Where ATen has no value it gives an empty tensor, and the vendor an unused one.
    truth = {
        name: value
        for name, value in (_aten(form, case, tensors.widened(values)) or {}).items()
        if isinstance(results.get(name), torch.Tensor) and value is not None and value.numel() and results[name].numel()
    }
    narrow = _aten(form, case, values) or {}
    for name, value in truth.items():
        ours, theirs = results[name], narrow.get(name)
        # The vendor rightly keeps statistics and the gradients of weights in float32.
        wider = theirs is not None and theirs.is_floating_point() and ours.dtype == torch.float32
        if ours.shape != value.shape or (theirs is not None and theirs.dtype != ours.dtype and not wider):
            shown = signature(value if theirs is None else theirs)
            raise Failure(Rule.ORACLE, f"the spec gives {name} as {signature(ours)}, and ATen as {shown}")
    return truth


def _aten(form: FormUnderTest, case: Case, values: Values) -> Values | None:
    """None if ATen refuses the call."""
    overload = find_overload("aten", form.name)
    if overload is None:
        raise Failure(Rule.ORACLE, f"ATen has no op named {form.name}")
    try:
        return form.call(tensors.place(form, case, values, "cpu", grads=()), overload)
    except (RuntimeError, IndexError, ValueError, TypeError):
        return None


def _gives_nan(form: FormUnderTest, case: Case) -> bool:
    """opcheck takes two NaNs for different."""
    results = expected(form, case, tensors.make(form, case)) or {}
    return any(exactly(x).isnan().any() for x in tensors.flat(results))


def _has_float8(case: Case) -> bool:
    return any(is_floating(x.dtype) and itemsize(x.dtype) == 1 for x in case.tensors)


def _leaves_unwritten(form: FormUnderTest, case: Case) -> bool:
    """opcheck sends a gradient to every differentiable output, which is an error for one that holds no value."""
    outputs = zip(form.contract.output_names, form.plan(case).outputs, strict=False)
    return any(name in form.op.differentiable and output and not output.written for name, output in outputs)


def _has_output_without_gradient(form: FormUnderTest, case: Case) -> bool:
    """opcheck differentiates every output that requires grad, and that raises for one that the backward leaves out."""
    covered = (*form.op.differentiable, *form.op.non_differentiable, *form.contract.aliases)
    outputs = zip(form.contract.output_names, form.plan(case).outputs, strict=True)
    return any(output and is_floating(output.dtype) and name not in covered for name, output in outputs)


def _opcheck(form: FormUnderTest, case: Case) -> Outcome:
    values = tensors.make(form, case)
    traced = (
        form.contract.kind is FormKind.FUNCTIONAL and gradients.applies(form) and gradients.can_run(form, case, values)
    )
    traced = traced and not _leaves_unwritten(form, case) and not _has_output_without_gradient(form, case)
    mutated = [declared.name for declared in form.contract.inputs if declared.mutated]  # which may not be leaves
    grads = [name for name in form.op.gradients if traced and name not in mutated]
    given = tensors.place(form, case, values, "cpu", grads)
    args = tuple(
        given[declared.name] for declared in form.contract.inputs if not declared.keyword and not declared.target
    )
    kwargs = {
        declared.name: given[declared.name] for declared in form.contract.inputs if declared.keyword or declared.target
    }
    tests = ["test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
    # This one looks for undeclared writes with `torch.allclose`, which has no kernel for 8-bit floats.
    if not _has_float8(case):
        tests.append("test_schema")
    with using_env(case.env):
        verdicts = torch.library.opcheck(form.op.overload, args, kwargs, test_utils=tests, raise_exception=False)
    for test, verdict in verdicts.items():
        if isinstance(verdict, Exception):
            raise Failure(Rule.OPCHECK, f"opcheck's {test} fails with {explain_error(verdict)}")
    return Outcome.PASSED_OPCHECK
