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
    in_cpp: bool = False  # the extension can record the functional form's calls, and has these gradients too


@dataclass(frozen=True)
class GradientsOp:
    """A backward pass as an op. It tells the extension what to save, and takes the passes that its C++ does not."""

    schema: str
    kernel: Callable[..., list[Gradient]]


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


def gradients_op(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> GradientsOp | None:
    """Each parameter's name says where its value comes from, as the extension's gradients.cpp reads it."""
    if not backward.in_cpp or contract.kind != FormKind.FUNCTIONAL:
        return None
    saved = _saved_parameters(contract, backward, non_differentiable)
    incoming = _gradient_parameters(contract, backward, non_differentiable)
    names = [declared.name for declared in contract.inputs]

    def kernel(*args: Any) -> list[Gradient]:
        *operands, needs = args
        values = dict(zip(saved, operands[: len(saved)], strict=True))
        values |= {alias: values[name] for alias, name in contract.aliases.items() if name in values}
        grads = dict(zip(incoming, operands[len(saved) :], strict=True))
        needed = [name for name, is_needed in zip(names, needs, strict=True) if is_needed]
        unwritten = unwritten_outputs(contract, backward, torch.device("npu"), values)
        zeros = refuse_undeclared(contract, backward, grads, unwritten)
        found = declared_gradients(contract, backward, needed, values, grads, unwritten)
        gradients = [found.get(name) for name in names]
        if zeros and torch.compiler.is_compiling() and not tensors_in(gradients):
            raise NotImplementedError(f"a gradient reaches an output of {contract.name} that its spec gives none")
        return [plus_zeros(each, zeros) if isinstance(each, torch.Tensor) else each for each in gradients]

    op, dot, overload = contract.name.partition(".")
    parameters = ", ".join([*saved.values(), *incoming.values(), "bool[] needs"])
    return GradientsOp(f"{op}__gradients{dot}{overload}({parameters}) -> Tensor?[]", kernel)


def _saved_parameters(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> dict[str, str]:
    """For each input and output that the backward reads, its parameter in the schema."""
    read = {contract.aliases.get(name, name) for name in backward.saved}
    if backward.written is not None:
        read.update(backward.written.reads)
    parameters = {}
    for index, declared in enumerate(contract.inputs):
        if declared.name in read:
            parameters[declared.name] = f"{declared.type} argument_{index}"
    for index, (name, kind) in enumerate(zip(contract.output_names, contract.output_types, strict=True)):
        if name in read:
            origin = "constant" if name in non_differentiable else "result"
            parameters[name] = f"{kind.base}? {origin}_{index}"
    return parameters


def _gradient_parameters(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> dict[str, str]:
    """For each output that a gradient can reach, the parameter that takes it."""
    parameters = {}
    for index, (name, kind) in enumerate(zip(contract.output_names, contract.output_types, strict=True)):
        if kind.base == BaseType.TENSOR and name not in non_differentiable and name not in contract.aliases:
            origin = "dense" if backward.outputs.get(name) else "grad"
            parameters[name] = f"Tensor? {origin}_{index}"
    return parameters
