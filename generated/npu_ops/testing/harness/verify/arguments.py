"""The tensors that only a variation asks for: those in another format, and those that stand for a number."""

from __future__ import annotations

import torch

from ....runtime.contracts.calls import samples
from ....runtime.contracts.contract import Contract
from ....target.formats import FORMATS
from ...cases.changes import Args
from ..common.form import Values
from ..common.tensors import flat


def has_formats(args: Args, placed: Values) -> bool:
    """torch_npu declines some casts in silence, by the tensor's rank or dtype."""
    pairs = (
        pair
        for arg, value in zip(args, placed.values(), strict=True)
        for pair in zip(samples([arg]), flat(value), strict=False)
    )
    return all(
        sample.format == "ND" or torch.ops.npu.get_npu_format(tensor) == FORMATS[sample.format].code
        for sample, tensor in pairs
    )


def takes_numbers_as_tensors(contract: Contract) -> bool:
    """Whether Python's `op(x, 2)` reaches the adapter with the 2 as a tensor."""
    return contract.vendor == "aten" and torch._C._should_allow_numbers_as_tensors(contract.name.partition(".")[0])
