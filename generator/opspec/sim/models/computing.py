"""Ways to compute a kernel: on wide arguments, straight into its outputs, or as the gradient of another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor

from opspec.sim.models.precision import wide

Value = TypeVar("Value")
Results: TypeAlias = tuple[Tensor | None, ...]


def wide_or_none(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else wide(tensor)


def widened(op: Callable[..., Value]) -> Callable[..., Value]:
    """`op`, given each of its tensors made `wide`."""
    return lambda *args: op(*[wide(arg) if isinstance(arg, Tensor) else arg for arg in args])


def takes_result(out: Tensor, dtype: torch.dtype) -> bool:
    """Whether a result of this dtype can be written straight to `out`. Some `out=` forms assume a dense tensor."""
    return out.dtype == dtype and out.is_contiguous()


@contextmanager
def updating(tensors: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Dense, wide stand-ins for tensors that a kernel updates. Their values are copied back at the end."""
    stand_ins = [wide(tensor).contiguous() for tensor in tensors]
    yield stand_ins
    for tensor, stand_in in zip(tensors, stand_ins, strict=True):
        if stand_in is not tensor:
            tensor.copy_(stand_in)


def gradients(
    function: Callable[..., Tensor | Sequence[Tensor]], inputs: Sequence[Tensor], *upstream: Tensor | None
) -> tuple[Tensor, ...]:
    """The gradient of each input, given those of the function's results. An absent one counts as zero."""
    with torch.enable_grad():
        leaves = [wide(tensor).detach().requires_grad_() for tensor in inputs]
        returned = function(*leaves)
        results = [returned] if isinstance(returned, Tensor) else returned
        weighted = [
            (result * grad.reshape(result.shape)).sum()
            for result, grad in zip(results, upstream, strict=True)
            if grad is not None
        ]
        if not any(term.requires_grad for term in weighted):
            return tuple(map(torch.zeros_like, leaves))
        return torch.autograd.grad(weighted, leaves, materialize_grads=True)
