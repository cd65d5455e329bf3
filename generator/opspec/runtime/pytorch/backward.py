"""An op's backward pass: the gradients that its spec declares, and an error for any other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType
from .device import describe, env_on

_NAMESPACE = __name__.partition(".")[0]


class Written(NamedTuple):
    """The `written_if` rules of an op's outputs."""

    function: Callable[..., dict[str, bool]]
    reads: tuple[str, ...]  # the inputs that it takes, after the environment


class Backward(NamedTuple):
    function: Callable[..., dict[str, torch.Tensor | None]]
    inputs: tuple[str, ...]  # those that get a gradient
    outputs: Mapping[str, bool]  # those whose gradient is read, and whether an absent gradient must become zeros
    saved: tuple[str, ...]  # the inputs and outputs that the function reads
    written: Written | None = None


NO_BACKWARD = Backward(lambda needs: {}, inputs=(), outputs={}, saved=())


def _zero_or_raise(grad: torch.Tensor, message: str) -> torch.Tensor:
    if grad.cpu().ne(0).any():
        raise NotImplementedError(message)
    return torch.zeros(()).to(grad.device)


_LIBRARY: Any = torch.library.Library(_NAMESPACE, "FRAGMENT")  # type: ignore[no-untyped-call]
_LIBRARY.define("_refuse__gradient(Tensor grad, str message) -> Tensor")
_LIBRARY.impl("_refuse__gradient", _zero_or_raise, "CompositeExplicitAutograd")
_LIBRARY.impl("_refuse__gradient", lambda grad, message: grad.new_empty((), dtype=torch.float32), "Meta")


def refuse_gradient(grad: torch.Tensor, message: str) -> torch.Tensor:
    """Raises for a gradient that cannot be passed on, unless it is all zeros. Gives a zero that depends on it.

    Compiled graphs and checkpoints pass zeros for the outputs that the loss does not use. The check is an op so that a
    compiled graph makes it when it runs; adding the result to a gradient keeps it in the graph.
    """
    if grad.requires_grad or torch._C._functorch.is_functorch_wrapped_tensor(grad):
        raise NotImplementedError(
            message
        )  # It may be differentiated in turn, and a zero's derivative need not be zero.
    zero: torch.Tensor = getattr(torch.ops, _NAMESPACE)._refuse__gradient(grad, message)
    return zero


def unwritten_outputs(backward: Backward, device: torch.device, values: Mapping[str, Any]) -> set[str]:
    if backward.written is None:
        return set()
    written = backward.written.function(env_on(device), *(describe(values[name]) for name in backward.written.reads))
    return {name for name, is_written in written.items() if not is_written}


def refuse_undeclared(
    contract: Contract, backward: Backward, grads: Mapping[str, torch.Tensor | None], unwritten: Collection[str]
) -> list[torch.Tensor]:
    """Applies `refuse_gradient` to the gradients, by output, that the backward does not cover."""
    zeros = []
    for name, grad in grads.items():
        if grad is None:
            continue
        if name in unwritten:
            zeros.append(refuse_gradient(grad, f"a gradient reaches {name}, which {contract.name} left unwritten"))
        elif name not in backward.outputs:
            zeros.append(refuse_gradient(grad, f"the spec of {contract.name} declares no gradient through {name}"))
    return zeros


def declared_gradients(
    contract: Contract,
    backward: Backward,
    needed: Collection[str],
    values: Mapping[str, Any],
    grads: Mapping[str, torch.Tensor | None],
    unwritten: Collection[str],
) -> dict[str, torch.Tensor | None]:
    """The gradients of the needed inputs. The function gets None for an unwritten output, on every device."""
    for name in needed:
        if name not in backward.inputs:
            raise NotImplementedError(f"the spec of {contract.name} declares no gradient for {name}")
    operands = {name: None if name in unwritten else _as_rule_value(values[name]) for name in backward.saved}
    operands |= {f"grad_{name}": grads[name] for name in backward.outputs}
    found = backward.function({name: name in needed for name in backward.inputs}, **operands)
    return {name: found.get(name) for name in needed}


def _as_rule_value(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def gradients_op(
    contract: Contract, backward: Backward, non_differentiable: Collection[str]
) -> tuple[str, Callable[..., Any]] | None:
    """The backward pass as an op, with its schema. The extension calls it for a forward pass that it recorded in C++.

    Each argument's name says where its value comes from, as `Gradients` in the extension's autograd.cpp reads it.
    Ops that mutate, alias or take tensor lists get none.
    """
    if contract.aliases or any(
        input.mutated or (input.type.base == BaseType.TENSOR and input.type.is_list) for input in contract.inputs
    ):
        return None
    read = {*backward.saved, *(backward.written.reads if backward.written else ())}
    saved = {
        input.name: f"{input.type} argument_{index}"
        for index, input in enumerate(contract.inputs)
        if input.name in read
    }
    incoming = {}
    for index, name in enumerate(contract.output_names):
        if name in read:
            saved[name] = f"Tensor? {'constant' if name in non_differentiable else 'result'}_{index}"
        if name not in non_differentiable:
            incoming[name] = f"Tensor? {'dense' if backward.outputs.get(name) else 'grad'}_{index}"
    names = [input.name for input in contract.inputs]

    def kernel(*args: Any) -> list[torch.Tensor | None]:
        values = dict(zip(saved, args, strict=False))
        grads = dict(zip(incoming, args[len(saved) : -1], strict=True))
        needed = [name for name, is_needed in zip(names, args[-1], strict=True) if is_needed]
        unwritten = unwritten_outputs(backward, torch.device("npu"), values)
        refuse_undeclared(contract, backward, grads, unwritten)
        found = declared_gradients(contract, backward, needed, values, grads, unwritten)
        return [found.get(name) for name in names]

    op, dot, overload = contract.name.partition(".")
    arguments = ", ".join([*saved.values(), *incoming.values(), "bool[] needs"])
    return f"{op}__gradients{dot}{overload}({arguments}) -> Tensor?[]", kernel
