"""An op's declared backward against float64 autograd of its reference, with random upstream gradients."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ....runtime.contracts.calls import samples
from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.rules import is_floating
from ....runtime.pytorch.device import describe, using_env
from ....runtime.pytorch.library import OPS
from ....runtime.pytorch.reference import compute
from ...cases.case import Case
from ..results import Failure, Outcome, Problem, Result, Rule
from . import tensors
from .checking import run_cases
from .compare import hold_to_values, written
from .form import FormUnderTest, Values

MAX_CPU_CASES = 24
_NOISE = 1e-9  # a float64 gradient below this is what rounding leaves of a zero

Subset = tuple[str, ...]  # the inputs that require grad in one call


def applies(form: FormUnderTest) -> bool:
    return bool(form.op.gradients) and form.op.reference is not None and form.contract.kind is not FormKind.OUT


def on_cpu(form: FormUnderTest, cases: Sequence[Case], result: Result) -> None:
    """The CPU tier's part, for valid cases that have elements."""
    cases = cases[:MAX_CPU_CASES]
    refusals: list[str] = []
    left_out: set[str] = set()

    def check_case(case: Case) -> Outcome:
        values = tensors.make(form, case)
        if not subsets(form, case):
            return Outcome.NO_BACKWARD
        with using_env(case.env):
            _hold_to_declarations(form, case, values)
            left_out.update(_inputs_left_out(form, case, values))
        planned = plan_or_refusal(form, case, values, subsets(form, case))
        if isinstance(planned, ContractError):
            refusals.append(str(planned))
            return Outcome.BACKWARD_REFUSED
        values = tensors.widened(values)
        alone = [each for each in single_inputs(form, case) if plans(form, case, values, [each]) is not None]
        outcome = check(form, case, values, "cpu", [*subsets(form, case), *alone])
        both = partial(_second_derivatives, form, case)
        whose = "when differentiated again, the declared backward and autograd of the reference"
        hold_to_values(form, *both(values), values, Rule.SECOND_DERIVATIVE, whose, both)
        return outcome

    run_cases(form, cases, check_case, result)
    if not result.failures and not result.counts[Outcome.MATCHED_GRADIENTS]:
        why = f"refuses every case: {refusals[0]}" if refusals else "gives a gradient for no case"
        result.failures.append(Problem(Rule.NO_CASE, f"{form.name}: the backward {why}"))
    for name in sorted(left_out):
        message = f"{form.name}: the outputs depend on {name}, but asking for its gradient raises"
        help = "list it in `backward`, or give it `differentiable: false`"
        result.warnings.append(Problem(Rule.NO_INPUT_GRADIENT, message, help, key=name))


def check(form: FormUnderTest, case: Case, values: Values, device: str, among: Sequence[Subset]) -> Outcome:
    """Tries each subset with a gradient for every output, and the first with one for each output alone."""
    trials = [(wanted, form.op.differentiable) for wanted in among]
    if len(form.op.differentiable) > 1:
        trials += [(among[0], (name,)) for name in form.op.differentiable]
    compared = False
    for wanted, used in trials:
        both = partial(_first_derivatives, form, case, device, wanted, used)
        whose = "the declared backward and autograd of the reference"
        compared |= hold_to_values(form, *both(values), values, Rule.GRADIENT, whose, both)
    return Outcome.MATCHED_GRADIENTS if compared else Outcome.NO_BACKWARD


def _first_derivatives(
    form: FormUnderTest, case: Case, device: str, wanted: Subset, used: Collection[str], values: Values
) -> tuple[Values, Values]:
    """Those of the op and of its reference, where only the `used` outputs have a gradient."""
    given = tensors.place(form, case, values, device, wanted)
    with using_env(case.env):
        outputs = {name: y for name, y in _outputs(form, case, forward(form, given)).items() if name in used}
        if not outputs:
            return {}, {}
        upstream = _random_like(outputs)
        actual = _grad(outputs, upstream, given, wanted)
        leaves, truth = _reference(form, values, wanted)
        expected = _grad(_shaped_like(outputs, truth), upstream, leaves, wanted)
    for name in wanted:
        if actual[name] is None and _is_nonzero(expected[name]):
            raise Failure(Rule.GRADIENT, f"the declared backward gives None for the gradient of {name}")
    return _labelled(actual, given), _labelled(expected, leaves)


