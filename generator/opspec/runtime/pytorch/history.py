"""The nodes that an op's call leaves in autograd's graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch._functorch.utils import enable_single_level_autograd_function

from ..contracts.contract import Contract
from .backward import Backward, Gradient, by_edge, declared_gradients, plus_zeros, refuse_gradient, refuse_undeclared
from .values import map_items, tensors_in

_Gradients = Mapping[str, Gradient]


@dataclass
class FinishedCall:
    """What the graph is told of a call that has run."""

    source_names: list[str]  # the input that each tensor argument belongs to
    saved: dict[str, Any]  # what the backward reads
    outputs: dict[str, Any]  # the tensors and lists of them that get a history
    unwritten: Collection[str]
    overwritten: Sequence[str]  # saved inputs that share memory with one that the op wrote


class History:
    """Records the calls of one op."""

    def __init__(
        self, contract: Contract, backward: Backward, non_differentiable: Collection[str], *, is_in_place: bool
    ) -> None:
        self.contract = contract
        self.backward = backward
        self.non_differentiable = non_differentiable
        self.is_in_place = is_in_place
        self._function = type(contract.name.replace(".", "_"), (_Recorded,), {})  # its name is the `grad_fn`'s

    def record(self, sources: Sequence[torch.Tensor], call: FinishedCall) -> dict[str, Any]:
        """The call's outputs, made to depend on its tensor arguments."""
        return _regrouped(call.outputs, torch.Tensor, _apply(self._function, *sources, self, call))


def _regrouped(values: Mapping[str, Any], item_type: type, items: Iterable[object]) -> dict[str, Any]:
    """The values, with the items in turn in place of those of this type."""
    remaining = iter(items)
    return {name: map_items(value, item_type, lambda _: next(remaining)) for name, value in values.items()}


def overwrite_history(written: torch.Tensor, others: Sequence[torch.Tensor], message: str) -> None:
    """Makes a mutated input depend on the other arguments, by a node that refuses any gradient with this message."""
    _apply(_Overwritten, written, *others, message)


def _apply(function: Any, *args: Any) -> Any:
    """Records at the level that is being dispatched, as ATen does. `Function.apply` would start at the innermost."""
    with enable_single_level_autograd_function():
        return super(torch.autograd.Function, function).apply(*args)


class _Layout(NamedTuple):
    """A tensor without its memory."""

    size: torch.Size
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, tensor: torch.Tensor) -> _Layout:
        return cls(tensor.shape, tensor.dtype, tensor.device)

    def zeros(self) -> torch.Tensor:
        return torch.zeros(self.size, dtype=self.dtype, device=self.device)

    def filled(self, zero: torch.Tensor) -> torch.Tensor:
        return zero.to(self.device, self.dtype).expand(self.size)


class _Recorded(torch.autograd.Function):
    """The history of a call's outputs."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> tuple[torch.Tensor, ...]:
        *sources, history, call = args
        if history.is_in_place:
            ctx.mark_dirty(*sources[: call.source_names.count(history.contract.inputs[0].name)])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors_in(call.saved.values()))
        # The context holds no tensor itself, which would bypass saved-tensor hooks and keep the graph alive.
        ctx.saved_layouts = {name: map_items(value, torch.Tensor, _Layout.of) for name, value in call.saved.items()}
        ctx.source_layouts = [_Layout.of(tensor) for tensor in sources]
        ctx.output_layouts = {name: map_items(value, torch.Tensor, _Layout.of) for name, value in call.outputs.items()}
        ctx.history = history
        ctx.source_names = call.source_names
        ctx.unwritten = call.unwritten
        ctx.overwritten = call.overwritten
        return tuple(tensors_in(call.outputs.values()))

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        history: History = ctx.history
        contract, backward = history.contract, history.backward
        grads = _regrouped(ctx.output_layouts, _Layout, incoming)
        if _any_reaches(grads, history.non_differentiable):
            raise NotImplementedError(
                f"{contract.name} has no second derivative: its backward reads an output that is not differentiable"
            )
        zeros = refuse_undeclared(contract, backward, grads, ctx.unwritten)
        found = _run_backward(ctx, grads) if _any_reaches(grads, backward.outputs) else {}
        results = []
        gradients = by_edge(contract, found, Counter(ctx.source_names))
        for gradient, layout, is_needed in zip(gradients, ctx.source_layouts, ctx.needs_input_grad, strict=False):
            results.append(_plus_zeros(gradient, zeros, layout) if is_needed else gradient)
        return *results, None, None


def _any_reaches(grads: _Gradients, names: Collection[str]) -> bool:
    return bool(tensors_in(grads.get(name) for name in names))


def _plus_zeros(gradient: torch.Tensor | None, zeros: Sequence[torch.Tensor], layout: _Layout) -> torch.Tensor | None:
    if gradient is None:
        return plus_zeros(layout.filled(zeros[0]), zeros[1:]) if zeros else None
    return plus_zeros(gradient, zeros)


def _run_backward(ctx: Any, grads: _Gradients) -> _Gradients:
    history: History = ctx.history
    contract, backward = history.contract, history.backward
    if ctx.overwritten:
        raise RuntimeError(
            f"the backward of {contract.name} reads {ctx.overwritten[0]}, which shares memory with a tensor that the "
            "op wrote, and so has been modified by an inplace operation"
        )
    saved = _regrouped(ctx.saved_layouts, _Layout, ctx.saved_tensors)
    read = {
        name: _as_read(grads.get(name), ctx.output_layouts.get(name), is_dense=is_dense)
        for name, is_dense in backward.outputs.items()
    }
    needed = [
        name
        for index, name in enumerate(ctx.source_names)
        if ctx.needs_input_grad[index] and (name in backward.inputs or _is_asked_for(ctx, index))
    ]
    return declared_gradients(contract, backward, needed, saved, read, ctx.unwritten)


def _as_read(grad: Any, layout: _Layout | list[_Layout] | None, *, is_dense: bool) -> Gradient:
    """Zeros stand for an absent gradient that the backward cannot do without, as it cannot for one item of a list."""
    if layout is None or not (is_dense or tensors_in([grad])):
        return None
    if isinstance(layout, _Layout):
        return layout.zeros() if grad is None else grad
    return [each.zeros() if item is None else item for item, each in zip(grad, layout, strict=True)]


def _is_asked_for(ctx: Any, index: int) -> bool:
    """`autograd.grad` may ask for only some of the tensors that require grad."""
    node, _ = ctx.next_functions[index]
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # which it raises for a leaf that is asked for
        return True


class _Overwritten(torch.autograd.Function):
    """Replaces the history of a mutated input. Each has its own: a function that writes a view has one result."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> torch.Tensor:
        *sources, message = args
        written: torch.Tensor = sources[0]
        ctx.mark_dirty(written)
        ctx.set_materialize_grads(False)
        ctx.message = message
        ctx.source_layouts = [_Layout.of(source) for source in sources]
        return written

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        (grad,) = incoming
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        zero = refuse_gradient(grad, ctx.message)
        return *(layout.filled(zero) for layout in ctx.source_layouts), None
