"""An op's Autograd kernel. It is an `autograd.Function`, because `register_autograd` refuses ops that mutate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ._reference import tensors_in, to_torch
from .contracts._contract import Contract


class Backward(NamedTuple):
    function: Callable[..., dict[str, torch.Tensor | None]]
    inputs: tuple[str, ...]  # those that get a gradient
    outputs: Mapping[str, bool]  # the differentiable ones, and whether an absent gradient must become zeros
    saved: tuple[str, ...]  # the inputs and outputs that the function reads


def _needs(contract: Contract, backward: Backward | None, asked: Iterable[tuple[str, bool]]) -> dict[str, bool]:
    needs = dict.fromkeys(backward.inputs if backward else (), False)
    for name, needed in asked:
        if needed and name not in needs:
            raise NotImplementedError(f"the spec of {contract.name} declares no gradient for {name}")
        needs[name] = needs.get(name, False) or needed
    return needs


def gradients_op(contract: Contract, backward: Backward) -> tuple[str, Callable[..., Any]] | None:
    """The gradients as an op, with its schema. The extension calls it for a forward pass that it recorded in C++.

    Each argument's name says where its value comes from. Ops that mutate, alias or take tensor lists get none.
    """
    if contract.aliases or any(input.mutated or input.type == "Tensor[]" for input in contract.inputs):
        return None
    operands = {
        input.name: f"{input.type} argument_{index}"
        for index, input in enumerate(contract.inputs)
        if input.name in backward.saved
    }
    for index, name in enumerate(contract.output_names):
        if name in backward.saved:
            operands[name] = f"Tensor? result_{index}"
        if name in backward.outputs:
            operands[f"grad_{name}"] = f"Tensor{'' if backward.outputs[name] else '?'} grad_{index}"
    names = [input.name for input in contract.inputs]

    def kernel(*args: Any) -> list[torch.Tensor | None]:
        needs = _needs(contract, backward, zip(names, args[-1], strict=True))
        found = backward.function(needs, **dict(zip(operands, map(_constant, args), strict=False)))
        return [found.get(name) if needs[name] else None for name in names]

    op, dot, overload = contract.name.partition(".")
    return f"{op}__gradients{dot}{overload}({', '.join(operands.values())}, bool[] needs) -> Tensor?[]", kernel


def autograd_kernel(contract: Contract, op: Any, backward: Backward | None) -> Callable[..., Any]:
    made = [name for name in contract.output_names if name not in contract.aliases]

    def below(keyset: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)

    def forward(ctx: Any, *flat: Any) -> Any:
        *_, (keyset, args, kwargs, values, ctx.owners) = flat
        if contract.kind == "inplace":
            ctx.mark_dirty(args[0])
            if backward and contract.inputs[0].name in backward.saved:
                values[contract.inputs[0].name] = args[0].clone()
        result = below(keyset, args, kwargs)
        outputs = dict(zip(made, result if isinstance(result, tuple) else (result,), strict=False))
        if backward is not None:
            _save(ctx, contract, backward, values | outputs)
            ctx.mark_non_differentiable(
                *(t for name, t in outputs.items() if t is not None and name not in backward.outputs)
            )
        return result

    def gradients(ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needs = _needs(contract, backward, zip(ctx.owners, ctx.needs_input_grad, strict=False))
        assert backward is not None
        values = ctx.constants | dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        for name, grad in zip(made, grads, strict=True):
            if name in backward.outputs:
                zeros = grad is None and backward.outputs[name] and name in ctx.shapes
                values[f"grad_{name}"] = torch.zeros(**ctx.shapes[name]) if zeros else grad
        found = backward.function(needs, **values)
        return *(found.get(name) if needs[name] else None for name in ctx.owners), None

    members = {"forward": staticmethod(forward), "backward": staticmethod(gradients)}
    function: Any = type(contract.name.replace(".", "_"), (torch.autograd.Function,), members)

    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*args, **kwargs)):
            return below(keyset, args, kwargs)
        if contract.kind == "out":
            raise RuntimeError(f"{contract.name} does not support autograd, but an argument requires grad")
        if contract.aliases and any(input.mutated for input in contract.inputs):
            raise RuntimeError(f"{contract.name} writes to its inputs and does not support autograd")
        values = dict(
            zip((input.name for input in contract.inputs), to_torch(contract, contract.bind(args, kwargs)), strict=True)
        )
        owned = [(name, tensor) for name, value in values.items() for tensor in tensors_in([value])]
        return function.apply(
            *(tensor for _, tensor in owned), (keyset, args, kwargs, values, [name for name, _ in owned])
        )

    return kernel


def _save(ctx: Any, contract: Contract, backward: Backward, values: dict[str, Any]) -> None:
    ctx.set_materialize_grads(False)
    # A later call may write to a mutated input again before this one's backward runs.
    volatile = {input.name for input in contract.inputs[contract.kind == "inplace" :] if input.mutated}
    values |= {output: values[input] for output, input in contract.aliases.items()}
    tensors = {name: values[name] for name in backward.saved if isinstance(values[name], torch.Tensor)}
    ctx.save_for_backward(*(tensor.clone() if name in volatile else tensor for name, tensor in tensors.items()))
    ctx.saved_names = list(tensors)
    ctx.constants = {name: _constant(values[name]) for name in backward.saved if name not in tensors}
    outputs = {name: values[name] for name in backward.outputs if values[name] is not None}
    ctx.shapes = {name: {"size": t.shape, "dtype": t.dtype, "device": t.device} for name, t in outputs.items()}


def _constant(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
