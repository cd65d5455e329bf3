"""An op's backward pass: the gradients that its spec declares, and an error for any other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.kinds import FormKind
from ..contracts.schema_types import BaseType
from .device import describe, env_on
from .namespace import PACKAGE, TORCH_OPS, namespace_of
from .values import tensors_in

# That of a list is a list.
Gradient = torch.Tensor | Sequence[torch.Tensor | None] | None


@dataclass(frozen=True)
class Written:
    """The `written_if` rules of an op's outputs."""

    function: Callable[..., dict[str, bool]]
    reads: tuple[str, ...]  # the inputs that it takes, after the environment


@dataclass(frozen=True)
class Backward:
    """The gradients that a spec declares."""

    function: Callable[..., Mapping[str, Gradient]]
    inputs: tuple[str, ...]  # those that get a gradient
    outputs: Mapping[str, bool]  # those whose gradient is read, and whether an absent gradient must become zeros
    saved: tuple[str, ...]  # the inputs and outputs that the function reads
    written: Written | None = None
    given_symbols: tuple[str, ...] = ()  # the ops that it passes an `int` output to
    in_cpp: bool = True  # the extension can record the op's calls, and has these gradients too


@dataclass(frozen=True)
class Writes:
    """What becomes of the history of the inputs that an op mutates."""

    target: str | None  # the one that becomes the output of an in-place variant, and takes on that output's gradient
    overwritten: tuple[str, ...]  # the others, through which a gradient is refused
    state: Collection[
        str
    ]  # those that stay out of the graph unless they require grad already, as running statistics do

    @classmethod
    def of(cls, contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> Writes:
        mutated = [declared.name for declared in contract.inputs if declared.mutated]
        state = set(non_differentiable)
        if backward.inputs:
            state |= set(mutated) - set(contract.aliases.values())
        target = None
        if contract.kind == FormKind.INPLACE:
            if contract.made_outputs[0] in non_differentiable:
                state.add(contract.inputs[0].name)
            else:
                target = contract.inputs[0].name
        return cls(target, tuple(name for name in mutated if name != target), state)


NO_BACKWARD = Backward(lambda needs: {}, inputs=(), outputs={}, saved=())


def _zero_or_raise(grad: torch.Tensor, message: str) -> torch.Tensor:
    if grad.cpu().ne(0).any():
        raise NotImplementedError(message)
    return torch.zeros(()).to(grad.device)


# Named after the package, since another may share its namespace.
_REFUSE = f"_{PACKAGE}__refuse_gradient"
_NAMESPACE = namespace_of(_REFUSE)
_NAMESPACE.define(f"{_REFUSE}(Tensor grad, str message) -> Tensor")
_NAMESPACE.library.impl(_REFUSE, _zero_or_raise, "CompositeExplicitAutograd")
_NAMESPACE.library.impl(_REFUSE, lambda grad, message: grad.new_empty((), dtype=torch.float32), "Meta")


def refuse_gradient(grad: torch.Tensor, message: str) -> torch.Tensor:
    """Raises for a gradient that cannot be passed on, unless it is all zeros. Gives a zero that depends on it.

    Compiled graphs and checkpoints pass zeros for the outputs that the loss does not use. The check is an op so that a
    compiled graph makes it when it runs; adding the result to a gradient keeps it in the graph.
    """
    if grad.requires_grad or torch._C._functorch.is_functorch_wrapped_tensor(grad):
        # It may be differentiated in turn, and a zero's derivative need not be zero.
        raise NotImplementedError(message)
    zero: torch.Tensor = getattr(TORCH_OPS, _REFUSE)(grad, message)
    return zero


def plus_zeros(gradient: torch.Tensor, zeros: Sequence[torch.Tensor]) -> torch.Tensor:
    """Makes the gradient depend on the refusals' zeros, which keeps the refusals in a compiled graph."""
    for zero in zeros:
        gradient = gradient + zero.to(gradient.device)
    return gradient


def write_refusal(contract: Contract, name: str) -> str:
    return f"the spec of {contract.name} declares no gradient through what it writes to {name}"


def unwritten_outputs(
    contract: Contract, backward: Backward, device: torch.device, values: Mapping[str, Any]
) -> set[str]:
    """The outputs that the device leaves unwritten for these inputs."""
    if backward.written is None:
        return set()
    described = [describe(values[name]) for name in backward.written.reads]
    written = backward.written.function(env_on(device, contract.options), *described)
    return {name for name, is_written in written.items() if not is_written}


def refuse_undeclared(
    contract: Contract, backward: Backward, grads: Mapping[str, Gradient], unwritten: Collection[str]
) -> list[torch.Tensor]:
    """Applies `refuse_gradient` to the gradients, by output, that the backward does not cover."""
    zeros = []
    for name, grad in grads.items():
        if name in unwritten:
            message = f"a gradient reaches {name}, which {contract.name} left unwritten"
        elif name not in backward.outputs:
            message = f"the spec of {contract.name} declares no gradient through {name}"
        else:
            continue
        zeros += [refuse_gradient(tensor, message) for tensor in tensors_in([grad])]
    return zeros


def declared_gradients(
    contract: Contract,
    backward: Backward,
    needed: Collection[str],
    values: Mapping[str, Any],
    grads: Mapping[str, Gradient],
    unwritten: Collection[str],
) -> dict[str, Gradient]:
    """The gradients of the needed inputs. The function gets None for an unwritten output, on every device."""
    for name in needed:
        if name not in backward.inputs:
            raise NotImplementedError(f"the spec of {contract.name} declares no gradient for {name}")
    if contract.steps and torch.is_grad_enabled():
        _refuse_second_derivative(contract, backward)
    operands = {name: None if name in unwritten else _as_rule_value(values[name]) for name in backward.saved}
    operands |= {f"grad_{name}": _as_rule_value(grads[name]) for name in backward.outputs}
    found = backward.function({name: name in needed for name in backward.inputs}, **operands)
    return {name: found.get(name) for name in needed}


def _refuse_second_derivative(contract: Contract, backward: Backward) -> None:
    """A real number from the steps may depend on the inputs' values, and autograd cannot follow it."""
    for name, kind in zip(contract.output_names, contract.output_types, strict=True):
        if name in backward.saved and kind.base in (BaseType.FLOAT, BaseType.SCALAR):
            raise NotImplementedError(f"{contract.name} has no second derivative: its backward reads the number {name}")


def _as_rule_value(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def by_edge(contract: Contract, found: Mapping[str, Gradient], counts: Mapping[str, int]) -> list[torch.Tensor | None]:
    """The inputs' gradients in one list, given how many edges each input has in autograd's graph."""
    gradients: list[torch.Tensor | None] = []
    for name, count in counts.items():
        gradient = found.get(name)
        if gradient is None or isinstance(gradient, torch.Tensor):
            gradients += [gradient] * count
        elif len(gradient) == count:
            gradients += gradient
        else:
            raise RuntimeError(f"the spec of {contract.name} gives {len(gradient)} gradients for {count} of {name}")
    return gradients