def _second_derivatives(form: FormUnderTest, case: Case, values: Values) -> tuple[Values, Values]:
    """Those of the op and of its reference. There are none if either refuses."""
    wanted = subsets(form, case)[0]
    given = tensors.place(form, case, values, "cpu", wanted)

    def second(outputs: Values, leaves: Values) -> Values:
        upstream = _random_like(outputs)
        first = _labelled(_grad(outputs, upstream, leaves, wanted, create_graph=True), leaves)
        # The outputs are differentiated along with it, so that a zero is compared on their gradient's scale.
        return _labelled(_grad(outputs | first, upstream | _random_like(first), leaves, wanted), leaves)

    with using_env(case.env):
        outputs = _outputs(form, case, forward(form, given))
        try:
            actual = second(outputs, given)
        except (NotImplementedError, ContractError):
            return {}, {}
        leaves, truth = _reference(form, values, wanted)
        try:
            return actual, second(_shaped_like(outputs, truth), leaves)
        except RuntimeError:  # torch has no second derivative of some of its own functions
            return {}, {}


def _hold_to_declarations(form: FormUnderTest, case: Case, values: Values) -> None:
    """What depends on a differentiable input has a gradient, or the spec says that it has none."""
    wanted = subsets(form, case)[0]
    leaves, truth = _reference(form, values, wanted)
    plan = form.plan(case)
    declared = dict(zip(form.contract.output_names, plan.outputs, strict=True))
    for name, value in written(form, plan, truth).items():
        if name in form.op.differentiable or name in form.op.non_differentiable:
            continue
        what, remedy = name, f"give {name} `differentiable: false`"
        if output := declared.get(name):
            is_inexact, remedy = is_floating(output.dtype), f"read grad_{name} in `backward`, or {remedy}"
        elif name in form.contract.aliases.values():
            continue  # A returned input gets a history that raises.
        else:
            is_inexact, what = any(x.is_floating_point() for x in tensors.flat(values[name])), f"the new {name}"
        if is_inexact and (sources := _depends_on(tensors.flat(value), leaves, wanted)):
            raise Failure(
                Rule.DROPPED_GRADIENT, f"{what} depends on {', '.join(sources)}, but gets no gradient; {remedy}"
            )


def _inputs_left_out(form: FormUnderTest, case: Case, values: Values) -> list[str]:
    covered = (*form.op.gradients, *form.op.non_differentiable)
    others = [
        declared.name
        for declared in form.contract.inputs
        # A list can be given no gradient.
        if declared.name not in covered
        and isinstance(x := values[declared.name], torch.Tensor)
        and x.is_floating_point()
    ]
    if not others:
        return []
    leaves, truth = _reference(form, values, others)
    return _depends_on(tensors.flat([truth.get(name) for name in form.op.differentiable]), leaves, others)


def _depends_on(results: Sequence[torch.Tensor], leaves: Values, wanted: Collection[str]) -> list[str]:
    outputs = {str(index): y for index, y in enumerate(results)}
    try:
        grads = _grad(outputs, _random_like(outputs), leaves, wanted)
    except RuntimeError:  # torch cannot differentiate it either
        return []
    return [name for name in wanted if _is_nonzero(grads[name])]


def _is_nonzero(grad: torch.Tensor | None) -> bool:
    return grad is not None and bool((grad.abs() > _NOISE).any())


def subsets(form: FormUnderTest, case: Case) -> list[Subset]:
    """All inputs that have a gradient, and those among them that the case marks."""
    given = {declared.name: samples([arg]) for declared, arg in zip(form.contract.inputs, case.args, strict=True)}
    every = [name for name in form.op.gradients if any(is_floating(sample.dtype) for sample in given[name])]
    marked = [name for name in every if given[name][0].requires_grad]
    return [names for names in dict.fromkeys([tuple(every), tuple(marked)]) if names]


def single_inputs(form: FormUnderTest, case: Case) -> list[Subset]:
    """The further subsets that show a wrong `needs_grad`."""
    usual = subsets(form, case)
    return [(name,) for name in usual[0] if (name,) not in usual] if usual else []


