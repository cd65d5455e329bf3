"""An op's declared backward against float64 autograd of its reference, with random upstream gradients."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import tensors
from .compare import hold_to_values, written
from .form import Form, Values
from .subject import calls, contracts, drawing, library, package, references, rules


def applies(form: Form) -> bool:
    return bool(form.op.gradients) and form.op.reference is not None and form.contract.kind != "out"


def _forward(form: Form, given: Values) -> Values:
    """Autograd refuses to write to a leaf, so an in-place form gets a copy."""
    first = form.contract.inputs[0].name
    return form.call(given | {first: given[first].clone()} if form.contract.kind == "inplace" else given)


def check_on_cpu(form: Form, case: drawing.Case) -> str:
    values = tensors.make(form, case)
    if not can_run(form, case, values):
        return "no backward"
    return check(form, case, tensors.widened(values), "cpu")


def check(form: Form, case: drawing.Case, values: Values, device: str) -> str:
    """Tries the gradients of all inputs together, and of those alone that the case marks."""

    def both(wanted: Collection[str], values: Values) -> tuple[Values, Values]:
        given = tensors.place(form, case, values, device, wanted)
        with package.using_env(case.env):
            actual, upstream = backward(form, case, given, wanted, _forward(form, given))
            return actual, _by_autograd(form, values, upstream, wanted)

    compared = False
    for wanted in subsets(form, case):
        whose = "the declared backward and autograd of the reference"
        compared |= hold_to_values(form, *both(wanted, values), values, "gradient", whose, partial(both, wanted))
    return "gradients" if compared else "no backward"


def subsets(form: Form, case: drawing.Case) -> list[tuple[str, ...]]:
    given = {input.name: calls.samples([arg]) for input, arg in zip(form.contract.inputs, case.args, strict=True)}
    every = [name for name in form.op.gradients if any(rules.is_floating(sample.dtype) for sample in given[name])]
    marked = [name for name in every if given[name][0].requires_grad]
    return [names for names in dict.fromkeys([tuple(every), tuple(marked)]) if names]


def backward(
    form: Form, case: drawing.Case, given: Values, wanted: Collection[str], results: Values
) -> tuple[Values, Values]:
    """The gradients of the wanted inputs, and the upstream gradients that they come from."""
    generator = torch.Generator().manual_seed(0)
    results = written(form, form.plan(case), results)
    outputs = {name: results[name] for name in form.op.differentiable if name in results}
    upstream = {name: torch.randn(y.shape, generator=generator).to(y.dtype) for name, y in outputs.items()}
    moved = {name: upstream[name].to(y.device) for name, y in outputs.items()}
    return _grad(outputs, moved, given, wanted), upstream


def _by_autograd(form: Form, values: Values, upstream: Values, wanted: Collection[str]) -> Values:
    leaves = tensors.widened(form.inputs(values))
    for leaf in tensors.flat([leaves[name] for name in wanted]):
        leaf.requires_grad_()
    with torch.enable_grad():
        results, _ = references.compute(form.contract, form.op.reference, list(leaves.values()))
        outputs = {name: results[name].reshape(grad.shape) for name, grad in upstream.items()}
        outputs = {name: y for name, y in outputs.items() if y.requires_grad}
        return _grad(outputs, tensors.widened(upstream), leaves, wanted)


def _grad(outputs: Values, upstream: Values, inputs: Values, wanted: Collection[str]) -> Values:
    leaves = {name: inputs[name] for name in wanted}
    flat = tensors.flat(leaves)
    grads = [upstream[name] for name in outputs]
    found = iter(torch.autograd.grad(list(outputs.values()), flat, grads, allow_unused=True) if outputs else ())

    def next_grad(leaf: torch.Tensor) -> torch.Tensor:
        grad = next(found, None)
        return torch.zeros(leaf.shape, dtype=leaf.dtype) if grad is None else grad

    return {f"the gradient of {name}": grad for name, grad in tensors.each(leaves, next_grad).items()}


def can_run(form: Form, case: drawing.Case, values: Values) -> bool:
    """A backward may take fewer calls than its forward."""
    return bool(subsets(form, case)) and plans(form, case, values) is not None


def plans(form: Form, case: drawing.Case, values: Values) -> list[contracts.Plan] | None:
    """What the device would do for each call of the package's ops in the backward. None if one is refused outright."""
    seen = _Calls(case)
    try:
        for wanted in subsets(form, case):
            given = tensors.place(form, case, values, "cpu", wanted)
            with package.using_env(case.env):
                results = _forward(form, given)
                with seen:
                    backward(form, case, given, wanted, results)
    except rules.ContractError:
        return None
    return seen.plans


class _Calls(TorchDispatchMode):
    def __init__(self, case: drawing.Case) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.plans: list[contracts.Plan] = []
        self._env = case.env

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and the default would import dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = package.OPS.get(func.name().removeprefix(f"{package.__name__}::"))
        if op is not None:
            described = map(library.describe, op.contract.bind(args, kwargs or {}))
            self.plans.append(op.contract.plan(self._env, *described))
        return func(*args, **(kwargs or {}))
