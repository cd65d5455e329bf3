"""Lossless compression of floats, which codes each one's highest byte and keeps the others as they are."""

import torch
from torch import Tensor

from opspec.sim.modelling import model

_OWN_CODE = "`fixed` and `var` hold the highest bytes as they are, and not in the device's code."


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.contiguous().view(-1).view(torch.uint8)


@model("aclnnHansEncode", differs=_OWN_CODE)
def compress(
    x: Tensor, counts: Tensor, recount: bool, compact: bool, mantissa: Tensor, fixed: Tensor, var: Tensor
) -> tuple[Tensor | None, ...]:
    """What does not fit in `fixed` goes on in `var`. CANN asks for more room than a byte for each element."""
    parts = _bytes(x).view(-1, x.itemsize)
    sizes = [fixed.nbytes, var.nbytes]
    if sum(sizes) < len(parts):
        raise ValueError(f"`fixed` and `var` have {sum(sizes)} bytes, for {len(parts)} elements")
    coded = torch.cat([parts[:, -1], parts.new_zeros(sum(sizes) - len(parts))])
    stored = zip([parts[:, :-1].flatten(), *coded.split_with_sizes(sizes)], [mantissa, fixed, var], strict=True)
    return (
        parts[:, -1].bincount(minlength=256) if recount else None,
        *(data.contiguous().view(out.dtype).view(out.shape) for data, out in stored),
    )


@model("aclnnHansDecode", differs=_OWN_CODE)
def expand(mantissa: Tensor, fixed: Tensor, var: Tensor, counts: Tensor, compact: bool, out: Tensor) -> Tensor:
    highest = torch.cat([_bytes(fixed), _bytes(var)])[: out.numel()]
    parts = torch.column_stack([_bytes(mantissa).view(out.numel(), -1), highest])
    return parts.view(out.dtype).view(out.shape)
