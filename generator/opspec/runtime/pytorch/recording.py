"""The ops that let the extension record a call for autograd.

Their parameters' names tell it what to save and which tensors get a history, as its gradients.cpp reads them. Their
kernels take the backward passes that its C++ does not: those that are traced, and those that may end in an error.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.kinds import FormKind
from ..contracts.schema_types import BaseType
from .backward import (
    Backward,
    Writes,
    by_edge,
    declared_gradients,
    plus_zeros,
    refuse_gradient,
    refuse_undeclared,
    unwritten_outputs,
    write_refusal,
)
from .namespace import companion_name
from .values import tensors_in


@dataclass(frozen=True)
class GradientsOp:
    """Its kernel gives a gradient for each edge of autograd's graph or, if it can only refuse one, a single zero."""

    schema: str
    kernel: Callable[..., Sequence[torch.Tensor | None]]


def recording_ops(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> Iterator[GradientsOp]:
    if not backward.in_cpp or contract.kind == FormKind.OUT:
        return
    yield _through_outputs(contract, backward, non_differentiable)
    writes = Writes.of(contract, backward, non_differentiable)
    if writes.overwritten:
        yield _through_writes(contract, writes)


def _through_outputs(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> GradientsOp:
    saved = _saved_parameters(contract, backward, non_differentiable)
    incoming = _gradient_parameters(contract, backward, non_differentiable)
    names = [declared.name for declared in contract.inputs]

    def kernel(*args: Any) -> list[torch.Tensor | None]:
        *operands, edge_counts, needs = args
        values = dict(zip(saved, operands[: len(saved)], strict=True))
        values |= {alias: values[name] for alias, name in contract.aliases.items() if name in values}
        grads = dict(zip(incoming, operands[len(saved) :], strict=True))
        unwritten = unwritten_outputs(contract, backward, torch.device("npu"), values)
        zeros = refuse_undeclared(contract, backward, grads, unwritten)
        if not backward.inputs:
            return [plus_zeros(zeros[0], zeros[1:])]
        needed = [name for name, is_needed in zip(names, needs, strict=True) if is_needed]
        found = declared_gradients(contract, backward, needed, values, grads, unwritten)
        gradients = by_edge(contract, found, dict(zip(names, edge_counts, strict=True)))
        if zeros and torch.compiler.is_compiling() and not tensors_in(gradients):
            raise NotImplementedError(f"a gradient reaches an output of {contract.name} that its spec gives none")
        return [None if each is None else plus_zeros(each, zeros) for each in gradients]

    return GradientsOp(_schema(contract, "__gradients", [*saved.values(), *incoming.values()]), kernel)


def _through_writes(contract: Contract, writes: Writes) -> GradientsOp:
    """Each tensor that is written has a node of its own, so only one parameter has a gradient in any call."""
    positions = {declared.name: position for position, declared in enumerate(contract.inputs)}
    parameters = [
        f"Tensor? {'state' if name in writes.state else 'written'}_{positions[name]}" for name in writes.overwritten
    ]

    def kernel(*args: Any) -> list[torch.Tensor]:
        grads = dict(zip(writes.overwritten, args, strict=False))
        return [
            refuse_gradient(grad, write_refusal(contract, name)) for name, grad in grads.items() if grad is not None
        ]

    return GradientsOp(_schema(contract, "__writes", parameters), kernel)


def _schema(contract: Contract, suffix: str, parameters: Iterable[str]) -> str:
    listed = ", ".join([*parameters, "int[] edge_counts", "bool[] needs"])
    return f"{companion_name(contract.name, suffix)}({listed}) -> Tensor?[]"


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
            parameters[name] = f"{kind.base}{'[]' if kind.is_list else ''}? {origin}_{index}"
    return parameters


def _gradient_parameters(contract: Contract, backward: Backward, non_differentiable: Collection[str]) -> dict[str, str]:
    """For each output that a gradient can reach, the parameter that takes it."""
    parameters = {}
    for index, (name, kind) in enumerate(zip(contract.output_names, contract.output_types, strict=True)):
        if kind.base == BaseType.TENSOR and name not in non_differentiable and name not in contract.aliases:
            # The backward cannot do without one item of a list.
            is_dense = name in backward.outputs and (backward.outputs[name] or kind.is_list)
            declaration = "Tensor?[]" if kind.is_list else "Tensor?"
            parameters[name] = f"{declaration} {'dense' if is_dense else 'grad'}_{index}"
    return parameters
