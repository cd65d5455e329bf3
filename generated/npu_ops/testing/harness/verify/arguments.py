"""The tensors that only a variation asks for: those in another format, and those that stand for a number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ....runtime.contracts.calls import samples
from ....runtime.contracts.contract import Contract
from ....target.formats import FORMATS
from ...cases.changes import Args


def has_formats(args: Args, placed: Sequence[torch.Tensor]) -> bool:
    """torch_npu declines some casts in silence, by the tensor's rank or dtype."""
    return all(
        sample.format == "ND" or torch.ops.npu.get_npu_format(tensor) == FORMATS[sample.format].code
        for sample, tensor in zip(samples(args), placed, strict=True)
    )


def as_python_number(scalar: torch.Tensor) -> torch.Tensor:
    """What an adapter gets for the 2 in `x + 2`: a tensor marked as a number. Only autograd hands one out."""
    with torch.enable_grad():
        product: Any = torch.ones((), requires_grad=True) * scalar.item()
    wrapped: torch.Tensor = product.grad_fn._saved_other
    return wrapped


def takes_numbers_as_tensors(contract: Contract) -> bool:
    """Whether Python's `op(x, 2)` reaches the adapter with the 2 as a tensor."""
    return contract.vendor == "aten" and torch._C._should_allow_numbers_as_tensors(contract.name.partition(".")[0])
