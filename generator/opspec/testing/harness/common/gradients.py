"""An op's declared backward against float64 autograd of its reference, with random upstream gradients."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import torch

from ....runtime.contracts.calls import Sample, samples
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.rules import is_floating
from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import compute
from ...cases.case import Case
from ..results import Failure, Outcome, ProblemKind
from . import generators, tensors
from .compare import hold_to_values
from .declared import written
from .form import FormUnderTest, Values

_NOISE = 1e-9  # a float64 gradient below this is what rounding leaves of a zero

Subset = tuple[str, ...]  # the inputs that require grad in one call


def applies(form: FormUnderTest) -> bool:
    return bool(form.op.gradients) and form.op.reference is not None and form.contract.kind is not FormKind.OUT


def check(form: FormUnderTest, case: Case, values: Values, device: str, among: Sequence[Subset]) -> Outcome:
    """Tries each subset with a gradient for every output, and the first with one for each output alone."""
    trials = [(wanted, form.op.differentiable) for wanted in among]
    if len(form.op.differentiable) > 1:
        trials += [(among[0], (name,)) for name in form.op.differentiable]
    compared = False
    for wanted, used in trials:
        both = partial(_first_derivatives, form, case, device, wanted, used)
        whose = "the declared backward and autograd of the reference"
        compared |= hold_to_values(form, *both(values), values, ProblemKind.GRADIENT, whose, both)
    return Outcome.MATCHED_GRADIENTS if compared else Outcome.NO_BACKWARD


def _first_derivatives(
    form: FormUnderTest, case: Case, device: str, wanted: Subset, used: Collection[str], values: Values
) -> tuple[Values, Values]:
    """Those of the op and of its reference, where only the `used` outputs have a gradient."""
    given = tensors.place(form, case, values, device, wanted)
    with using_env(case.env):
        outputs = {
            name: y for name, y in differentiable_outputs(form, case, forward(form, given)).items() if name in used
        }
        if not outputs:
            return {}, {}
        upstream = random_like(outputs)
        actual = differentiate(outputs, upstream, given, wanted)
        leaves, truth = reference_in_float64(form, values, wanted)
        expected = differentiate(shaped_like(outputs, truth), upstream, leaves, wanted)
    for name in wanted:
        pairs = zip(_items(actual[name]), _items(expected[name]), strict=True)
        if any(got is None and is_nonzero(want) for got, want in pairs):
            raise Failure(ProblemKind.GRADIENT, f"the declared backward gives None for the gradient of {name}")
    return labelled(actual, given), labelled(expected, leaves)


def is_nonzero(grad: object) -> bool:
    return any(bool((tensor.abs() > _NOISE).any()) for tensor in tensors.flat(grad))


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def subsets(form: FormUnderTest, case: Case) -> list[Subset]:
    """All inputs that have a gradient, and those among them that the case marks."""
    given = {declared.name: samples([arg]) for declared, arg in zip(form.contract.inputs, case.args, strict=True)}
    every = [name for name in form.op.gradients if any(map(can_require_grad, given[name]))]
    marked = [name for name in every if given[name][0].requires_grad]
    return [names for names in dict.fromkeys([tuple(every), tuple(marked)]) if names]


def can_require_grad(sample: Sample) -> bool:
    return is_floating(sample.dtype) and not sample.is_number


def single_inputs(form: FormUnderTest, case: Case) -> list[Subset]:
    """The further subsets that show a wrong `needs_grad`."""
    usual = subsets(form, case)
    return [(name,) for name in usual[0] if (name,) not in usual] if usual else []


def forward(form: FormUnderTest, given: Values) -> Values:
    """Autograd refuses to write to a leaf, or to a view in a list, so the op gets copies of those that it mutates."""
    mutated = {name: given[name] for name in form.mutated}
    copied = {name: x for name, x in mutated.items() if isinstance(x, list) or (x is not None and x.requires_grad)}
    copies = tensors.each(copied, torch.clone)
    return form.call(given | copies)


def backward(
    form: FormUnderTest, case: Case, given: Values, wanted: Collection[str], results: Values
) -> tuple[Values, Values]:
    """The gradients of the wanted inputs, and the upstream gradients that they come from."""
    outputs = differentiable_outputs(form, case, results)
    upstream = random_like(outputs)
    return labelled(differentiate(outputs, upstream, given, wanted), given), upstream


def differentiable_outputs(form: FormUnderTest, case: Case, results: Values) -> Values:
    """Those that the backward takes a gradient for."""
    results = written(form, form.plan(case), results)
    return {name: results[name] for name in form.op.differentiable if name in results}


def random_like(outputs: Values) -> Values:
    generator = torch.Generator().manual_seed(0)
    upstream: Values = tensors.each(outputs, lambda y: torch.randn(y.shape, generator=generator).to(y.dtype))
    return upstream


def reference_in_float64(form: FormUnderTest, values: Values, wanted: Collection[str]) -> tuple[Values, Values]:
    """Float64 leaves for the inputs, and the outputs and mutated inputs that the reference makes of them."""
    assert form.op.reference is not None
    leaves = tensors.widened(form.inputs(values))
    for leaf in tensors.flat([leaves[name] for name in wanted]):
        leaf.requires_grad_(leaf.is_floating_point())
    generators.rewind(leaves, "cpu")
    with torch.enable_grad():
        args = tensors.each(list(leaves.values()), torch.clone)  # which the reference may write to
        outputs, mutated = compute(form.contract, form.op.reference, args)
    return leaves, mutated | outputs


def shaped_like(outputs: Values, truth: Values) -> Values:
    def reshaped(tensor: Any, like: Any) -> Any:
        return list(map(reshaped, tensor, like)) if isinstance(like, list) else tensor.reshape(like.shape)

    return {name: reshaped(truth[name], y) for name, y in outputs.items()}


def differentiate(
    outputs: Values, upstream: Values, inputs: Values, wanted: Collection[str], *, create_graph: bool = False
) -> Values:
    """The gradient of each wanted input: a tensor or None, or a list of those for a list."""
    pairs = zip(tensors.flat(outputs), tensors.flat([upstream[name] for name in outputs]), strict=True)
    flowing = [(y, grad.to(y.dtype).to(y.device)) for y, grad in pairs if y.requires_grad]
    leaves = [leaf for leaf in tensors.flat([inputs[name] for name in wanted]) if leaf.requires_grad]
    found: dict[int, torch.Tensor | None] = {}
    if flowing and leaves:
        ys, grads = zip(*flowing, strict=True)
        computed = torch.autograd.grad(
            ys, leaves, grads, retain_graph=True, create_graph=create_graph, allow_unused=True
        )
        found = dict(zip(map(id, leaves), computed, strict=True))
    return {name: tensors.each(inputs[name], lambda leaf: found.get(id(leaf))) for name in wanted}


def labelled(grads: Values, inputs: Values) -> Values:
    """For comparing: named as a report names them, with zeros for None."""

    def or_zeros(grad: Any, leaf: Any) -> Any:
        if isinstance(leaf, list):
            return list(map(or_zeros, grad, leaf))
        return torch.zeros(leaf.shape, dtype=leaf.dtype) if grad is None and leaf is not None else grad

    return {f"the gradient of {name}": or_zeros(grad, inputs[name]) for name, grad in grads.items()}