def forward(form: FormUnderTest, given: Values) -> Values:
    """Autograd refuses to write to a leaf, so the op gets copies of those that it mutates."""
    mutated = [declared.name for declared in form.contract.inputs if declared.mutated]
    copies = tensors.each({name: given[name] for name in mutated}, lambda x: x.clone() if x.requires_grad else x)
    return form.call(given | copies)


def backward(
    form: FormUnderTest, case: Case, given: Values, wanted: Collection[str], results: Values
) -> tuple[Values, Values]:
    """The gradients of the wanted inputs, and the upstream gradients that they come from."""
    outputs = _outputs(form, case, results)
    upstream = _random_like(outputs)
    return _labelled(_grad(outputs, upstream, given, wanted), given), upstream


def _outputs(form: FormUnderTest, case: Case, results: Values) -> Values:
    """Those that the backward takes a gradient for."""
    results = written(form, form.plan(case), results)
    return {name: results[name] for name in form.op.differentiable if name in results}


def _random_like(outputs: Values) -> Values:
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(y.shape, generator=generator).to(y.dtype) for name, y in outputs.items()}


def _reference(form: FormUnderTest, values: Values, wanted: Collection[str]) -> tuple[Values, Values]:
    """Float64 leaves for the inputs, and the outputs and mutated inputs that the reference makes of them."""
    leaves = tensors.widened(form.inputs(values))
    for leaf in tensors.flat([leaves[name] for name in wanted]):
        leaf.requires_grad_()
    with torch.enable_grad():
        args = tensors.each(list(leaves.values()), torch.clone)  # which the reference may write to
        outputs, mutated = compute(form.contract, form.op.reference, args)
    return leaves, mutated | outputs


def _shaped_like(outputs: Values, truth: Values) -> Values:
    return {name: truth[name].reshape(y.shape) for name, y in outputs.items()}


def _grad(
    outputs: Values, upstream: Values, inputs: Values, wanted: Collection[str], create_graph: bool = False
) -> dict[str, torch.Tensor | None]:
    outputs = {name: y for name, y in outputs.items() if y.requires_grad}
    if not outputs:
        return dict.fromkeys(wanted)
    grads = [upstream[name].to(y.dtype).to(y.device) for name, y in outputs.items()]
    leaves = [inputs[name] for name in wanted]
    found = torch.autograd.grad(
        list(outputs.values()), leaves, grads, retain_graph=True, create_graph=create_graph, allow_unused=True
    )
    return dict(zip(wanted, found, strict=True))


def _labelled(grads: dict[str, torch.Tensor | None], inputs: Values) -> Values:
    """For comparing: named as a report names them, with zeros for None."""
    return {
        f"the gradient of {name}": torch.zeros(inputs[name].shape, dtype=inputs[name].dtype) if grad is None else grad
        for name, grad in grads.items()
    }


def can_run(form: FormUnderTest, case: Case, values: Values) -> bool:
    """A backward may take fewer calls than its forward."""
    return bool(subsets(form, case)) and plans(form, case, values) is not None


def plans(form: FormUnderTest, case: Case, values: Values, among: Sequence[Subset] | None = None) -> list[Plan] | None:
    """What the device would do for each call of the package's ops in the backward. None if one is refused outright."""
    planned = plan_or_refusal(form, case, values, subsets(form, case) if among is None else among)
    return None if isinstance(planned, ContractError) else planned


def plan_or_refusal(
    form: FormUnderTest, case: Case, values: Values, among: Sequence[Subset]
) -> list[Plan] | ContractError:
    seen = _Calls(case)
    try:
        for wanted in among:
            given = tensors.place(form, case, values, "cpu", wanted)
            with using_env(case.env):
                results = forward(form, given)
                with seen:
                    backward(form, case, given, wanted, results)
    except ContractError as error:
        return error
    return seen.plans


class _Calls(TorchDispatchMode):
    def __init__(self, case: Case) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.plans: list[Plan] = []
        self._env = case.env

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and the default would import dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = OPS.get(func.name().removeprefix(f"{__name__.partition('.')[0]}::"))
        if op is not None:
            described = map(describe, op.contract.bind(args, kwargs or {}))
            self.plans.append(op.contract.plan(self._env, *described))
        return func(*args, **(kwargs or {}))
